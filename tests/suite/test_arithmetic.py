import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.errors import InvalidInputError
from repro.suite.arithmetic import evaluate_expression


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (3_077_142_784, 3_077_142_784),
        ("8 * 8 * 3467**2 * 4", 3_077_142_784),
        ("7712 MiB", 7712 * 2**20),
        ("1.5GB", 1_500_000_000),
        ("8gib", 8 * 2**30),
        ("3 * scores + 2 KiB", 300 + 2048),
        ("5% * scores", 5),
        ("0.29 * scores", 29),
        ("(scores + 1) / 2", 50),
        ("max(scores, 7) - min(1, 2)", 99),
        ("1 GiB / 1 MiB", 1024),
        ("scores\n  + layer2b", 101),
    ],
)
def test_values(text, value):
    assert evaluate_expression(text, {"scores": 100, "layer2b": 1}) == value


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("8 G", "'G' is not a unit"),
        ("1,024", "not a size"),
        ("", "not a size"),
        ("True", "not a size"),
        ("score", "'score' is not defined"),
        ("1 - 2", "negative"),
        ("1 / 0", "divides by zero"),
        ("9**9**9", "not a size"),
        ("(9**60)**60", "63 bits"),
        ("print(1)", "not a size"),
        ("scores.real", "not a size"),
        ("1+" * 600 + "1", "longer than"),
    ],
)
def test_refusals(text, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        evaluate_expression(text, {"scores": 100})


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"+-*/()%., 019a'\0", "**", "MiB", "min", "e999"])).map("".join))
def test_any_text_gives_a_size_or_one_complaint(text):
    try:
        value = evaluate_expression(text, {"a": 3})
    except InvalidInputError:
        return
    assert isinstance(value, int)
    assert value >= 0

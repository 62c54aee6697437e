import pytest

from repro.output import format_time_left


@pytest.mark.parametrize(
    ("seconds", "words"), [(0, "5 s"), (42, "40 s"), (58, "1 min"), (3590, "1 h 0 min")]
)
def test_time_left_is_rounded(seconds, words):
    assert format_time_left(seconds) == f"about {words} left"

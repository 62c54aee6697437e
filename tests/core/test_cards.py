import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.errors import InvalidInputError
from repro.measuring.cards import CARDS, Card, find_card
from repro.sizes import GIB, MIB

MANUAL = (Path(__file__).parents[2] / "docs" / "cards.md").read_text()
RECORD = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])


@pytest.mark.parametrize(
    ("printed", "listed"),
    [
        ("Tesla V100-SXM2-16GB", "V100"),
        ("Tesla V100-PCIE-32GB", "V100 32GB"),
        ("Tesla V100-DGXS-32GB", "V100 32GB"),
        ("Tesla P100-PCIE-16GB", "P100"),
        ("NVIDIA A100-SXM4-40GB", "A100"),
        ("NVIDIA A100-SXM4-80GB", "A100 80GB"),
        ("NVIDIA A100 80GB PCIe", "A100 80GB"),
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H100 PCIe", "H100"),
        ("H200 SXM 141GB HBM3e", "H200"),
        ("GeForce GTX 1060 6GB", "GTX 1060"),
        ("NVIDIA GeForce RTX 3060", "RTX 3060"),
        ("NVIDIA GeForce RTX 3060 Ti", "RTX 3060 Ti"),
        ("NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada"),
        ("NVIDIA TITAN Xp", "Titan Xp"),
        ("NVIDIA A10", "A10"),
        ("NVIDIA A10G", "A10G"),
        ("L4 24GB", "L4"),
        ("a100_80g", "A100 80GB"),
        ("a6000", "RTX A6000"),
        ("4090", "RTX 4090"),
    ],
)
def test_names_as_they_are_printed(printed, listed):
    assert find_card(printed).name == listed


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
def test_a_listed_card_has_its_name_and_its_row_in_the_manual(card):
    assert find_card(card.name) == find_card(f"nvidia{card.name.replace(' ', '')}") == card
    major, minor = card.capability
    assert f"| `{card.name}` | {card.memory_bytes // MIB:,} | {major}.{minor} |" in MANUAL


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("NVIDIA GeForce RTX 3060 Laptop GPU", "RTX 3060"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070"),
        ("NVIDIA GeForce RTX 3080 Ti", "RTX 3080"),
        ("NVIDIA GeForce RTX 4090 ...", "RTX 4090"),
        ("NVIDIA GeForce RTX 5060 Ti", "RTX 5060 Ti 16GB"),
        ("RTX 3080 12GB", "RTX 3080"),
        ("GeForce GTX 1060 3GB", "GTX 1060"),
        ("Tesla P100-PCIE-12GB", "P100"),
        ("Tesla V100-SXM2", "V100 32GB"),
        ("NVIDIA A100-SXM...", "A100 80GB"),
        ("NVIDIA H100 NVL", "H100"),
        ("H100 94GB", "H100"),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "A100"),
        ("NVIDIA H100 80GB HBM3 MIG 7g.80gb", "H100"),
        ("NVIDIA A40-8Q", "A40"),
        ("NVIDIA GH200 480GB", "H200"),
        ("Quadro RTX 6000", "RTX A6000"),
    ],
)
def test_a_card_that_may_have_other_memory_is_refused(name, nearest):
    with pytest.raises(InvalidInputError, match=rf"nearest by name: .*{nearest} \(.*48GiB,8\.6"):
        find_card(name)


@pytest.mark.parametrize("name", ["", "Radeon", "48GiB", "48GiB,86"])
def test_a_name_like_no_other_gets_the_list(name):
    with pytest.raises(InvalidInputError, match=r"choose from GTX 745, .*48GiB,8\.6"):
        find_card(name)


@pytest.mark.parametrize(
    ("text", "memory", "capability"),
    [
        ("48GiB,8.6", 48 * GIB, (8, 6)),
        (" 7,5 Gi, 12.0", 7680 * MIB, (12, 0)),
        ("11441MiB,3.7", 11441 * MIB, (3, 7)),
    ],
)
def test_a_card_by_size_and_capability(text, memory, capability):
    card = find_card(text)
    assert (card.memory_bytes, card.capability) == (memory, capability)
    assert find_card(card.name) == card


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("48G,8.6", "is ambiguous"),
        ("48,8.6", "not 48 B"),
        ("48TiB,8.6", "memory must be"),
        ("48GiB,86.0", "no compute capability"),
        ("48GiB,2.1", "no compute capability"),
    ],
)
def test_an_impossible_card(text, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        find_card(text)


def test_a_card_from_a_file(tmp_path):
    (tmp_path / "card.json").write_text(json.dumps(RECORD | {"driver": {"version": "550"}}))
    expected = Card("NVIDIA H100 NVL", 99 * 10**9, (9, 0), 132, 500 * MIB)
    assert find_card(str(tmp_path / "card.json")) == find_card("card.json", tmp_path) == expected


def with_card(**changes):
    return json.dumps(RECORD | {"card": RECORD["card"] | changes})


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        ("", "truncated"),
        ("[]", "Expected `object`"),
        ("{}", "missing required field `format`"),
        ('{"format": 1}', "missing required field `card`"),
        ('{"format": 2, "card": "another shape"}', "has format 2"),
        (with_card(memory_bytes="80GiB"), "memory_bytes"),
        (with_card(memory_bytes=400 * MIB), "memory must be"),
        (with_card(context_bytes=-1), "context_bytes"),
        (with_card(capability=[9]), "capability"),
        (with_card(multiprocessors=0), "multiprocessors"),
        (with_card(name="two\nlines"), "its name"),
        (with_card(name=""), "its name"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "card.json").write_text(content)
    with pytest.raises(InvalidInputError, match=rf"card\.json: .*{complaint}"):
        find_card("card.json", tmp_path)


@given(st.sampled_from(CARDS), st.integers(0, 200), st.sampled_from(["", " PCIe", "-SXM4"]))
def test_a_size_in_the_name_is_never_ignored(card, gigabytes, form):
    try:
        found = find_card(f"{card.name}{form} {gigabytes}GB")
    except InvalidInputError as error:
        assert "48GiB,8.6" in str(error)
    else:
        assert 0.9 * gigabytes * GIB < found.memory_bytes <= gigabytes * GIB

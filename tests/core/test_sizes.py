import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.errors import InvalidInputError
from repro.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("8GiB", 2**33),
        (" 7712 mib ", 7712 * 2**20),
        ("1.5GB", 1_500_000_000),
        ("1_024", 1024),
        ("8Gi", 2**33),
        ("512mi", 2**29),
        (".5GiB", 2**29),
        ("7,5GiB", 15 * 2**29),
        ("0,125GiB", 2**27),
        ("1,024.5 KiB", 2**20 + 512),
    ],
)
def test_sizes_as_people_write_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "G", ",", "-1GiB", "GiB", "1e3", "1,5,0GB", "8 GiB each"])
def test_what_is_no_size(text):
    with pytest.raises(InvalidInputError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("8G", "8GiB .* or 8GB"),
        ("512 m", "512MiB .* or 512MB"),
        ("7,712MiB", "7712MiB or 7.712MiB"),
    ],
)
def test_an_ambiguous_size_gets_both_readings(text, choices):
    with pytest.raises(InvalidInputError, match=f"is ambiguous.* write {choices}"):
        parse_size(text)


@given(st.integers(0, 2**50))
def test_a_printed_size_reads_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.006)
    assert parse_size(f"{size:,} bytes") == size

"""The card that a user means: by its name, by its size and capability, or by a file."""

from pathlib import Path

from repro.measuring.cards.catalog import CARDS, Card, compute_default_pool, create_card_for_cap
from repro.measuring.cards.names import find_named_card
from repro.measuring.cards.unlisted import parse_card_path, parse_card_size, read_card_file

__all__ = [
    "CARDS",
    "Card",
    "compute_default_pool",
    "create_card_for_cap",
    "find_card",
    "parse_card_path",
]


def find_card(text: str, folder: Path = Path()) -> Card:
    """A file's path starts from `folder`. Any other card can be found again by its `name`."""
    if file := parse_card_path(text):
        return read_card_file(folder / file)
    return parse_card_size(text) or find_named_card(text)

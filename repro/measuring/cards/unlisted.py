"""Cards that are not listed: one given as `48GiB,8.6`, and one recorded in a file."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from repro.errors import InvalidInputError
from repro.files import decode_json, read_text
from repro.measuring.cards.catalog import CARDS, Card
from repro.sizes import MIB, TIB, format_size, parse_size

FORMAT = 1
_LEAST_FREE = 256 * MIB  # TensorFlow leaves 225 MiB of even the smallest card unused.
_MOST_MEMORY = 4 * TIB
_SIZE_AND_CAPABILITY = re.compile(r"(\.?\d.*),(\d{1,3})\.(\d{1,3})")
_DRIVER_NAME = re.compile(r"[!-~][ -~]{0,62}")  # What the stand-in has room for.


class _Versioned(Struct):
    format: int


class _Record(Struct):
    card: Card


def parse_card_size(text: str) -> Card | None:
    name = "".join(text.split())
    if not (match := _SIZE_AND_CAPABILITY.fullmatch(name)):
        return None
    try:
        memory, capability = parse_size(match[1]), (int(match[2]), int(match[3]))
        return _validate_card(
            Card(name, memory, capability, _estimate_multiprocessors(memory, capability))
        )
    except InvalidInputError as error:
        raise InvalidInputError(f"card {text!r}: {error}") from None


def parse_card_path(text: str) -> Path | None:
    return Path(text) if text.lower().endswith(".json") else None


def read_card_file(file: Path) -> Card:
    text = read_text(file.resolve())  # The path may lead through a case that is not yet made.
    try:
        if (found := decode_json(text, _Versioned).format) != FORMAT:
            raise InvalidInputError(
                f"it has format {found}, and this release reads format {FORMAT}"
            )
        return _validate_card(decode_json(text, _Record).card)
    except (msgspec.DecodeError, InvalidInputError) as error:
        raise InvalidInputError(f"{file}: is not a card's file: {error}") from None


def _estimate_multiprocessors(memory: int, capability: tuple[int, int]) -> int:
    """Those of the listed card that is nearest in generation, and then in size."""

    def distance(card: Card) -> tuple[int, int]:
        return abs(card.capability[0] - capability[0]), abs(card.memory_bytes - memory)

    return min(CARDS, key=distance).multiprocessors


def _validate_card(card: Card) -> Card:
    major, minor = card.capability
    if not 0 <= card.context_bytes <= _MOST_MEMORY:
        raise InvalidInputError(f"`context_bytes` cannot be {card.context_bytes:,}")
    if not (least := card.context_bytes + _LEAST_FREE) <= card.memory_bytes <= _MOST_MEMORY:
        raise InvalidInputError(
            f"its memory must be from {format_size(least)} to {format_size(_MOST_MEMORY)}, "
            f"not {format_size(card.memory_bytes)}"
        )
    if not (3 <= major < 20 and 0 <= minor <= 9):
        raise InvalidInputError(
            f"{major}.{minor} is no compute capability that TensorFlow runs on; "
            "`nvidia-smi --query-gpu=compute_cap --format=csv` prints a card's"
        )
    if not 1 <= card.multiprocessors <= 1024:
        raise InvalidInputError(
            f"`multiprocessors` must be from 1 to 1024, not {card.multiprocessors}"
        )
    if not _DRIVER_NAME.fullmatch(card.name):
        raise InvalidInputError("its name must be 1 to 63 printable ASCII characters")
    return card

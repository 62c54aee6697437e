"""Listed cards by their names, as people, nvidia-smi and TensorFlow's log write them."""

import difflib
import re

from repro.errors import InvalidInputError
from repro.measuring.cards.catalog import CARDS, Card
from repro.sizes import GIB

_SIZE_ON_THE_BOX = re.compile(r"(?<![a-z\d.])(\d{1,4})\s*gi?b?(?![a-z\d])")
# Only these words are known to leave the memory as it is. Any other makes it another card.
_NEUTRAL_WORDS = re.compile(r"[gr]tx|quadro|generation|pcie|dgxs|sxm\d?|hbm\de?")
_SOLD_IN_SEVERAL_SIZES = ("p100", "v100", "a100", "5060ti")
_LEAST_SHARE_OF_THE_BOX = 0.91  # Error correction and the driver take up to 8.5%, on the L4.


def find_named_card(name: str) -> Card:
    if name.rstrip().endswith(("...", "…")):
        problem = f"{name!r} is cut short, and `nvidia-smi -L` prints the whole name"
        raise _create_card_error(problem, name)
    for card in CARDS:
        if _normalize_name(card.name) == _normalize_name(name):
            return card
    model, gigabytes = _parse_model_and_size(name)
    if gigabytes is None and model in _SOLD_IN_SEVERAL_SIZES:
        raise _create_card_error(f"{name!r} is sold with several sizes of memory", name)
    for card in CARDS:
        if _parse_model(card.name) == model and (gigabytes is None or _is_sold_as(card, gigabytes)):
            return card
    raise _create_card_error(f"no card is called {name!r}", name)


def _normalize_name(name: str) -> str:
    return re.sub(r"nvidia|geforce|tesla|[\W_]", "", name.lower())


def _parse_model_and_size(name: str) -> tuple[str, int | None]:
    size = _SIZE_ON_THE_BOX.search(name.lower())
    rest = _SIZE_ON_THE_BOX.sub("", name.lower(), count=1)
    return _NEUTRAL_WORDS.sub("", _normalize_name(rest)), int(size[1]) if size else None


def _parse_model(name: str) -> str:
    return _parse_model_and_size(name)[0]


def _is_sold_as(card: Card, gigabytes: int) -> bool:
    return _LEAST_SHARE_OF_THE_BOX * gigabytes <= card.memory_bytes / GIB <= gigabytes


def _create_card_error(problem: str, name: str) -> InvalidInputError:
    if near := _list_nearest_cards(_parse_model(name)):
        sized = (f"{card.name} ({card.memory_bytes / GIB:.1f} GiB)" for card in near)
        choices = f"nearest by name: {', '.join(sized)}"
    else:
        choices = f"choose from {', '.join(card.name for card in CARDS)}"
    return InvalidInputError(
        f"{problem}; {choices}. Or give the card's memory and compute capability, as in '48GiB,8.6'"
    )


def _list_nearest_cards(model: str) -> list[Card]:
    """The cards of which it is a variant, the closest first, or else those spelt most like it."""
    models = list(dict.fromkeys(_parse_model(card.name) for card in CARDS))
    bases = [each for each in models if re.match(rf"{each}(?!\d)", model)]
    near = sorted(bases, key=len, reverse=True) or difflib.get_close_matches(model, models)
    return [card for each in near for card in CARDS if _parse_model(card.name) == each]

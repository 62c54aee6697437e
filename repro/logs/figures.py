"""Sizes as logs print them, and the sizes of tensors."""

import re
from functools import lru_cache
from math import prod
from typing import NamedTuple

from repro.sizes import get_item_bytes

_PARTS = re.compile(r"(\d+)(?:[.,](\d+))?\s*([KMGTPE]?)")


class Figure(NamedTuple):
    """A size that the log may have rounded: the truth is within `slack` of it."""

    size: int
    slack: int = 0

    def overlaps(self, other: Figure) -> bool:
        return abs(other.size - self.size) <= self.slack + other.slack

    def sharpened(self, exact: int | None) -> Figure:
        """An exact size from elsewhere in the log, if this is a rounding of it."""
        return Figure(exact) if exact is not None and self.overlaps(Figure(exact)) else self

    @property
    def least(self) -> int:
        return self.size - self.slack

    @property
    def most(self) -> int:
        return self.size + self.slack


@lru_cache
def parse_figure(text: str) -> Figure:
    """Read `1280`, `1.2KiB`, `520,00MiB`, `7.93G` or `0xc000`."""
    if text.startswith("0x"):
        return Figure(int(text, 16))
    parts = _PARTS.match(text)
    assert parts, text
    whole, decimals, prefix = parts.groups("")
    if not prefix:
        return Figure(int(whole))
    unit, scale = 1024 ** ("KMGTPE".index(prefix) + 1), 10 ** len(decimals)
    # TensorFlow first truncates to the next smaller unit, and only then rounds.
    slack = unit // (2 * scale) + unit // 1024 + 1
    return Figure(int(whole + decimals) * unit // scale, slack)


def parse_optional_figure(text: str | None) -> Figure | None:
    return parse_figure(text) if text else None


def compute_tensor_sizes(shape: tuple[int, ...], dtype: str | None) -> list[int]:
    """The sizes that a tensor may have: one, unless the log leaves its type out."""
    known = get_item_bytes(dtype)
    return [prod(shape) * size for size in ([known] if known else [4, 2, 8, 1, 16, 24])]

"""Byte sizes as people write and read them."""

import re
from decimal import Decimal
from typing import Any

from repro.errors import InvalidInputError

KIB, MIB, GIB, TIB = 2**10, 2**20, 2**30, 2**40
DRIVER_UNIT = 2 * MIB
"""The driver maps memory in steps of this size, so it is also the least cap."""
ALIGNMENT = 256
BINARY_UNITS = {"TiB": TIB, "GiB": GIB, "MiB": MIB, "KiB": KIB}
UNITS = {
    **BINARY_UNITS,
    **{name.removesuffix("B"): size for name, size in BINARY_UNITS.items()},
    **{"TB": 10**12, "GB": 10**9, "MB": 10**6, "kB": 10**3, "B": 1},
}

_UNIT_BYTES = {"": 1, "bytes": 1} | {name.lower(): size for name, size in UNITS.items()}
_SIZE = re.compile(r"\s*([\d_.,]+)\s*([a-z]*)\s*")
_ITEM_BYTES = {"bool": 1, "half": 2, "float": 4, "double": 8}
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL = re.compile(r"\d+(_\d+)*([.,]\d+)?|\.\d+")


def align_size[Size: (int, Any)](size: Size) -> Size:
    """A size, or an array of them, as TensorFlow's allocator rounds it."""
    return -(-size // ALIGNMENT) * ALIGNMENT


def get_item_bytes(dtype: str | None) -> int | None:
    """None for strings, variants and the like, whose size the name does not give."""
    if bits := re.search(r"\d+", dtype or ""):
        return max(1, int(bits[0]) // 8)
    return _ITEM_BYTES.get(dtype or "")


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.lower())
    number, unit = match.groups() if match else ("", "")
    readings = _list_interpretations(number)
    if readings and unit in ("k", "m", "g", "t"):  # Binary to Docker, and decimal to Kubernetes.
        binary, decimal = f"{number}{unit.upper()}iB", f"{number}{unit.upper()}B"
        raise InvalidInputError(
            f"{text!r} is ambiguous; write {binary} for powers of 1024, as nvidia-smi counts, "
            f"or {decimal} for powers of 1000"
        )
    if not readings or unit not in _UNIT_BYTES:
        raise InvalidInputError(f"{text!r} is not a size; write it like 8GiB, 7712MiB or 1.5GB")
    if len(readings) > 1 and _UNIT_BYTES[unit] > 1:  # Nobody means a fraction of a byte.
        choices = " or ".join(text.strip().replace(number, reading) for reading in readings)
        raise InvalidInputError(
            f"{text!r} is ambiguous, as a comma may mark thousands or decimals; write {choices}"
        )
    return int(Decimal(readings[0]) * _UNIT_BYTES[unit])


def _list_interpretations(number: str) -> list[str]:
    """What it can mean: with commas between thousands, and with a decimal comma or point."""
    forms = ((_IN_THOUSANDS, ""), (_DECIMAL, "."))
    return [number.replace(",", comma) for form, comma in forms if form.fullmatch(number)]


def require_memory(size: int, written: str) -> int:
    """For a cap or a host's memory, so small a size can only be one that lacks its unit."""
    if size < DRIVER_UNIT:
        raise InvalidInputError(f"{written} is only {size:,} bytes; give a unit, as in 8GiB")
    return size


def parse_cap(text: str) -> int:
    return require_memory(parse_size(text), f"--cap {text}")


def format_size(size: int | None) -> str:
    if size is None:
        return "unknown"
    for name, unit in BINARY_UNITS.items():
        if size >= unit:
            return f"{size / unit:.2f} {name}"
    return f"{size} B"

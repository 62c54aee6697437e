"""Check a notebook and its arguments before it runs."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from repro.child.notebooks import apply_arguments
from repro.errors import InvalidInputError
from repro.files import decode_json, read_text
from repro.sizes import GIB

MAX_NOTEBOOK_BYTES = GIB
"""Saved pictures can make a notebook large."""


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_code_cells(file: Path) -> list[str]:
    try:
        cells = decode_json(read_text(file, most_bytes=MAX_NOTEBOOK_BYTES), _Notebook).cells
    except msgspec.DecodeError as error:
        raise InvalidInputError(
            f"{file} is not a notebook in Jupyter's format 4: {error}"
        ) from None
    return ["".join(cell.source) for cell in cells if cell.cell_type == "code"]


def find_unused_arguments(file: Path, args: Sequence[str]) -> list[str]:
    return apply_arguments(read_code_cells(file), list(args))[1]


def require_used_arguments(file: Path, args: Sequence[str]) -> None:
    if unused := find_unused_arguments(file, args):
        raise InvalidInputError(
            f"no line of {file.name} takes {' '.join(unused)}; an option such as --batch_size 64"
            " replaces the number in a line such as `batch_size = 16`"
        )

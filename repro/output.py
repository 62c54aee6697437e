"""Where words go: answers to standard output, progress to standard error."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# GitHub obeys `::error::` after any indent, where wrapping can put it, and `##[error]` anywhere.
_RUNNER_COMMAND = re.compile(r"(?<!\S):(?=:)|##(?=\[|vso\[)")


def strip_control_characters(text: str) -> str:
    """Text from a manifest or a log, without colour or control characters."""
    return _CONTROL.sub(" ", COLOUR.sub("", text))


def sanitize_text(text: str) -> str:
    """Such text, unable to steer a terminal or a CI runner."""
    return _RUNNER_COMMAND.sub(r"\g<0> ", strip_control_characters(text))


def create_console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: logs and names are never read as markup."""
    from rich.console import Console  # Slow to import, and `explain` needs none of it.

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """A table for an answer that is also written into a page, so it has no colour or wrapping."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
    )


def print_progress(message: str) -> None:
    # In one piece, so that the lines of two threads stay apart.
    print(f"{sanitize_text(message)}\n", end="", file=sys.stderr, flush=True)


def format_time_left(seconds: float) -> str:
    """An estimate, in steps no finer than it deserves."""
    if seconds < 57.5:
        return f"about {max(5, 5 * round(seconds / 5))} s left"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"about {hours} h {minutes} min left" if hours else f"about {minutes} min left"


def print_json(value: object) -> None:
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value), indent=2).replace("##[", r"##\u005b"))

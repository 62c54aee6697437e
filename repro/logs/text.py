"""A saved log as blocks of plain text, whatever saved it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import IO

from repro.output import COLOUR

BLOCK_BYTES = 2**18

# Every message of interest is ASCII, and UTF-8, UTF-16, UTF-32 and the Windows code pages all
# spell ASCII alike but for zero bytes. So one table reads them all, even mixed in one file.
_TO_ASCII = bytes(range(128)) + b" " * 128
_JSON_ESCAPES = {"\\u001b": "\x1b", "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\/": "/"}
_TERMINAL_WIDTHS = range(60, 260)
# A time, a rank, a log level, or an exception.
_LINE_START = r"\d+(?:[-:]|/\d)|[IWEF]\d{4} |(?:\w+\.)*[A-Z]\w+(?:Error|Exception)\b|Traceback"
# A plain word, then a capitalised one. Of such pairs, only names like totalMemory are one word.
_TWO_WORDS = r" [a-z]+[.!]?\n(?!Mem)[A-Z][a-z]"


def read_blocks(stream: IO[bytes]) -> Iterator[str]:
    held, width = "", None
    while block := stream.read(BLOCK_BYTES):
        text = held + block.translate(_TO_ASCII, b"\0").decode("ascii")
        text = text.replace("\r\n", "\n") if "\r" in text else text
        lines = text.split("\n")
        # Whether a line was cut shows in the next, so the last whole line waits for it.
        held = "\n".join(lines[-2:])
        width = _detect_terminal_width(lines)
        text = _unwrap_lines(lines[:-1], width) if width else text[: len(text) - len(held)]
        if len(held) > BLOCK_BYTES:
            text, held = text + held, ""
        yield _strip_escapes(text)
    lines = held.split("\n")
    yield _strip_escapes(_unwrap_lines(lines, width) + lines[-1])


def _detect_terminal_width(lines: list[str]) -> int | None:
    """The length that several lines reach and hardly any exceeds."""
    longer = 0
    for length, count in sorted(Counter(map(len, lines)).items(), reverse=True):
        if length in _TERMINAL_WIDTHS and count >= max(2, 4 * longer):
            full = (pair for pair in pairwise(lines) if len(pair[0]) == length)
            # A message that is printed again and again has one length too, but ends alike.
            cut = {
                a[-20:] for a, b in islice(full, 20) if a[:6] != b[:6] and _is_continuation(a, b)
            }
            return length if len(cut) > 1 else None
        longer += count
    return None


def _unwrap_lines(lines: list[str], width: int | None) -> str:
    """All but the last line, rejoined where a terminal cut them, often in a word or a number."""
    return "".join(
        [
            line if len(line) == width and _is_continuation(line, following) else line + "\n"
            for line, following in pairwise(lines)
        ]
    )


def _is_continuation(line: str, following: str) -> bool:
    same_prefix = line[-1].isdigit() and line[:6] == following[:6]
    two_words = re.search(_TWO_WORDS, f"{line[-20:]}\n{following[:3]}")
    return not (same_prefix or two_words or re.match(_LINE_START, following))


def _strip_escapes(text: str) -> str:
    if "\\" in text:
        for escape, character in _JSON_ESCAPES.items():
            text = text.replace(escape, character)
    return COLOUR.sub("", text) if "\x1b" in text else text

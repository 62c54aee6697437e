"""Find a log's messages, in order."""

import heapq
import re
from collections.abc import Generator, Iterable, Iterator

import stringzilla

from repro.logs.messages import ANY_CASE, MESSAGES, compile_pattern

_CONTEXT = 400
_LONGEST_MESSAGE = 2000
_PLAIN_START = re.compile(r"(?:(?!SIZE|COUNT|INDEX|SKIP)[\w:'/ ](?![?*{]))*")
_STEMS = ("mem", "alloc", "fail", "exce", "err", "kill", "size", "too", "quota", "load", "auto")
"""Most messages have one of these, so a block that lacks it is spared the search for them."""

Piece = str | tuple[str, re.Match[str]]


class _Finder:
    """Looking for a word is far quicker than for a pattern. The text is ASCII: indices agree."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self.searched = pattern, pattern.removeprefix(ANY_CASE)
        self.any_case = pattern != self.searched
        plain = _PLAIN_START.match(self.searched)
        assert plain
        self.first, *self.others = plain[0].split()
        self.stems = {stem for stem in _STEMS if stem in plain[0].lower()}

    def earliest(self, text: str, start: int) -> int:
        """No match starts before this. It is negative if there is none."""
        position: int = stringzilla.find(text, self.first, start)
        for word in self.others if position >= 0 else ():
            if stringzilla.find(text, word, position) < 0:
                return -1
        return position


_FINDERS = [_Finder(pattern) for _, pattern in MESSAGES]


def scan_blocks(blocks: Iterable[str]) -> Iterator[Piece]:
    """Each message with its kind, and the text between messages."""
    text, done = "", 0
    for block in blocks:
        dropped = max(0, done - _CONTEXT)
        text = text[dropped:] + block
        done = yield from _scan_range(text, done - dropped, len(text) - _LONGEST_MESSAGE - _CONTEXT)
    yield from _scan_range(text, done, len(text))


def get_preceding_text(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _CONTEXT) : match.start()]


def get_following_text(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _CONTEXT]


def _scan_range(text: str, start: int, stop: int) -> Generator[Piece, None, int]:
    """The messages that begin in a range. Returns where the next range should start."""
    texts = {False: text, True: text.lower()}
    upcoming: list[tuple[int, int]] = []  # where each message may next begin

    def look_for(index: int) -> None:
        finder = _FINDERS[index]
        if (position := finder.earliest(texts[finder.any_case], start)) >= 0:
            heapq.heappush(upcoming, (position, index))

    stems = {stem for stem in _STEMS if stringzilla.contains(texts[True], stem)}
    for index, finder in enumerate(_FINDERS):
        if finder.stems <= stems:
            look_for(index)
    while upcoming and upcoming[0][0] < stop:
        position, index = heapq.heappop(upcoming)
        finder = _FINDERS[index]
        if position < start:  # one that begins within another is a part of it
            look_for(index)
        elif match := compile_pattern(finder.pattern).match(text, position):
            yield text[start:position]
            yield MESSAGES[index][0], match
            start = match.end()
            look_for(index)
        elif match := compile_pattern(finder.searched).search(texts[finder.any_case], position + 1):
            heapq.heappush(upcoming, (match.start(), index))
    stop = max(start, stop)
    yield text[start:stop]
    return stop

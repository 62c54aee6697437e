"""The allocator's account of its pool at one refusal."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import stringzilla

from repro.logs.diagnosis import Span
from repro.logs.figures import Figure
from repro.logs.messages import compile_pattern

PICTURE_RESOLUTION = 100
_UNREAD_LIMIT = 2**19
_COST_OF_A_PIECE = 64
_SIZES_KEPT = 2000

_CHUNK = r"at (?:0x)?([\da-fA-F]{6,16}) (?:next \d+ )?of size (COUNT)"
_SUMMARY = r"\] (COUNT) Chunks of size (COUNT) totalling"
_HISTOGRAM = r"_allocator\.cc:\d+\] (COUNT), (COUNT)\s"

Stretch = tuple[int, int, int]  # address, size, used


@dataclass
class Chunks:
    """What the chunk list and its summary add up to, in bounded memory."""

    used: int = 0
    free: int = 0
    largest_free: int = 0
    summary_total: int = 0
    listed: Counter[int] = field(default_factory=Counter)
    summarised: Counter[int] = field(default_factory=Counter)
    stretches: list[Stretch] = field(default_factory=list)

    def add(self, text: str) -> None:
        if not any(stringzilla.contains(text, sign) for sign in ("_allocator.cc", " of size ")):
            return
        entries = compile_pattern(f"InUse {_CHUNK}").findall(text)
        entries += compile_pattern(f"Chunk {_CHUNK}").findall(text)
        used = [(int(at, 16), n := int(size), n) for at, size in entries]
        entries = compile_pattern(f"Free {_CHUNK}").findall(text)
        free = [(int(at, 16), int(size), 0) for at, size in entries]
        sizes, holes = [chunk[1] for chunk in used], [chunk[1] for chunk in free]
        self.used += sum(sizes)
        self.free += sum(holes)
        self.largest_free = max([self.largest_free, *holes])
        self.listed.update(sizes)
        summary = [(size, count) for count, size in compile_pattern(_SUMMARY).findall(text)]
        for size, count in summary + compile_pattern(_HISTOGRAM).findall(text):
            self.summarised[int(size)] += int(count)
            self.summary_total += int(size) * int(count)
        self.listed = select_largest_totals(self.listed, _SIZES_KEPT)
        self.summarised = select_largest_totals(self.summarised, _SIZES_KEPT)
        self.stretches = _merge_stretches(self.stretches + used + free, 10 * PICTURE_RESOLUTION)

    def picture(self) -> tuple[Span, ...]:
        merged = _merge_stretches(self.stretches, PICTURE_RESOLUTION)
        return tuple(Span(size, used) for _, size, used in merged)


@dataclass(eq=False)
class Dump:
    limit: Figure | None = None
    in_use: Figure | None = None
    peak: Figure | None = None
    pool: Figure | None = None
    """What the allocator holds of its limit: less while it grows, or if the driver refused."""
    largest_free: Figure | None = None
    allocations: int = 0
    quotes: dict[str, str] = field(default_factory=dict)
    _unread: list[str] = field(default_factory=list)
    _unread_length: int = 0

    def add(self, text: str) -> None:
        """A log may have thousands of dumps and one that matters, so reading is put off."""
        self._unread.append(text)
        self._unread_length += len(text) + _COST_OF_A_PIECE
        if self._unread_length > _UNREAD_LIMIT:
            text = self._take()
            end = text.rfind("_allocator.cc", -1000)  # an entry may be cut short after this
            self._chunks.add(text[:end])
            self._unread.append(text[end:])

    @cached_property
    def _chunks(self) -> Chunks:
        return Chunks()

    def chunks(self) -> Chunks:
        self._chunks.add(self._take())
        return self._chunks

    def _take(self) -> str:
        text, self._unread, self._unread_length = "".join(self._unread), [], 0
        return text


def sum_chunk_bytes(counts: Counter[int]) -> int:
    return sum(size * count for size, count in counts.items())


def select_largest_totals(counts: Counter[int], number: int) -> Counter[int]:
    return Counter(dict(sorted(counts.items(), key=lambda item: -item[0] * item[1])[:number]))


def _merge_stretches(stretches: list[Stretch], resolution: int) -> list[Stretch]:
    """Join neighbours that are both in use, or both too small to see at this resolution."""
    visible = sum(size for _, size, _ in stretches) // resolution + 1
    merged: list[Stretch] = []
    for address, size, used in sorted(stretches):
        if merged:
            start, before, used_before = merged[-1]
            solid = used == size and used_before == before and start + before == address
            if solid or (size < visible and before < visible):
                merged[-1] = (start, before + size, used_before + used)
                continue
        merged.append((address, size, used))
    return merged

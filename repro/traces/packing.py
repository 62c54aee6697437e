"""Lay out buffers that take turns in one block, as XLA does, and share the block among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from repro.sizes import align_size


class Buffer(NamedTuple):
    instruction: str
    size: int
    offset: int
    dtype: str
    shape: tuple[int, ...]
    first: int
    last: int
    """It is alive from the `first` instruction of the program to the `last`, both included."""

    @property
    def end(self) -> int:
        return self.offset + self.size


def repack_buffers(buffers: Sequence[Buffer]) -> list[Buffer]:
    """Largest first, each in the tightest gap among those that are alive beside it."""
    chains = sorted(_chain_buffers(buffers), key=lambda c: (-c[0].size, c[0].first - c[-1].last))
    firsts = np.array([chain[0].first for chain in chains])
    lasts = np.array([chain[-1].last for chain in chains])
    starts, ends = np.zeros((2, len(chains)), np.int64)
    for n, chain in enumerate(chains):
        beside = np.flatnonzero((firsts[:n] <= lasts[n]) & (lasts[:n] >= firsts[n]))
        beside = beside[starts[beside].argsort()]
        floors = np.maximum.accumulate(np.append(0, ends[beside]))
        gaps, size = np.append(starts[beside], 2**62) - floors, align_size(chain[0].size)
        starts[n] = floors[np.where(gaps >= size, gaps, 2**63 - 1).argmin()]
        ends[n] = starts[n] + size
    placed = zip(chains, starts.tolist(), strict=True)
    return [buffer._replace(offset=start) for chain, start in placed for buffer in chain]


def apportion_block(buffers: Sequence[Buffer]) -> list[tuple[Buffer, int]]:
    """Each byte goes to whoever has it at the fullest moment, or else to the largest that does."""
    changes = np.zeros(max((buffer.last for buffer in buffers), default=0) + 2, np.int64)
    for chain in _chain_buffers(buffers):
        changes[[chain[0].first, chain[-1].last + 1]] += chain[0].size, -chain[0].size
    fullest = int(changes.cumsum().argmax())
    edges = np.unique([edge for buffer in buffers for edge in (buffer.offset, buffer.end)])
    free, found = np.diff(edges), []
    for buffer in sorted(buffers, key=lambda b: (not b.first <= fullest <= b.last, -b.size)):
        first, last = np.searchsorted(edges, (buffer.offset, buffer.end))
        if taken := int(free[first:last].sum()):
            free[first:last] = 0
            found.append((buffer, taken))
    return found


def _chain_buffers(buffers: Sequence[Buffer]) -> list[list[Buffer]]:
    """Values that are alive at once at one address are one buffer, which is updated in place."""
    chains: list[list[Buffer]] = []
    for buffer in sorted(buffers, key=lambda b: (b.offset, b.size, b.first)):
        before = chains[-1][-1] if chains else None
        if (
            before
            and (before.offset, before.size) == (buffer.offset, buffer.size)
            and (buffer.first <= before.last)
        ):
            chains[-1].append(buffer._replace(last=max(buffer.last, before.last)))
        else:
            chains.append([buffer])
    return chains

"""The allocations and variables that are alive now, or were at a moment that still matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from repro.traces.event_groups import EventGroups, group_events, merge_groups
from repro.traces.events import EVENT, Events, Numbers, argsort_words

NEVER = np.iinfo(np.int64).max
"""When one that is still alive ended."""
_SLICE = 2**16


class _Index(NamedTuple):
    addresses: Numbers
    """In order."""
    rows: Numbers


class Ledger:
    """Its rows are oldest first. A batch costs about its own length, however many are alive."""

    def __init__(self) -> None:
        self.events: Events = np.empty(0, EVENT)
        self.born: Numbers = np.empty(0, np.int64)
        self.ended: Numbers = np.empty(0, np.int64)
        self._indexes: list[_Index] = []
        """Each is over twice as long as the next, so there are few."""
        self._swept_to = 0

    def find(self, addresses: Numbers) -> Numbers:
        """The rows that are alive at any of these addresses."""
        addresses = np.sort(addresses)
        addresses = addresses[np.diff(addresses, prepend=np.uint64(0)) > 0]
        found = [np.empty(0, np.int64)]
        for index in self._indexes:
            places = index.addresses.searchsorted(addresses).clip(max=len(index.rows) - 1)
            found.append(index.rows[places[index.addresses[places] == addresses]])
        return self._filter_alive(np.concatenate(found))

    def add(self, events: Events, born: Numbers, ended: Numbers, moments: Sequence[int]) -> None:
        """`moments` are the numbers of the events at which `alive` may yet be asked."""
        new, start = np.flatnonzero(_is_referenced(born, ended, moments)), len(self.born)
        for own, given in ((self.events, events), (self.born, born), (self.ended, ended)):
            own.resize(start + len(new), refcheck=False)  # In place: it may be most of our memory.
            given.take(new, out=own[start:], mode="clip")
        if len(self.born) > 2 * self._swept_to + _SLICE:
            self._drop_released(moments)
            start = 0
        self._index_rows(np.arange(start, len(self.born)))

    def alive(self, *moments: int, since: int = 0) -> EventGroups:
        """What was alive at each of these moments, and no older than the event `since`."""
        first, end = self.born.searchsorted([since, min(moments) + 1])
        found = [group_events(self.events[:0])]
        for start in range(first, end, _SLICE):
            part = slice(start, min(start + _SLICE, end))
            found.append(group_events(self.events[part].compress(self.ended[part] > max(moments))))
        return merge_groups(*found)

    def _drop_released(self, moments: Sequence[int]) -> None:
        kept = np.flatnonzero(_is_referenced(self.born, self.ended, moments))
        for own in (self.events, self.born, self.ended):
            for start in range(0, len(kept), _SLICE):
                rows = kept[start : start + _SLICE]
                own[start : start + len(rows)] = own.take(rows)
            own.resize(len(kept), refcheck=False)
        self._indexes, self._swept_to = [], len(kept)

    def _index_rows(self, rows: Numbers) -> None:
        while self._indexes and len(self._indexes[-1].rows) <= 2 * len(rows):
            rows = np.concatenate([self._indexes.pop().rows, rows])
        if len(rows := self._filter_alive(rows)):
            addresses = self.events["address"][rows]
            order = argsort_words(addresses)
            self._indexes.append(_Index(addresses[order], rows[order]))

    def _filter_alive(self, rows: Numbers) -> Numbers:
        return rows.compress(self.ended[rows] == NEVER)


def _is_referenced(born: Numbers, ended: Numbers, moments: Sequence[int]) -> np.ndarray:
    matters: np.ndarray = ended == NEVER
    for moment in moments:
        matters |= (born <= moment) & (moment < ended)
    return matters

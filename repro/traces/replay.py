"""Replay a trace batch by batch, keeping only a bounded summary however long it is."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from repro.sizes import ALIGNMENT, align_size
from repro.traces import events as kinds
from repro.traces.event_groups import EventGroups, group_events
from repro.traces.events import Events, Numbers, argsort_words
from repro.traces.ledger import NEVER, Ledger
from repro.traces.required import RequiredBytes

MAX_SAMPLES = 240
MAX_STEPS = 512
"""Of a longer loop, every second step is kept, then every fourth, and so on."""
LARGE_BYTES = 2**20
SIZES_OF_ONE_OP = 4  # Its result and temporaries, and those of a short last batch.
MAX_LOOPS = 8
_SHAPE_FIELDS = ("dtype", "rank", "shape")


class Moment(NamedTuple):
    """Just after one event. Events are numbered from the start of the trace."""

    number: int
    event: Events
    in_use: int


class Sample(NamedTuple):
    """The fullest moment of a stretch of the trace, as bytes for each group id."""

    number: int
    in_use: int
    groups: Numbers
    sizes: Numbers


@dataclass
class Loop:
    first_need: int
    """The need when its first step ended."""
    count: int = 0
    stride: int = 1
    steps: list[tuple[int, int, int]] = field(default_factory=list)
    """How many steps came before, the event's number, and the bytes then needed."""
    last_index: int = 0
    last: Moment | None = None

    @property
    def length(self) -> int:
        return self.last_index - self.steps[0][1]

    def add(self, numbers: Numbers, needs: Numbers) -> None:
        """More steps: the number of each one's event, and the bytes then needed."""
        counts = self.count + np.arange(len(numbers))
        self.count, self.last_index = self.count + len(numbers), int(numbers[-1])
        while self.count > self.stride * MAX_STEPS:
            self.steps, self.stride = self.steps[::2], 2 * self.stride
        kept = np.stack([counts, numbers, needs], axis=1)[counts % self.stride == 0]
        self.steps += map(tuple, kept.tolist())


def compute_needed_bytes(events: Events) -> Numbers:
    """What each asked for, whichever chunk the layout gave it. Optional requests count nothing."""
    spare = events["spare"].astype(np.int64) * ALIGNMENT
    asked: Numbers = align_size(events["requested"]) - spare
    return np.where(events["optional"], 0, asked)


def compute_group_ids(events: Events) -> Numbers:
    """One number for the allocations of one op at one site."""
    op, site = events["op"].astype(np.int64), events["site"].astype(np.int64)
    return np.asarray(op << 32 | site << 1 | (events["optional"] > 0))


def extract_site(group: int) -> int:
    return (group & 0xFFFFFFFF) >> 1


class Replay:
    def __init__(self) -> None:
        self.count = self.allocations = self.peak_bytes = self.needed_bytes = 0
        self.required = RequiredBytes()
        self.at_need: Moment | None = None
        self.at_peak: Moment | None = None
        self.at_last_allocation: Moment | None = None
        self.at_refusal: Moment | None = None
        """The first refusal of a request that was not optional."""
        self.at_optional_refusal: Moment | None = None
        """The last of one that was."""
        self.host_refused_bytes: int | None = None
        self.refusals: dict[int, bool] = {}
        """Some refusals' numbers, and whether each was optional."""
        self.samples: list[Sample] = []
        self.loops: dict[int, Loop] = {}
        self.sizes_vary = False
        """Some op, at one place, has asked for several different large sizes."""
        self._sizes: dict[int, set[int]] = {}
        self._stretch = 1
        self._ledger = Ledger()
        self._latest = Sample(-1, 0, np.empty(0, np.int64), np.empty(0, np.int64))
        self._need = 0

    def add(self, new: Events) -> None:
        _infer_copy_shapes(new)
        batch = _Batch(self._ledger, self._latest, self._need, new)
        self.count += len(new)
        if len(allocations := np.flatnonzero(new["kind"] == kinds.ALLOCATION)):
            self.allocations += len(allocations)
            self.at_last_allocation = batch.get_moment(int(allocations[-1]))
        self._add_steps(batch, new)
        if batch.in_use[most := int(batch.in_use.argmax())] > self.peak_bytes:
            self.peak_bytes, self.at_peak = int(batch.in_use[most]), batch.get_moment(most)
        if batch.need[most := int(batch.need.argmax())] > self.needed_bytes:
            self.needed_bytes, self.at_need = int(batch.need[most]), batch.get_moment(most)
        self.required.add(batch.mandatory_changes, batch.autotuner_changes)
        self._add_refusals(batch, new)
        self._add_samples(batch)
        self._add_sizes(new)
        self._need = int(batch.need[-1])
        moments = [self.at_need, self.at_peak, self.at_last_allocation, self.at_refusal]
        moments += [self.at_optional_refusal, *(loop.last for loop in self.loops.values())]
        self._ledger.add(*batch.list_started(), [moment.number for moment in moments if moment])

    def alive(self, *moments: Moment, since: int = 0) -> EventGroups:
        """The allocations and variables that last through these moments, from the event `since`."""
        return self._ledger.alive(*(moment.number for moment in moments), since=since)

    def _add_refusals(self, batch: _Batch, new: Events) -> None:
        required = new["optional"] == 0
        refused, on_host = new["kind"] == kinds.REFUSAL, new["kind"] == kinds.HOST_REFUSAL
        if not self.at_refusal and (refused & required).any():
            self.at_refusal = batch.get_moment(int((refused & required).argmax()))
        if len(optional := np.flatnonzero(refused & ~required)):
            self.at_optional_refusal = batch.get_moment(int(optional[-1]))
        if len(sizes := new["requested"][on_host & required]):
            self.host_refused_bytes = self.host_refused_bytes or int(sizes[0])
        for is_optional in (False, True):
            room = MAX_SAMPLES - sum(each == is_optional for each in self.refusals.values())
            places = np.flatnonzero(refused & (required != is_optional))[:room]
            self.refusals |= dict.fromkeys((batch.first + places).tolist(), is_optional)

    def _add_sizes(self, new: Events) -> None:
        if self.sizes_vary:
            return
        asked = (new["kind"] == kinds.ALLOCATION) & (new["optional"] == 0)
        large = group_events(new.compress(asked & (new["requested"] >= LARGE_BYTES)))
        for group, size in zip(
            compute_group_ids(large).tolist(), large["requested"].tolist(), strict=True
        ):
            sizes = self._sizes.setdefault(group, set())
            sizes.add(size)
            self.sizes_vary |= len(sizes) > SIZES_OF_ONE_OP

    def _add_steps(self, batch: _Batch, new: Events) -> None:
        places = np.flatnonzero(new["kind"] == kinds.STEP)
        numbers = new["op"][places]
        for number in dict.fromkeys(numbers.tolist()):
            own = places[numbers == number]
            if number not in self.loops:
                so_far = max(self.needed_bytes, int(batch.need[: own[0] + 1].max()))
                self.loops[number] = Loop(so_far)
            self.loops[number].add(batch.first + own, batch.need[own])
        # Only the longest loops are worth the memory of a moment.
        ranked = sorted(self.loops.values(), key=lambda loop: loop.length, reverse=True)
        for rank, loop in enumerate(ranked):
            if rank >= MAX_LOOPS:
                loop.last = None
            elif loop.last_index >= batch.first:
                loop.last = batch.get_moment(loop.last_index - batch.first)

    def _add_samples(self, batch: _Batch) -> None:
        while self.count > self._stretch * MAX_SAMPLES:
            self._stretch *= 2
        start = -batch.first % self._stretch
        edges = sorted({0, *range(start, len(batch.in_use), self._stretch), len(batch.in_use)})
        places = [a + int(batch.in_use[a:b].argmax()) for a, b in pairwise(edges)]
        *new, self._latest = batch.take_samples([*places, len(batch.in_use) - 1])
        fullest: dict[int, Sample] = {}
        for sample in (*self.samples, *new):
            rival = fullest.setdefault(sample.number // self._stretch, sample)
            if sample.in_use > rival.in_use:
                fullest[sample.number // self._stretch] = sample
        self.samples = list(fullest.values())


def _apply_shapes(table: Events, by_address: Numbers) -> Numbers:
    """Give each shape that came late to its allocation. Returns the order without those events."""
    is_shape = table["kind"][by_address] == kinds.SHAPE
    before, shape = by_address[:-1][is_shape[1:]], by_address[1:][is_shape[1:]]
    waiting = (table["kind"][before] == kinds.ALLOCATION) & (
        table["rank"][before] == kinds.NO_SHAPE
    )
    waiting &= table["address"][before] == table["address"][shape]
    for name in _SHAPE_FIELDS:
        table[name][before[waiting]] = table[name][shape[waiting]]
    return by_address.compress(~is_shape)


def _infer_copy_shapes(new: Events) -> None:
    """From 2.23, PjRt copies each input into raw bytes, straight after it came from the host."""
    outside = np.flatnonzero((new["kind"] == kinds.ALLOCATION) & (new["op"] == 0))
    source, copy = outside[:-1], outside[1:]
    same = (new["rank"][copy] == kinds.NO_SHAPE) & (
        new["requested"][copy] == new["requested"][source]
    )
    for name in _SHAPE_FIELDS:
        new[name][copy[same]] = new[name][source[same]]


class _Batch:
    """New events, with each release matched to its allocation, here or in the ledger."""

    def __init__(self, ledger: Ledger, before: Sample, need: int, new: Events) -> None:
        rows = ledger.find(new["address"][~_is_start(new["kind"])])
        self.first, self._before, old = before.number + 1, before, len(rows)
        # The table is the new events, after the older ones that they refer to.
        table = np.empty(old + len(new), new.dtype)
        table.view(np.uint8)[old * new.itemsize :] = new.view(np.uint8)
        ledger.events.take(rows, out=table[:old])
        kind, address = table["kind"].copy(), table["address"].copy()
        starts, ends = _is_start(kind), (kind == kinds.RELEASE) | (kind == kinds.VARIABLE_GONE)
        # In order of address, a release comes straight after its allocation.
        order = argsort_words(address)
        order = _apply_shapes(table, order) if kinds.SHAPE in kind else order
        start, end = order[:-1], order[1:]
        matched = starts[start] & ends[end] & (address[start] == address[end])
        start, end = start[matched], end[matched]
        ended = np.full(len(table), NEVER)
        ended[start] = self.first + end - old
        ledger.events.put(rows, table[:old])
        ledger.ended[rows] = ended[:old]

        def changes(sizes: Numbers) -> Numbers:
            signed = np.where(starts, sizes, 0)
            signed[end] = -signed[start]
            return signed[old:]

        self.in_use = before.in_use + changes(table["allocated"]).cumsum()
        self.need = need + changes(compute_needed_bytes(table)).cumsum()
        requested, optional = align_size(table["requested"]), table["optional"]
        self.mandatory_changes = changes(requested * (optional == 0))
        self.autotuner_changes = changes(requested * (optional == kinds.FOR_AUTOTUNER))
        self._table, self._old, self._starts, self._ended = table, old, starts, ended

    def list_started(self) -> tuple[Events, Numbers, Numbers]:
        """Its allocations and variables, and the numbers of their first and last events."""
        places = np.flatnonzero(self._starts[self._old :])
        rows = self._old + places
        return self._table.take(rows), self.first + places, self._ended[rows]

    def get_moment(self, place: int) -> Moment:
        event = self._table[[self._old + place]]
        return Moment(self.first + place, event, int(self.in_use[place]))

    def take_samples(self, places: list[int]) -> list[Sample]:
        before, rows = self._before, np.flatnonzero(self._starts)
        # The first sample that has each, and the first that no longer does. Most are in none.
        came = np.searchsorted(places, rows - self._old)
        went = np.searchsorted(places, self._ended[rows] - self.first)
        seen = (came < went) | (rows < self._old)
        rows, came, went = rows[seen], came[seen], went[seen]
        events = self._table.take(rows)
        everyone = np.concatenate([before.groups, compute_group_ids(events)])
        groups, columns = np.unique(everyone, return_inverse=True)
        changes = np.zeros((len(places) + 1, len(groups)), np.int64)
        earlier, columns = np.split(columns, [len(before.groups)])
        changes[0, earlier] = before.sizes
        np.add.at(changes, (came, columns), events["allocated"] * (rows >= self._old))
        np.subtract.at(changes, (went, columns), events["allocated"])
        return [
            Sample(self.first + place, int(self.in_use[place]), groups[held > 0], held[held > 0])
            for place, held in zip(places, changes.cumsum(axis=0, out=changes), strict=False)
        ]


def _is_start(kind: np.ndarray) -> np.ndarray:
    return np.asarray((kind == kinds.ALLOCATION) | (kind == kinds.VARIABLE))

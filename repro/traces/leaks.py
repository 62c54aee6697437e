"""Tell steady growth in a loop from a warm-up, a bounded cache or a forward pass."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from repro.traces.event_groups import EventGroups
from repro.traces.replay import Loop, Moment, Replay, compute_needed_bytes

MIN_STEPS = 4


class Growth(NamedTuple):
    bytes_per_step: int
    since: int
    """The number of the event at which the steps that were looked at began."""
    at_every_step: bool


def detect_steady_growth(steps: Sequence[tuple[int, int, int]]) -> Growth | None:
    """From a loop's steps. Only the later half counts, which leaves a warm-up out."""
    if len(steps) < MIN_STEPS:
        return None
    counts, numbers, sizes = zip(*steps[-max(MIN_STEPS, len(steps) // 2) :], strict=True)
    # What is never given back. A prefetched batch comes and goes above this.
    floor = list(accumulate(reversed(sizes), min))[::-1]
    last = len(floor) - 1
    thirds = [b - a for a, b in pairwise(floor[last * part // 3] for part in range(4))]
    rises = [index + 1 for index in range(last) if floor[index + 1] > floor[index]]
    if min(thirds) <= 0 or 3 * thirds[2] < thirds[0]:
        return None
    longest_pause = max(b - a for a, b in pairwise(rises))
    if last - rises[-1] >= longest_pause:  # It has stopped, as a cache does.
        return None
    # It climbed this way before and came down, as a loop over layers does in each training step.
    earlier = [size for _, _, size in steps[: -len(floor)]]
    middle, top = (floor[0] + floor[-1]) / 2, floor[-1] + (floor[-1] - floor[0]) / 8
    if len(earlier) >= MIN_STEPS and 4 * sum(middle < n <= top for n in earlier) >= len(earlier):
        return None
    # From rise to rise, so that growth at every tenth step gives its true rate.
    first, end = rises[0], rises[-1]
    rate = (floor[end] - floor[first]) // (counts[end] - counts[first])
    return Growth(max(1, rate), numbers[0], len(rises) >= 0.9 * last)


def find_leaking_loop(replay: Replay) -> tuple[Loop, Growth, EventGroups] | None:
    """The loop that leaks, and what it allocated lately and still holds."""
    found = []
    for loop in replay.loops.values():
        growth = detect_steady_growth(loop.steps)
        is_long = 2 * loop.length >= replay.count
        if loop.last and growth and (is_long or _is_retained(loop.last, growth, replay)):
            found.append((loop, growth, loop.last))
    if not found:
        return None
    # A leak at each batch shows in the loop over epochs too, and the other way round.
    loop, growth, last = max(found, key=lambda e: e[0].count if e[1].at_every_step else -e[0].count)
    return loop, growth, replay.alive(last, since=growth.since)


def _is_retained(last_step: Moment, growth: Growth, replay: Replay) -> bool:
    """A loop over layers also grows, under a gradient tape, but the backward pass frees it all."""
    assert replay.at_last_allocation
    grown = replay.alive(last_step, since=growth.since)
    kept = replay.alive(last_step, replay.at_last_allocation, since=growth.since)
    return bool(
        2 * compute_needed_bytes(kept) @ kept["count"]
        > compute_needed_bytes(grown) @ grown["count"]
    )

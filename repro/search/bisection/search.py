"""The search: pure functions from the readings so far to what to try next, and to what changed.

Positions run from 0 to `count - 1`. A reading of None is unknown: tried, with no answer.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise

PATIENCE = 5
"""How many unknowns a stretch may give before the rest of it is left untried."""


def choose_probes[Reading](
    count: int, seen: Mapping[int, Reading | None], differ: Callable[[Reading, Reading], bool]
) -> list[int]:
    """The positions to try now, in any order. None are left once the search is over."""
    if ends := sorted({0, count - 1} - seen.keys()):
        return ends
    known = sorted(position for position, reading in seen.items() if reading is not None)
    if not known:
        return _find_gap_midpoint(-1, count, seen)
    first, last = known[0], known[-1]
    # An end without an answer is replaced by the nearest position that has one.
    probes = _choose_inward_probe(max((p for p in seen if p < first), default=first), first)
    beyond = min((p for p in seen if p > last), default=last)
    probes += [count - 1 - p for p in _choose_inward_probe(count - 1 - beyond, count - 1 - last)]
    for before, after in find_changes(seen, differ):
        probes += _find_gap_midpoint(before, after, seen)
    return sorted(probes)


def count_remaining_probes[Reading](
    count: int, seen: Mapping[int, Reading | None], differ: Callable[[Reading, Reading], bool]
) -> int:
    """At most, if the rest all answer and no further change turns up. Untried ends may differ."""
    if ends := {0, count - 1} - seen.keys():
        return len(ends) + (count - 2).bit_length()
    return sum((after - before - 1).bit_length() for before, after in find_changes(seen, differ))


def predict_probes[Reading](
    count: int, seen: Mapping[int, Reading | None], differ: Callable[[Reading, Reading], bool]
) -> list[int]:
    """What follows the one next probe, if that reads like the known position on either side."""
    probes = choose_probes(count, seen, differ)
    return sorted(
        {
            following
            for before, after in find_changes(seen, differ)
            if len(probes) == 1 and before < probes[0] < after
            for side in (before, after)
            for following in choose_probes(count, {**seen, probes[0]: seen[side]}, differ)
        }
    )


def find_changes[Reading](
    seen: Mapping[int, Reading | None], differ: Callable[[Reading, Reading], bool]
) -> list[tuple[int, int]]:
    """Pairs of positions whose readings differ, with no known reading between them."""
    known = [(p, reading) for p in sorted(seen) if (reading := seen[p]) is not None]
    return [(p, q) for (p, one), (q, other) in pairwise(known) if differ(one, other)]


def _find_gap_midpoint(before: int, after: int, seen: Mapping[int, object]) -> list[int]:
    """The middle of the widest untried gap between two positions."""
    unknown = sorted(position for position in seen if before < position < after)
    low, high = max(pairwise([before, *unknown, after]), key=lambda gap: gap[1] - gap[0])
    return [(low + high) // 2] if high - low > 1 and len(unknown) < PATIENCE else []


def _choose_inward_probe(unknown: int, known: int) -> list[int]:
    """Steps from position 0 that double while they fail, then halve the way back."""
    return [min(2 * unknown + 1, (unknown + known) // 2)] if known - unknown > 1 else []

"""Find the largest whole number at which a workload fits, in few rounds of runs."""

import math
from collections.abc import Callable, Mapping

from msgspec import Struct

from repro.measuring.measurement import MAX_SAFE_POOL_FRACTION, Measurement

GUIDED_ROUNDS = 8
"""After so many rounds the needs have proved a poor guide, and the search halves what is left."""
MAX_UNANSWERED = 3


class Search(Struct, frozen=True):
    low: int
    high: int
    tested: dict[int, Measurement] = {}
    sure: bool = True
    """Otherwise it looks for the edge, and a close call counts as fitting."""

    def values(self, *outcomes: str) -> list[int]:
        return sorted(value for value, run in self.tested.items() if run.outcome in outcomes)

    @property
    def unanswered(self) -> list[int]:
        return sorted(self.tested.keys() - self.values("fits", "close", "oom"))

    @property
    def too_large(self) -> list[int]:
        return self.values("close", "oom") if self.sure else self.values("oom")

    @property
    def edge(self) -> Search:
        return Search(self.low, self.high, self.tested, sure=False)

    @property
    def largest(self) -> int | None:
        """The largest value that was seen to fit, below any that was seen not to."""
        fitting = self.values("fits") if self.sure else self.values("fits", "close")
        ceiling = min(self.too_large, default=math.inf)
        return max((value for value in fitting if value < ceiling), default=None)

    @property
    def untried(self) -> range:
        """Where the boundary may lie. A value with no answer may be too large for the host."""
        first = self.low if self.largest is None else self.largest + 1
        above = (value for value in (*self.too_large, *self.unanswered) if value >= first)
        unanswered = len(self.unanswered)
        if unanswered >= MAX_UNANSWERED or 0 < unanswered == len(self.tested):
            return range(0)
        return range(first, min(above, default=self.high + 1))

    @property
    def ignored(self) -> bool:
        """Several values gave the very same peak, so the workload may never have read them."""
        peaks = [self.tested[value].peak_bytes for value in self.values("fits", "close")]
        return len(peaks) == len(self.tested) > 1 and len(set(peaks)) == 1 and None not in peaks

    @property
    def confirmed(self) -> bool:
        """Both sides of the boundary were run, or the end of the range was."""
        above = self.low if self.largest is None else self.largest + 1
        return not self.ignored and (above > self.high or above in self.too_large)


Round = Callable[[list[int], int], Mapping[int, Measurement]]
"""Runs the first of some values, and the second too if it can. It is told about how many rounds
will follow."""


def find_largest(low: int, high: int, run: Round, *, in_pairs: bool = False) -> Search:
    search = Search(low, high)
    for sought in (search, search.edge):
        rounds = 0
        while sought.untried:
            guided, rounds = rounds < GUIDED_ROUNDS, rounds + 1
            values = _guess_values(sought, in_pairs) if guided else []
            if guided and sought.sure and search.edge.untried:  # A spare core starts on the edge.
                values += _guess_values(search.edge, in_pairs)
            values += _split_range(sought.untried, in_pairs)
            values = list(dict.fromkeys(values))[: 1 + in_pairs]
            search.tested.update(run(values, _estimate_remaining_rounds(search, in_pairs) - 1))
    return search


def _guess_values(search: Search, in_pairs: bool) -> list[int]:
    """The value to try next, and then the one to try beside it."""
    untried, predicted = search.untried, _predict_boundary(search)
    first, last = untried[0], untried[-1]
    if predicted is not None and predicted < first - 1:
        # It was too low. Until something has been refused, it is better to overshoot.
        step = max(first - predicted - 2, 0 if search.values("oom") else first // 10)
        value = min(first + step, untried[len(untried) // 2])
        beside = min(value + step + 1, (value + last + 1) // 2)
    elif predicted is not None and (predicted <= last + 1 or last == search.high):
        value = max(first, min(predicted, last))
        beside = value + 1
        if in_pairs and not (search.sure or search.values("oom")):
            # The edge is seldom just at the pool, and a refusal will show where it is.
            value, beside = min(value + value // 10 + 1, last), value
    elif predicted is not None and predicted <= last * 1.05 + 2:
        # It was too high. Fragmentation explains a few per cent.
        value = max(untried[len(untried) // 2], last - last // 25)
        beside = value - max(1, min(last // 25, len(untried) // 4))
    else:
        # Nothing is known, or memory is not linear in the value. Not the lowest first: an epoch
        # at batch size 1 takes longest, and tells least.
        value = max(first, math.isqrt(first * last))
        beside = min(2 * value, (value + last + 1) // 2)
    return [each for each in (value, beside) if each in untried]


def _split_range(untried: range, in_pairs: bool) -> list[int]:
    parts = 2 + in_pairs
    return [untried[len(untried) * part // parts] for part in range(1, parts)]


def _estimate_remaining_rounds(search: Search, in_pairs: bool) -> int:
    """Usually two runs find the slope, two the sure value, and four the edge."""
    halvings = len(search.edge.untried).bit_length()
    runs = 2 * (not search.tested) + min(2, len(search.untried)) + min(4, halvings)
    return math.ceil(runs / (1 + in_pairs))


def _predict_boundary(search: Search) -> int | None:
    """Where the line through the two nearest needs meets the limit. One need pairs with zero."""
    ran = [(value, search.tested[value]) for value in search.values("fits", "close")]
    if not ran or not (pool := ran[-1][1].pool_bytes or ran[-1][1].cap_bytes):
        return None
    limit = _estimate_usable_pool(search, pool)
    if search.sure and ran[0][1].device == "sim":
        limit = min(limit, int(pool * MAX_SAFE_POOL_FRACTION))
    points = [(value, run.need_or_peak_bytes) for value, run in ran]
    nearest = sorted(points, key=lambda point: (abs(point[1] - limit), -point[0]))[:2]
    (before, lower), (value, need) = [(0, 0), *sorted(nearest)][-2:]
    if not need:
        return None
    if need <= lower:
        return search.high
    return value + (limit - need) * (value - before) // (need - lower)


def _estimate_usable_pool(search: Search, pool: int) -> int:
    """The pool, unless a refusal shows that fragmentation leaves less, or that it can overrun."""
    failures = search.values("oom")
    holders = search.tested[failures[0]].holders if failures else ()
    held = sum(holder.bytes for holder in holders if not holder.refused)
    asked = sum(holder.bytes for holder in holders)
    return pool if not holders or held <= pool <= asked else asked

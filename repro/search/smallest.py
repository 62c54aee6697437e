"""Find the smallest pool in which a workload surely fits, in few runs."""

import math
from collections.abc import Callable
from typing import NamedTuple

from repro.measuring.cards import CARDS, compute_default_pool
from repro.measuring.measurement import MAX_SAFE_POOL_FRACTION, Measurement
from repro.sizes import DRIVER_UNIT

MAX_RUNS = 9
FIRST_STEP = 1.08
"""After a pool runs out, the next is this much larger at least, and the steps then lengthen."""
_SLACK = 1.01  # The need moves a little with thread order.


class Smallest(NamedTuple):
    roomy: Measurement
    """The run with all the room that there is."""
    tested: dict[int, Measurement]

    @property
    def pool_bytes(self) -> int | None:
        return next((pool for pool, run in self.tested.items() if run.outcome == "fits"), None)

    @property
    def last(self) -> Measurement:
        return [self.roomy, *self.tested.values()][-1]

    @property
    def as_predicted(self) -> bool:
        """It ended in a pool that fits, with no greater need than the roomy run had."""
        most = self.roomy.need_or_peak_bytes * _SLACK
        return self.last.outcome == "fits" and self.last.need_or_peak_bytes <= most

    @property
    def cards(self) -> list[str]:
        """Smallest first."""
        wanted = (self.pool_bytes or math.inf) + (self.roomy.outside_pool_bytes or 0)
        able = [card for card in CARDS if compute_default_pool(card) >= wanted]
        return [card.name for card in sorted(able, key=compute_default_pool)]


def find_smallest(unconstrained: Measurement, run: Callable[[int], Measurement]) -> Smallest:
    """`run` takes a cap."""
    search = Smallest(unconstrained, {})
    if search.roomy.outcome not in ("fits", "close"):
        return search
    pool, step = _compute_safe_pool(search.roomy), FIRST_STEP
    while len(search.tested) + 1 < MAX_RUNS:
        pool = math.ceil(pool / DRIVER_UNIT) * DRIVER_UNIT
        measurement = search.tested[pool] = run(pool)
        if measurement.outcome == "close":
            pool = max(pool + 1, _compute_safe_pool(measurement))
        elif measurement.outcome == "oom" and measurement.diagnosis:
            pool, step = (
                math.ceil(max(pool * step, measurement.asked_bytes * FIRST_STEP)),
                step**1.5,
            )
        else:
            break
    return search


def _compute_safe_pool(measurement: Measurement) -> int:
    need = measurement.need_or_peak_bytes
    return math.ceil(need * _SLACK / (MAX_SAFE_POOL_FRACTION if measurement.device == "sim" else 1))

"""Which figures a baseline guards, and how far each may move."""

from typing import Literal, NamedTuple

from repro.measuring.measurement import Measurement
from repro.results.records import TOLERANCE_PERCENT, Baseline, Comparison
from repro.sizes import KIB, MIB

NOISE_BYTES = 256 * KIB
"""The order in which threads run moves even the smallest peak by up to half of this."""
OUTSIDE_NOISE_BYTES = 32 * MIB
"""An allowance for the kernels that libraries load outside the pool."""
LEAK_NOISE_FACTOR = 2
"""Over a few steps, a leak's rate can be off by half."""

Figure = Literal["need", "peak", "required", "leak", "outside"]


class Guarded(NamedTuple):
    figure: Figure
    before: int
    now: int


def compare_sizes(now: int, before: int, percent: int = TOLERANCE_PERCENT) -> Comparison:
    if abs(now - before) <= max(NOISE_BYTES, before * percent / 100):
        return "same"
    return "grew" if now > before else "improved"


def compare_with_baseline(
    measurement: Measurement, baseline: Baseline
) -> dict[Guarded, Comparison]:
    """Compare each figure that both have. The need comes first, or the peak if either has none.

    The rest of a peak is optional workspaces and unsplit chunks, which follow thread order.
    """
    percent = baseline.allowed_percent
    if baseline.needed_bytes and measurement.needed_bytes:
        main = Guarded("need", baseline.needed_bytes, measurement.needed_bytes)
    else:
        main = Guarded("peak", baseline.peak_bytes, measurement.peak_bytes or 0)
    comparisons = {main: compare_sizes(main.now, main.before, percent)}

    def add(figure: Figure, before: int, now: int, *, grew: bool) -> None:
        comparisons[Guarded(figure, before, now)] = "grew" if grew else "same"

    if now := measurement.required_bytes:
        before = baseline.required_bytes or baseline.peak_bytes  # The peak is an upper bound.
        add("required", before, now, grew=compare_sizes(now, before, percent) == "grew")
    if (rate := baseline.leak_bytes_per_step) is not None:
        now = measurement.leak_bytes_per_step or 0
        add("leak", rate, now, grew=now > LEAK_NOISE_FACTOR * rate)
    outside, now = baseline.outside_pool_bytes, measurement.outside_pool_bytes
    if outside is not None and now is not None:
        allowance = max(OUTSIDE_NOISE_BYTES, outside * percent / 100)
        add("outside", outside, now, grew=now > outside + allowance)
    return comparisons


def find_deciding_figure(measurement: Measurement, baseline: Baseline) -> Guarded:
    """Return the first figure that grew, or else the main one."""
    comparisons = compare_with_baseline(measurement, baseline)
    return max(comparisons, key=lambda guarded: comparisons[guarded] == "grew")

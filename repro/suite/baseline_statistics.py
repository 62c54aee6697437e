"""From repeated runs of a test to a baseline that their noise cannot fail."""

import math
from collections.abc import Sequence

from repro.results.records import (
    TOLERANCE_PERCENT,
    WIDEST_TOLERANCE_PERCENT,
    Baseline,
    Result,
    Sample,
)
from repro.traces.grouping import summarize_holders

STEADY_RUNS = 4
"""Thread order moves a need now and then, so a new level must show in so many runs in a row."""
KEPT_HOLDERS = 8


def compute_baseline(newest: Result, earlier: Sequence[Result], old: Baseline | None) -> Baseline:
    """`earlier` has the newest first. Until there are enough repeats, `old` counts as one."""
    repeats = [
        result
        for result in (newest, *earlier)
        if _get_subject_key(result) == _get_subject_key(newest)
    ]
    kept = [old] if old and len(repeats) < STEADY_RUNS and _is_of_the_same(old, newest) else []
    samples = [sample for result in repeats for sample in reversed(result.all_samples)]
    tolerances = [TOLERANCE_PERCENT, *(baseline.tolerance_percent for baseline in kept)]
    for figure in ("needed_bytes", "required_bytes") if newest.needed_bytes else ("peak_bytes",):
        sizes = _list_sizes(figure, [sample for sample in samples if sample.outcome == "fits"])
        sizes += [size for size in _list_sizes(figure, kept) if size not in sizes]
        tolerances.append(math.ceil(2 * _compute_spread_percent(sizes)))
        # The runs of one result had the same inputs, so any difference among them is noise.
        for result in repeats:
            if sizes := _list_sizes(figure, result.all_samples):
                tolerances.append(math.ceil(200 * (max(sizes) - min(sizes)) / sizes[-1]))
    tolerance = max(tolerances)
    leak_rate = max(_list_sizes("leak_bytes_per_step", newest.all_samples), default=0)
    return Baseline(
        peak_bytes=newest.peak_bytes or 0,
        needed_bytes=newest.needed_bytes or None,
        required_bytes=newest.required_bytes or None,
        leak_bytes_per_step=leak_rate if newest.needed_bytes else None,  # Only a trace shows one.
        outside_pool_bytes=newest.outside_pool_bytes,
        tolerance_percent=min(tolerance, WIDEST_TOLERANCE_PERCENT),
        tensorflow=newest.tensorflow,
        workload_hash=newest.workload_hash,
        holders=summarize_holders(newest.all_holders, KEPT_HOLDERS),
    )


def _get_subject_key(result: Result) -> object:
    software = (result.tensorflow, result.setup.driver, result.setup.packages)
    return (result.name, result.device_kind, result.outcome, result.workload_hash, software)


def _is_of_the_same(old: Baseline, result: Result) -> bool:
    return (old.workload_hash, old.tensorflow) == (result.workload_hash, result.tensorflow)


def _list_sizes(figure: str, runs: Sequence[Sample | Baseline]) -> list[int]:
    return [size for run in runs if (size := getattr(run, figure))]


def _compute_spread_percent(newest_first: list[int]) -> float:
    sizes = _select_since_last_step(newest_first)
    return 100 * (max(sizes) - min(sizes)) / sizes[0] if sizes else 0


def _select_since_last_step(newest_first: list[int]) -> list[int]:
    """Noise comes and goes. After a step, as from a new data file, old figures never recur.

    A small fall must last before it counts, since a lucky run would fail the usual ones after it.
    """
    for count in range(1, len(newest_first)):
        recent, older = newest_first[:count], newest_first[count:]
        fall = TOLERANCE_PERCENT if count >= STEADY_RUNS else WIDEST_TOLERANCE_PERCENT
        if _is_above(recent, older, TOLERANCE_PERCENT) or _is_above(older, recent, fall):
            return recent
    return newest_first


def _is_above(high: list[int], low: list[int], percent: int) -> bool:
    return min(high) > max(low) * (1 + percent / 100)

"""From a script's runs with different invented values to one answer. Pure functions."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from repro.child.records import Estimate, Reason
from repro.child.scenarios import HIGH, LOW, UNMOVED, Scenario
from repro.measuring.measurement import MAX_SAFE_POOL_FRACTION, Measurement
from repro.measuring.messages import VALUE_REASONS
from repro.measuring.read_monitor import ReadMonitor
from repro.sizes import MIB

TIMES_AS_MANY_READS, MORE_READS = 50, 10_000
_FIGURES = (
    "peak_bytes",
    "needed_bytes",
    "required_bytes",
    "leak_bytes_per_step",
    "reserved_bytes",
    "outside_pool_bytes",
)
"""The answer has the largest of each, among the runs that fit."""


class ScenarioResult(NamedTuple):
    scenario: Scenario
    found: Measurement
    log: Path

    @property
    def rejected(self) -> bool:
        """The script itself checks for such values, and stops."""
        measurement = self.found
        return bool(measurement.failure) and (
            measurement.failure == "exit" or measurement.error_type == "AssertionError"
        )


def may_be_contention(measurement: Measurement) -> bool:
    """A port that is taken or a kill may be the doing of the run beside it."""
    return (
        measurement.reason_code in ("host_memory_pressure", "killed")
        or measurement.error_type == "OSError"
    )


def detect_unbounded_loop(watch: ReadMonitor, finished_after: Sequence[int]) -> Reason | None:
    """`finished_after`: how many values each run read that has ended well."""
    if finished_after and watch.reads > TIMES_AS_MANY_READS * min(finished_after) + MORE_READS:
        return Reason("value_dependent", f"the end of the loop at {watch.latest}")
    return None


def may_be_upper_bound_oom(measurement: Measurement) -> bool:
    return measurement.outcome == "oom" and bool(measurement.find_estimates("largest_size"))


def compare_size_bounds(fewest: Measurement, largest: Measurement) -> Measurement:
    """It ran out of memory with the largest selections. Does it with the smallest too?"""
    if fewest.outcome == "oom":
        return largest
    subject = largest.find_estimates("largest_size")[-1].subject
    return _mark_unknown(largest, Reason("largest_size_oom", subject), fewest.needed_bytes)


def aggregate_scenarios(
    healthy: ScenarioResult, others: Sequence[ScenarioResult | None]
) -> tuple[Measurement, ScenarioResult]:
    """The answer, and the run that it describes. Only a script that fits has `others`."""
    shown, need, fitting = healthy, _get_need(healthy), [healthy]
    for other in filter(None, others):
        measurement, name = other.found, other.scenario.name
        last_read = measurement.last_read or healthy.found.last_read or "a read"
        if measurement.outcome == "oom" and other.scenario == UNMOVED:
            return measurement, other
        if measurement.outcome == "oom":
            return _mark_unknown(measurement, Reason("scenario_oom", last_read, name), need), other
        if other.rejected:
            continue
        if measurement.outcome != "fits":
            reason = Reason("scenario_failed", measurement.reason or measurement.outcome, name)
            return _mark_unknown(
                measurement, None if measurement.reason_code in VALUE_REASONS else reason, need
            ), other
        fitting.append(other)
        # Less than this may be thread order, unless it takes the need out of the sure range.
        unsure = (
            _get_need(other)
            > MAX_SAFE_POOL_FRACTION * (measurement.pool_bytes or 0)
            >= _get_need(shown)
        )
        is_much_larger = unsure or _get_need(other) > 1.05 * _get_need(shown) + 16 * MIB
        if is_much_larger and other.scenario in (*HIGH[1:], *LOW[1:]):
            # Values further out might need more still.
            return _mark_unknown(measurement, Reason("scenario_need", last_read, name), need), other
        if unsure or _get_need(other) > 1.05 * _get_need(shown) + MIB:
            shown = other
    estimates = [
        estimate for estimate in shown.found.estimate_records if estimate.kind != "values_read"
    ]
    if healthy.found.values_read:
        estimates.append(Estimate("values_read", _describe_scenarios(fitting, others)))
    if shown is not healthy:
        estimates.append(Estimate("worst_scenario", shown.scenario.name))
    runs = [attempt.found for attempt in fitting]
    leakiest = max([shown.found, *runs], key=lambda run: run.leak_bytes_per_step or 0)
    largest = {
        figure: max((getattr(run, figure) for run in runs), key=lambda size: size or 0)
        for figure in _FIGURES
    }
    answer = replace(shown.found, **largest, leak=leakiest.leak, work=healthy.found.work)
    return answer.with_estimates(estimates), shown


def _describe_scenarios(
    fitting: Sequence[ScenarioResult], others: Sequence[ScenarioResult | None]
) -> str:
    """Say which values the script ran to its end with, and which it rejected."""

    def list_sides(attempts: Iterable[ScenarioResult]) -> list[str]:
        scenarios = {attempt.scenario for attempt in attempts}
        return [side for side, ladder in (("high", HIGH), ("low", LOW)) if scenarios & {*ladder}]

    *first, last = ["healthy", *list_sides(fitting)]
    tried = f"{', '.join(first)} and {last}" if first else f"only {last}"
    rejected = " and ".join(list_sides(other for other in others if other and other.rejected))
    ending = f"; the script stops itself on {rejected} ones" if rejected else ""
    return f"{tried} ones were tried{ending}"


def _get_need(attempt: ScenarioResult) -> int:
    return attempt.found.need_or_peak_bytes


def _mark_unknown(
    measurement: Measurement, reason: Reason | None, least: int | None
) -> Measurement:
    """With no `reason`, the run is `unknown` already, and keeps its own."""
    return replace(
        measurement.without_answer(reason) if reason else measurement,
        least_needed_bytes=least,
        worst_needed_bytes=measurement.asked_bytes or None,
        diagnosis=None,
    )

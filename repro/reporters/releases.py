"""A case across releases of TensorFlow: what each variant needed, and where that stepped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from repro.environments.versions import get_sort_key, is_release
from repro.measuring.measurement import Measurement
from repro.results import Result
from repro.results.comparing import compare_sizes
from repro.results.records import WIDEST_TOLERANCE_PERCENT
from repro.traces.grouping import find_largest_changes
from repro.traces.records import HolderChange

FEWEST_RELEASES = 4
"""With fewer, the table of results shows them all well enough."""


class Step(NamedTuple):
    """A variant's results on two neighbouring releases, which differ beyond any tolerance."""

    before: Result
    after: Result

    @property
    def change(self) -> float:
        return self.after.need_or_peak_bytes / self.before.need_or_peak_bytes - 1

    @property
    def holders(self) -> list[HolderChange]:
        return find_largest_changes(self.before.holders, self.after.holders)


class Line(NamedTuple):
    variant: str
    results: dict[str, Result]
    """Those that fitted or ran out of memory, by version."""
    steps: dict[str, Step]
    """By the later version."""

    @property
    def most_bytes(self) -> int:
        return max(result.need_or_peak_bytes for result in self.results.values())


class Chart(NamedTuple):
    case: str
    device_kind: str
    versions: list[str]
    lines: list[Line]


def release_charts(results: Iterable[Result]) -> list[Chart]:
    """Where a variant has several results on one version, the last counts."""
    cases: dict[tuple[str, str], dict[str, dict[str, Result]]] = defaultdict(dict)
    for result in results:
        comparable = runs_the_current_workload(result.environment)
        if comparable and result.tensorflow and result.outcome in ("fits", "oom"):
            variants = cases[result.case, result.device_kind]
            variants.setdefault(result.variant, {})[result.tensorflow] = result
    charts = []
    for (case, kind), variants in cases.items():
        versions = sorted({each for found in variants.values() for each in found}, key=get_sort_key)
        if len(versions) >= FEWEST_RELEASES:
            lines = [_create_line(name, found, versions) for name, found in variants.items()]
            charts.append(Chart(case, kind, versions, lines))
    return charts


def runs_the_current_workload(environment: str) -> bool:
    """Another environment may have another workload, so its figures say nothing of its version."""
    return environment == "current" or is_release(environment)


def _is_step(before: Result, after: Result) -> bool:
    return before.workload_hash == after.workload_hash and is_apart(before, after)


def is_apart(before: Measurement, after: Measurement) -> bool:
    sizes = (after.need_or_peak_bytes, before.need_or_peak_bytes)
    fitted = before.outcome == after.outcome == "fits"
    return all(sizes) and fitted and compare_sizes(*sizes, WIDEST_TOLERANCE_PERCENT) != "same"


def _create_line(variant: str, results: dict[str, Result], versions: Sequence[str]) -> Line:
    neighbours = pairwise(version for version in versions if version in results)
    steps = {new: Step(results[old], results[new]) for old, new in neighbours}
    return Line(variant, results, {new: step for new, step in steps.items() if _is_step(*step)})

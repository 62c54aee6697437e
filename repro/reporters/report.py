"""What a report says, section by section, whatever its form."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from repro.environments.versions import get_sort_key
from repro.reporters import charts
from repro.reporters.changes import Review, review_run
from repro.reporters.history import Head, History, Point, Seen, get_track
from repro.reporters.releases import Chart, release_charts, runs_the_current_workload
from repro.reporters.terminal import get_display_key
from repro.results import Result, Run
from repro.search.bisection.criterion import get_figure
from repro.sizes import format_size
from repro.traces.grouping import find_largest_changes
from repro.traces.records import HolderChange

MOST_BISECTIONS = 10


class Row(Struct, kw_only=True):
    """A variant: its newest results by environment, and its past."""

    sample: Result
    cells: dict[str, list[Seen]] = {}
    by_night: dict[str, charts.NightChart] = {}
    by_version: dict[str, list[charts.Step]] = {}

    @property
    def has_past(self) -> bool:
        return bool(self.by_night or self.by_version)

    @property
    def failed(self) -> bool:
        return any(seen.result.verdict == "failed" for cell in self.cells.values() for seen in cell)


class CaseTable(Struct, kw_only=True):
    sample: Result
    rows: dict[str, Row] = {}
    versions: dict[str, list[str]] = {}
    """By environment."""


class Pair(NamedTuple):
    gpu: Result
    sim: Result

    @property
    def gap(self) -> float | None:
        if self.gpu.peak_bytes and self.sim.peak_bytes and self.gpu.outcome == self.sim.outcome:
            return self.sim.peak_bytes / self.gpu.peak_bytes - 1
        return None


class Bisection(NamedTuple):
    run: Run
    by: str
    figures: list[tuple[Result, int | None]]

    @property
    def figure(self) -> str:
        return {"host-peak": "Host peak", "need": "Need"}.get(self.by, "Peak")

    @property
    def holders(self) -> list[HolderChange]:
        """Those that changed most at the first boundary."""
        held = {result.environment: result.all_holders for result in self.run.results}
        for change in self.run.changes:
            return find_largest_changes(held.get(change.before, ()), held.get(change.after, ()))
        return []


class Report(Struct, frozen=True, kw_only=True):
    reviews: list[Review]
    """The worst first."""
    environments: list[str]
    cases: list[CaseTable]
    releases: list[Chart]
    no_baseline: Counter[str]
    ooms: list[list[Result]]
    """Grouped where a variant fails alike in several environments."""
    traced: list[Seen]
    """Those with holders, the red ones first."""
    pairs: list[Pair]
    bisections: list[Bisection]
    leads_with_bisection: bool
    history: History


def build_report(runs: Iterable[Run], *, last_only: bool = False) -> Report:
    """From runs in the order that they started. `last_only` leaves the other tracks unreviewed."""
    history = History(runs)
    heads, current = history.list_heads(), sorted(history.current(), key=_get_row_key)
    results = [seen.result for seen in current]
    still_red = _find_still_red(heads, current)
    reviews = [
        review_run(head, still_red[head.track]) for head in heads[: 1 if last_only else None]
    ]
    bisections = _list_bisections(history.bisections)
    return Report(
        reviews=sorted(reviews, key=lambda review: (not review.status, review.status)),
        environments=sorted({result.environment for result in results}, key=_get_column_key),
        cases=_build_case_tables(current, history),
        releases=release_charts(results),
        no_baseline=Counter(r.device_kind for r in results if r.comparison == "no_baseline"),
        ooms=_group_ooms(results),
        traced=sorted((s for s in current if s.result.holders), key=lambda s: not s.result.is_red),
        pairs=_pair_devices(results),
        bisections=bisections,
        leads_with_bisection=bool(bisections)
        and all(time < bisections[0].run.started for time in history.times),
        history=history,
    )


def _find_still_red(heads: Sequence[Head], current: Sequence[Seen]) -> dict[str, list[Result]]:
    """Red tests that the newest runs left out, under their own track or else the newest one."""
    found: dict[str, list[Result]] = {head.track: [] for head in heads}
    reviewed = {head.run.id for head in heads}
    for result, run in current:
        if result.is_red and run.id not in reviewed:
            found.get(get_track(run), found[heads[0].track]).append(result)
    return found


def _get_row_key(seen: Seen) -> tuple[object, ...]:
    result = seen.result
    return *get_display_key(result)[:3], _get_column_key(result.environment), result.device


def _get_column_key(environment: str) -> tuple[object, ...]:
    place = {"reported": 0, "current": 2, "latest": 3, "nightly": 4}.get(environment, 1)
    return place, get_sort_key(environment), environment


def _build_case_tables(current: Sequence[Seen], history: History) -> list[CaseTable]:
    cases: dict[str, CaseTable] = {}
    for seen in current:
        result = seen.result
        case = cases.setdefault(result.case, CaseTable(sample=result))
        row = case.rows.setdefault(result.variant, Row(sample=result))
        row.cells.setdefault(result.environment, []).append(seen)
        versions = case.versions.setdefault(result.environment, [])
        if result.tensorflow and result.tensorflow not in versions:
            versions.append(result.tensorflow)
    past: dict[tuple[str, str], dict[str, dict[str, list[Point]]]] = defaultdict(dict)
    for series, points in history.points.items():
        environments = past[series.case, series.variant]
        environments.setdefault(series.environment, {})[series.device_kind] = points
    for name, case in cases.items():
        for variant, row in case.rows.items():
            _add_past(row, past[name, variant], history)
    return list(cases.values())


def _add_past(row: Row, past: dict[str, dict[str, list[Point]]], history: History) -> None:
    releases: dict[str, list[Point]] = defaultdict(list)
    for environment in sorted(past, key=_get_column_key):
        series = past[environment]
        if any(len(points) > 1 for points in series.values()):
            period = min(history.times), max(history.times)
            row.by_night[environment] = charts.draw_night_chart(series, *period)
        if runs_the_current_workload(environment):
            for kind, points in series.items():
                releases[kind] += points
    for kind, points in releases.items():
        steps = charts.group_versions(points)
        if sum(len(step.versions) for step in steps) > 1:
            row.by_version[kind] = steps


def _group_ooms(results: Sequence[Result]) -> list[list[Result]]:
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        if (diagnosis := result.diagnosis) and diagnosis.cause != "none":
            figures = (
                diagnosis.requested_bytes,
                diagnosis.limit_bytes,
                format_size(diagnosis.in_use_bytes),
            )
            test = result.case, result.variant, result.device, result.verdict
            groups[test, diagnosis.cause, figures].append(result)
    return sorted(groups.values(), key=lambda group: group[0].verdict == "passed")


def _pair_devices(results: Sequence[Result]) -> list[Pair]:
    """The same workload on the same TensorFlow, the widest gap first."""
    answered = {
        (result.device, result.name, result.tensorflow, result.workload_hash): result
        for result in results
        if result.verdict in ("passed", "failed")
    }
    pairs = [
        Pair(gpu, sim)
        for key, gpu in answered.items()
        if gpu.device == "gpu" and (sim := answered.get(("sim", *key[1:])))
    ]
    return sorted(pairs, key=lambda pair: (pair.gap is not None, -abs(pair.gap or 0)))


def _list_bisections(runs: Sequence[Run]) -> list[Bisection]:
    """Newest first, each search once."""
    searches: dict[object, Bisection] = {}
    for run in reversed(runs):
        if run.results:
            first, last = run.results[0], run.results[-1]
            by = run.by or "peak"
            figures = [(result, get_figure(result, by)) for result in run.results]
            key = first.name, last.name, first.device, first.cap_bytes, by
            searches.setdefault(key, Bisection(run, by, figures))
    return list(searches.values())[:MOST_BISECTIONS]

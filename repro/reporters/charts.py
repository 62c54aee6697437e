"""The geometry of the report's pictures. Every position is a percentage of the picture."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from repro.environments.versions import get_sort_key
from repro.errors import Exit
from repro.logs import Diagnosis, Span
from repro.reporters.history import Point
from repro.results.records import TOLERANCE_PERCENT

FEWEST_NIGHTS, MOST_NIGHTS = 30, 400
# A chart's height is at least this much of its peak, so that noise looks like noise.
_LEAST_RANGE = 0.2


class Stretch(NamedTuple):
    left: float
    width: float
    span: Span
    taken: bool = True
    """False for the part of the limit that the pool has not got from the driver."""


class PoolPicture(NamedTuple):
    stretches: list[Stretch]
    request_left: float
    request_width: float
    has_layout: bool
    """False if the log gives only totals."""


class Line(NamedTuple):
    device_kind: str
    path: str
    failures: str


class NightChart(NamedTuple):
    lines: list[Line]
    least_bytes: int
    most_bytes: int


class Step(NamedTuple):
    """Neighbouring versions that behave alike."""

    versions: list[str]
    outcome: str
    peak_bytes: int


def draw_pool(diagnosis: Diagnosis) -> PoolPicture | None:
    """The pool, and the refused request laid against its largest hole."""
    limit, spans = diagnosis.limit_bytes or 0, list(diagnosis.pool)
    if not spans and limit and (used := diagnosis.in_use_bytes) is not None:
        spans = [Span(used, used), Span(max(0, (diagnosis.pool_bytes or limit) - used), 0)]
    if not (held := sum(span.size_bytes for span in spans)):
        return None
    taken = len(spans)
    spans.append(Span(max(0, limit - held), 0))
    starts = [0, *accumulate(span.size_bytes for span in spans)]
    hole = max(range(len(spans)), key=lambda n: (not spans[n].used_bytes, spans[n].size_bytes))
    start, request = (
        0 if diagnosis.cause == "oversized" else starts[hole],
        diagnosis.requested_bytes or 0,
    )
    scale = 100 / max(starts[-1], start + request)
    stretches = [
        Stretch(starts[n] * scale, span.size_bytes * scale, span, n < taken)
        for n, span in enumerate(spans)
        if span.size_bytes
    ]
    return PoolPicture(stretches, start * scale, request * scale, bool(diagnosis.pool))


def draw_night_chart(
    series: Mapping[str, Sequence[Point]], first: datetime, last: datetime
) -> NightChart:
    """One line for each kind of device."""
    peaks = [point.peak_bytes for points in series.values() for point in points]
    least, most = min(peaks), max(peaks)
    middle, height = (least + most) / 2, max(most - least, most * _LEAST_RANGE)
    period = (last - first) or timedelta(1)

    def place(point: Point) -> str:
        x, y = (
            100 * ((point.time - first) / period),
            50 - 100 * (point.peak_bytes - middle) / height,
        )
        return f"{x:.1f} {y:.0f}"

    lines = [
        Line(
            kind,
            f"M{'L'.join(map(place, _simplify_line(points)))}h0",
            "".join(f"M{place(point)}h0" for point in points if point.failed),
        )
        for kind, points in series.items()
    ]
    return NightChart(lines, least, most)


def group_versions(points: Sequence[Point]) -> list[Step]:
    """Each version's newest peak. A year of nightlies becomes the few steps that it took."""
    newest = {each.tensorflow: each for each in sorted(points, key=lambda point: point.time)}
    steps: list[Step] = []
    for version in sorted(filter(None, newest), key=get_sort_key):
        point = newest[version]
        if steps and _is_same_level(steps[-1], point):
            steps[-1].versions.append(version)
        else:
            steps.append(Step([version], point.outcome, point.peak_bytes))
    return steps


def list_days(nights: Mapping[str, Mapping[date, Exit]]) -> list[date]:
    """Every day up to the last, so that a night without a run shows as a gap."""
    days = [day for statuses in nights.values() for day in statuses]
    first, last = min(days), max(days)
    count = min(max((last - first).days + 1, FEWEST_NIGHTS), MOST_NIGHTS)
    return [last - timedelta(age) for age in reversed(range(count))]


def _is_same_level(step: Step, point: Point) -> bool:
    apart = abs(point.peak_bytes - step.peak_bytes)
    return point.outcome == step.outcome and apart * 100 <= step.peak_bytes * TOLERANCE_PERCENT


def _simplify_line(points: Sequence[Point]) -> Iterator[Point]:
    """Without the inner points of a level stretch, which is most of them."""
    yield points[0]
    for before, point, after in zip(points, points[1:], points[2:], strict=False):
        if not before.peak_bytes == point.peak_bytes == after.peak_bytes:
            yield point
    yield points[-1]

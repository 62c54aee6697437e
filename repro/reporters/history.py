"""All stored runs, read once, with only what a report shows kept in memory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from repro.environments.versions import is_release
from repro.errors import Exit
from repro.measuring.job import DeviceName
from repro.results import Result, Run

PINNED = "pinned"
SAME_NIGHT = timedelta(hours=20)
STILL_CURRENT = timedelta(days=7)

Test = tuple[str, DeviceName]
"""A test's name and its device."""


class Seen(NamedTuple):
    result: Result
    run: Run


class Point(Struct, frozen=True, gc=False):
    time: datetime
    tensorflow: str | None
    outcome: str
    peak_bytes: int
    failed: bool


class Series(NamedTuple):
    case: str
    variant: str
    environment: str
    device_kind: str


class Head(NamedTuple):
    """The newest run of a track, and each test as the green runs before it last saw it."""

    track: str
    run: Run
    green: Mapping[Test, Seen]


class History:
    def __init__(self, oldest_first: Iterable[Run]) -> None:
        self.times: list[datetime] = []
        self.nights: dict[str, dict[date, Exit]] = defaultdict(dict)
        self.points: dict[Series, list[Point]] = defaultdict(list)
        self.bisections: list[Run] = []
        self.damaged: list[str] = []
        self._heads: dict[str, Head] = {}
        self._green: dict[Test, Seen] = {}
        self._newest: dict[Test, Seen] = {}
        self._red_tonight: dict[str, dict[Test, Result]] = {}
        for run in oldest_first:
            if run.damage:
                self.damaged.append(run.id)
            if run.kind == "bisect":
                self.bisections.append(run)
            else:
                self._add(run)

    def list_heads(self) -> list[Head]:
        """The last night's run of each track, newest first."""
        heads = sorted(self._heads.values(), key=lambda head: head.run.started, reverse=True)
        return [head for head in heads if self.times[-1] - head.run.started < SAME_NIGHT]

    def current(self) -> list[Seen]:
        """Each test's newest result, unless it has dropped out of the suite."""
        newest = self._newest.values()
        return [seen for seen in newest if self.times[-1] - seen.run.started < STILL_CURRENT]

    def _add(self, run: Run) -> None:
        track, status = get_track(run), run.status
        self.times.append(run.started)
        night = run.started.astimezone(UTC).date()
        if night not in self.nights[track]:
            self._red_tonight[track] = {}
        self._heads[track] = Head(track, run, dict(self._green))
        seen = {(result.name, result.device): Seen(result, run) for result in run.results}
        self._newest.update(seen)
        # A later run of the same night clears only the tests that it ran again.
        red = {
            test: result for test, result in self._red_tonight[track].items() if test not in seen
        }
        self.nights[track][night] = combine_status(status, red.values())
        self._red_tonight[track] = red | {t: s.result for t, s in seen.items() if s.result.is_red}
        if status == Exit.OK:
            self._green.update(seen)
        for result in run.results:
            if result.peak_bytes and result.verdict != "error":
                failed = result.verdict == "failed"
                series = Series(result.case, result.variant, result.environment, result.device_kind)
                self.points[series].append(
                    Point(run.started, result.tensorflow, result.outcome, result.peak_bytes, failed)
                )


def combine_status(status: Exit, red: Iterable[Result]) -> Exit:
    """A run's status, with these red tests from other runs counted in."""
    verdicts = {result.verdict for result in red}
    if status == Exit.FAILED or "failed" in verdicts:
        return Exit.FAILED
    return Exit.NO_ANSWER if verdicts else status


def get_track(run: Run) -> str:
    """What `--tf` asked for, if it was a release. Runs of one track follow one another."""
    environments = {result.environment for result in run.results}
    environments |= {name.rpartition("@")[2] for name in run.missing}
    return ", ".join(sorted(filter(is_release, environments))) or PINNED

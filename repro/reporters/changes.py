"""What changed between the last green run and a later one. Pure functions."""

import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from repro.environments.versions import CURRENT, DISTRIBUTIONS, get_sort_key, is_release
from repro.errors import Exit
from repro.measuring.variables import redact_variables
from repro.reporters.history import Head, Seen, combine_status
from repro.results import Result, Run
from repro.results.comparing import Guarded, compare_with_baseline, find_deciding_figure
from repro.results.records import TOLERANCE_PERCENT, format_trial_name
from repro.sizes import format_size
from repro.traces.grouping import find_largest_changes
from repro.traces.records import HolderChange

STATUS_WORDS = {Exit.OK: "Green", Exit.FAILED: "Red", Exit.NO_ANSWER: "No answer"}
GROWTH_LOCATIONS = {"leak": "in its leak", "outside": "outside the pool"}
"""For the figures that may grow from zero, and so by no percentage."""
_NOISE = TOLERANCE_PERCENT / 200


class Difference(NamedTuple):
    what: str
    before: str
    after: str


class ResultChange(Struct, kw_only=True):
    """One thing that happened to a test, and to any others in the very same way."""

    result: Result
    before: Result | None
    what: str
    """Reads on from the test's name."""
    differences: list[Difference]
    holders: Sequence[HolderChange] = ()
    """Those that changed most."""
    bisect: str | None
    others: list[str] = []


class Review(Struct, frozen=True, kw_only=True):
    track: str
    run: Run
    last_green: Run | None
    red: list[ResultChange]
    news: list[ResultChange]
    differences: dict[Difference, list[str]]
    """Each with the names of the tests that it touches."""
    still_red: list[Result] = []
    """Tests outside this run that were red when they last ran."""

    @property
    def status(self) -> Exit:
        return combine_status(self.run.status, self.still_red)

    @property
    def word(self) -> str:
        return STATUS_WORDS[self.status]

    @property
    def counts(self) -> str:
        counts = Counter(
            "skipped" if result.verdict == "skipped" else f"{result.verdict} on {result.device}"
            for result in self.run.results
        )
        listed = ", ".join(f"{count} {words}" for words, count in sorted(counts.items()))
        return listed.replace("error", "without an answer") or "No test ended"

    @property
    def headline(self) -> str:
        if self.status != self.run.status:
            first, *others = sorted(self.still_red, key=_get_severity_key)
            rest = f", nor did {len(others)} more" * bool(others)
            return f"{first.name} did not pass when it last ran on {first.device}{rest}"
        if self.red:
            more = sum(1 + len(result_change.others) for result_change in self.red) - 1
            result, what = self.red[0].result, self.red[0].what
            if result.verdict == "error":
                what = f"({textwrap.shorten(' '.join(result.reasons[:1]), 100, placeholder='…')})"
            return f"{result.name} {what}" + (f", and {more} more did not pass" if more else "")
        if self.run.damage:
            return "part of the run cannot be read"
        if not self.run.finished:
            return "the run did not finish"
        return "all is as expected" if self.run.green else "nothing ran"


def review_run(head: Head, still_red: Iterable[Result] = ()) -> Review:
    red: dict[object, ResultChange] = {}
    news: dict[object, ResultChange] = {}
    touched: dict[Difference, list[str]] = defaultdict(list)
    greens = []
    for result in sorted(head.run.results, key=_get_severity_key):
        seen = _find_last_green(head, result)
        greens += [seen.run] if seen else []
        before = seen.result if seen else None
        differences = list(list_differences(before, result)) if before else []
        for difference in differences:
            touched[difference].append(result.name)
        is_red = result.is_red
        what = (
            _describe_failure(result, before)
            if is_red
            else _describe_change(result, before, bool(head.green))
        )
        if what:
            # Each failure has its own figures, but one broken thing can give a hundred errors.
            alone = result.name if result.verdict == "failed" else None
            group, key = red if is_red else news, (what, result.reasons, result.device, alone)
            if key in group:
                group[key].others.append(result.name)
            else:
                group[key] = _create_change(result, before, what, differences)
    return Review(
        track=head.track,
        run=head.run,
        last_green=max(greens, key=lambda run: run.started, default=None),
        red=list(red.values()),
        still_red=list(still_red),
        news=list(news.values()),
        differences=dict(sorted(touched.items(), key=lambda item: item[0].what.islower())),
    )


def list_differences(before: Result, after: Result) -> Iterator[Difference]:
    """What could have moved a figure. A test that never started has no setup to compare."""
    if before.setup.card and after.setup.card:
        old, new = _describe_setup(before), _describe_setup(after)
        for what in old | new:
            if old.get(what) != new.get(what):
                yield Difference(what, old.get(what) or "none", new.get(what) or "none")


def format_bisect_command(result: Result, before: Result | None) -> str | None:
    """For a test that is red on a newer TensorFlow, in a way that a bisection can see."""
    if result.environment != "current" and not is_release(result.environment):
        return None
    if result.environment.endswith("+local"):  # The index has no such build.
        return None
    known_good = before or result.baseline
    good = known_good.tensorflow if known_good else CURRENT
    if not good or not result.tensorflow or get_sort_key(good) >= get_sort_key(result.tensorflow):
        return None
    expected = result.expectation.outcome if result.expectation else ()
    if result.outcome != "unknown" and result.outcome not in expected:
        by = ["--by", "outcome"]
    elif (
        result.outcome == "fits" and (moved := _find_growth(result, before)).now > moved.before > 0
    ):
        if moved.figure in GROWTH_LOCATIONS:  # A bisection compares neither.
            return None
        growth = moved.now / moved.before - 1
        figure = "peak" if moved.figure == "required" else moved.figure
        # Halfway tells the step from noise best; bisect's own default would miss a small one.
        by = ["--by", figure, "--threshold", f"{min(10, max(1, round(50 * growth)))}%"]
    else:
        return None
    span = ["--from", good, "--to", result.tensorflow, "--device", result.device]
    target = f"{result.address or result.case}:{result.variant}"
    return shlex.join(["repro", "bisect", target, *span, *by])


def _create_change(
    result: Result, before: Result | None, what: str, differences: list[Difference]
) -> ResultChange:
    bisect = format_bisect_command(result, before) if result.is_red else None
    moved: Sequence[HolderChange] = result.changes
    if result.verdict == "failed" and before:
        moved = find_largest_changes(before.all_holders, result.all_holders) or moved
    return ResultChange(
        result=result,
        before=before,
        what=what,
        differences=differences,
        holders=moved,
        bisect=bisect,
    )


def _find_last_green(head: Head, result: Result) -> Seen | None:
    """A release that was never green is compared with the pinned one."""
    own = head.green.get((result.name, result.device))
    if own or not is_release(result.environment):
        return own
    return head.green.get(
        (format_trial_name(result.case, result.variant, "current"), result.device)
    )


def _get_severity_key(result: Result) -> tuple[bool, bool, str]:
    return result.verdict != "failed", result.comparison == "no_longer_reproduces", result.name


def _describe_failure(result: Result, before: Result | None) -> str:
    if result.verdict == "error":
        return "gave no answer"
    if result.comparison == "no_longer_reproduces":
        return "no longer reproduces"
    if result.comparison == "grew" and result.baseline:
        figure, old, new = _find_growth(result, before)
        if location := GROWTH_LOCATIONS.get(figure):
            return f"grew {location}, from {format_size(old)} to {format_size(new)}"
        return _format_movement("grew", old, new)
    if result.outcome == "oom" and result.expectation and "oom" not in result.expectation.outcome:
        return "runs out of memory"
    return _describe_drift(result, before) or "missed its expectation"


def _describe_change(result: Result, before: Result | None, has_past: bool) -> str | None:
    if result.comparison == "improved" and result.baseline:
        return _format_movement("improved", *find_deciding_figure(result, result.baseline)[1:])
    if result.comparison == "unconfirmed":
        first, again = format_size(result.first_peak_bytes), format_size(result.peak_bytes)
        return f"grew and peaked at {first}, but reruns alone did not confirm it ({again})"
    if before is None:
        return "is new" if has_past and result.verdict == "passed" else None
    if result.verdict != before.verdict:
        return "now skips" if result.verdict == "skipped" else "no longer skips"
    if result.outcome != before.outcome:
        return f"went from {before.outcome} to {result.outcome}"
    return _describe_drift(result, before)


def _describe_drift(result: Result, before: Result | None) -> str | None:
    if before and before.peak_bytes and result.peak_bytes and before.outcome == result.outcome:
        change = result.peak_bytes / before.peak_bytes - 1
        if abs(change) > _NOISE:
            return _format_movement(
                "rose" if change > 0 else "fell", before.peak_bytes, result.peak_bytes
            )
    return None


def _format_movement(verb: str, before: int, after: int | None) -> str:
    change = abs((after or 0) / before - 1)
    return f"{verb} {change:.1%}, from {format_size(before)} to {format_size(after)}"


def _find_growth(result: Result, before: Result | None) -> Guarded:
    if result.comparison == "grew" and result.baseline:
        if "grew" in compare_with_baseline(result, result.baseline).values():
            return find_deciding_figure(result, result.baseline)
        # A result stored before 0.5 may have failed on its peak, over a steady need.
        return Guarded("peak", result.baseline.peak_bytes, result.peak_bytes or 0)
    budget = result.expectation and result.expectation.budget
    known_good = before or result.baseline
    if known_good and known_good.needed_bytes and result.needed_bytes:
        return Guarded("need", known_good.needed_bytes, result.needed_bytes)
    old = (known_good and known_good.peak_bytes) or (budget and budget.arithmetic_bytes)
    return Guarded("peak", old or 0, result.peak_bytes or 0)


def _describe_setup(result: Result) -> dict[str, str | None]:
    setup = result.setup
    return {
        "TensorFlow": result.tensorflow,
        "Workload": result.workload_hash,
        "Card": setup.card,
        "Driver": setup.driver,
        "Python": setup.python,
        "Cap": format_size(result.cap_bytes),
        "Baseline": format_size(result.baseline.peak_bytes) if result.baseline else None,
        # Results of 0.5.0 and earlier may hold secrets.
        **{name: value or "set" for name, value in redact_variables(setup.variables).items()},
        **{name: version for name, version in setup.packages.items() if name not in DISTRIBUTIONS},
    }

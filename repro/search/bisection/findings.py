"""From a way to measure any version to the changes in a span: search, confirm, then narrow."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from operator import ne
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from repro.environments.commits import Commit
from repro.measuring.measurement import Measurement
from repro.search.bisection import search
from repro.search.bisection.axis import TENSORFLOW
from repro.search.bisection.criterion import Criterion, Direction
from repro.search.bisection.dependency_attribution import Crossing


class VersionMeasurer(Protocol):
    def prepare(self, versions: Sequence[str], *, in_all: int, repeats: int) -> None:
        """These are measured next, the first of about `in_all` versions and `repeats` repeats."""

    def anticipate(self, versions: Sequence[str], *, likely: bool) -> None:
        """One of these may be wanted after that. No answer depends on this hint."""

    def measure(self, version: str, *, repeat: bool = False) -> Measurement:
        """Asked again for the same, it gives the same answer and runs nothing."""


class Boundary(Struct, frozen=True, kw_only=True):
    before: str
    after: str
    direction: Direction
    undecided: tuple[str, ...] = ()
    """The versions between the two, which gave no answer or were left untried."""
    narrowed: Boundary | None = None
    """The same change among the candidates and nightlies between the two."""
    crossing: Crossing | None = None

    @property
    def closest(self) -> tuple[str, str]:
        return self.narrowed.closest if self.narrowed else (self.before, self.after)


class Findings(Struct, kw_only=True):
    subject: str = TENSORFLOW
    span: Sequence[str]
    previews: dict[str, list[str]] = {}
    """Those that follow a version of the span."""
    criterion: Criterion
    tested: dict[str, Measurement] = {}
    repeats: dict[str, Measurement] = {}
    changes: list[Boundary] = []
    flaky: list[Boundary] = []
    """Differences that a second run of each side did not bear out."""
    crossed: dict[str, Measurement] = {}
    commits: dict[str, Commit | None] = {}
    logs: dict[str, Path] = {}
    repeat_logs: dict[str, Path] = {}

    def named(self, version: str) -> str:
        """So that it cannot be taken for a version of TensorFlow."""
        return version if self.subject == TENSORFLOW else f"{self.subject} {version}"

    @property
    def answers(self) -> dict[str, Measurement]:
        return {
            v: m for v, m in self.sort_answers().items() if not self.criterion.explain_unknown(m)
        }

    def sort_answers(self) -> dict[str, Measurement]:
        every = (each for one in self.span for each in (one, *self.previews.get(one, ())))
        return {version: self.tested[version] for version in every if version in self.tested}

    def note_previews(self, boundary: Boundary, previews: Sequence[str]) -> None:
        for preview in previews:
            earlier = (each for each in boundary.undecided if Version(each) < Version(preview))
            self.previews.setdefault([boundary.before, *earlier][-1], []).append(preview)

    def explain_no_answer(self) -> str | None:
        answers = self.answers.values()
        if len(answers) < 2:
            return "fewer than two versions could be measured"
        if self.criterion.by != "outcome" and all(
            measurement.outcome == "oom" for measurement in answers
        ):
            return "every version ran out of memory before its peak; raise --cap"
        if self.flaky and not self.changes:
            return "the workload is flaky"
        return None


def find_changes(
    findings: Findings,
    bench: VersionMeasurer,
    previews: Callable[[str, str], Sequence[str]],
    start_with: Iterable[int] = (),
) -> None:
    """Fills in the findings, which come with their span and criterion."""
    for boundary in _search_range(findings, bench, findings.span, start_with):
        between = previews(boundary.before, boundary.after)
        finer = [boundary.before, *between, boundary.after]
        if not _confirm_boundary(findings, bench, boundary, finer):
            findings.flaky.append(boundary)
            continue
        findings.note_previews(boundary, between)
        narrower = [
            each
            for each in _search_range(findings, bench, finer)
            if each.direction == boundary.direction
            and (each.before, each.after) != (boundary.before, boundary.after)
        ]
        confirmed = (
            boundary
            for boundary in narrower
            if _confirm_boundary(findings, bench, boundary, boundary.closest)
        )
        narrowed = next(confirmed, None)
        findings.changes.append(replace(boundary, narrowed=narrowed))


def _search_range(
    findings: Findings, bench: VersionMeasurer, span: Sequence[str], start_with: Iterable[int] = ()
) -> list[Boundary]:
    criterion = findings.criterion
    seen: dict[int, Measurement | None] = {
        end: findings.tested[span[end]]
        for end in (0, len(span) - 1)
        if span[end] in findings.tested
    }
    probes = sorted({*start_with, *search.choose_probes(len(span), seen, criterion.differ)})
    while probes:
        so_far = len(span), seen, criterion.differ
        bench.prepare(
            [span[position] for position in probes],
            in_all=max(len(probes), search.count_remaining_probes(*so_far)),
            repeats=2 * max(1, len(search.find_changes(seen, criterion.differ))),
        )
        bench.anticipate([span[each] for each in search.predict_probes(*so_far)], likely=False)
        for position in probes:
            measurement = findings.tested[span[position]] = bench.measure(span[position])
            seen[position] = None if criterion.explain_unknown(measurement) else measurement
        probes = search.choose_probes(*so_far)
    return [
        Boundary(before=span[p], after=span[q], direction=way, undecided=tuple(span[p + 1 : q]))
        for p, q in search.find_changes(seen, criterion.differ)
        if (way := criterion.direction(findings.tested[span[p]], findings.tested[span[q]]))
    ]


def _confirm_boundary(
    findings: Findings, bench: VersionMeasurer, boundary: Boundary, finer: Sequence[str]
) -> bool:
    """Whether, with each side run twice, every run before differs from every run after."""
    criterion, sides = findings.criterion, []
    # Unless the workload is flaky, a search among the finer versions follows.
    narrowing = len(finer), {0: False, len(finer) - 1: True}, ne
    bench.prepare([], in_all=search.count_remaining_probes(*narrowing), repeats=2)
    bench.anticipate([finer[each] for each in search.choose_probes(*narrowing)], likely=True)
    for version in (boundary.before, boundary.after):
        findings.repeats[version] = bench.measure(version, repeat=True)
        if criterion.explain_unknown(findings.repeats[version]):
            return False
        sides.append((findings.tested[version], findings.repeats[version]))
    return all(criterion.direction(*pair) == boundary.direction for pair in product(*sides))

"""A whole bisection of one job, from its axis to the stored run."""

import functools
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from repro.environments import Recipe
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.results import Result
from repro.results.records import Change
from repro.results.store import RunWriter
from repro.search.bisection.axis import TENSORFLOW, Axis, pin_package
from repro.search.bisection.criterion import Criterion
from repro.search.bisection.dependency_attribution import Keras, attribute_change
from repro.search.bisection.findings import Boundary, Findings, find_changes
from repro.search.bisection.runs import Runs, open_runs


class Plan(Struct, frozen=True, kw_only=True):
    job: Job
    """What to run. Its environment gives way to each version's own."""
    case: str
    variant: str
    axis: Axis
    criterion: Criterion
    scan: bool = False
    previews: bool = True
    fresh: bool = False


def run_bisection(plan: Plan, results: Path) -> Findings:
    axis, crossed = plan.axis, dict[str, Recipe]()
    recipe_for = functools.cache(lambda name: crossed.get(name) or axis.recipe(name))

    def measure_with(version: str, keras: Keras) -> tuple[str, Measurement]:
        name = f"{version} + {' '.join(keras)}"
        crossed[name] = pin_package(recipe_for(version), *keras)
        findings.crossed[name] = runs.measure(name)
        return name, findings.crossed[name]

    def with_crossing(change: Boundary) -> Boundary:
        before, after = ((version, findings.tested[version]) for version in change.closest)
        return replace(
            change, crossing=attribute_change(plan.criterion, before, after, measure_with)
        )

    # Better to learn now than after an hour that the results cannot be written.
    (results / "runs").mkdir(parents=True, exist_ok=True)
    job = replace(plan.job, environment=Recipe(tensorflow=""))
    with open_runs(job, recipe_for, plan.criterion, results, fresh=plan.fresh) as runs:
        findings = Findings(subject=axis.subject, span=axis.span, criterion=plan.criterion)
        previews = axis.previews if plan.previews else lambda before, after: ()
        find_changes(findings, runs, previews, axis.series_starts if plan.scan else ())
        if axis.subject == TENSORFLOW:
            findings.changes = [with_crossing(change) for change in findings.changes]
        findings.commits = runs.commits
        findings.repeat_logs = {
            v: log for v in findings.repeats if (log := runs.log(v, repeat=True))
        }
        _store_findings(plan, findings, runs, results)
    return findings


def _store_findings(plan: Plan, findings: Findings, runs: Runs, results: Path) -> None:
    writer = RunWriter(results, kind="bisect", by=plan.criterion.by)
    for version, measurement in (findings.sort_answers() | findings.crossed).items():
        unknown = plan.criterion.explain_unknown(measurement)
        result = Result(
            **asdict(measurement),
            case=plan.case,
            variant=plan.variant,
            environment=findings.named(version),
            verdict="error" if unknown else "passed",
            reasons=(unknown,) if unknown else (),
            summary=f"by {plan.criterion.by}",
        )
        log = runs.log(version)
        if stored := writer.add(result, log.read_bytes() if log else None).log:
            findings.logs[version] = writer.folder / stored
    named = findings.named
    writer.finish(
        Change(named(boundary.before), named(boundary.after)) for boundary in findings.changes
    )

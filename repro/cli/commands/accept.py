"""`repro accept`: make a run's figures the baselines."""

import argparse
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from repro.environments.versions import is_release
from repro.errors import InvalidInputError, ReproError
from repro.options import CASES, OPTIONS
from repro.output import print_progress
from repro.results import Result, Run
from repro.results.records import Baseline
from repro.results.store import list_run_directories, load_run
from repro.sizes import format_size
from repro.suite import baselines, selection
from repro.suite.baseline_statistics import compute_baseline
from repro.suite.case import OWN, Case
from repro.suite.fingerprint import hash_workload
from repro.suite.verdict import judge_measurement

REPEATS = 10
"""How many runs to look through for the spread of a peak."""


def configure(parser: argparse.ArgumentParser) -> None:
    cases = parser.add_argument("cases", **CASES)
    cases.help = "a bundled case, or a path to your own or to marked tests; all by default"
    parser.add_argument("--run-id", metavar="NAME", help="the run to accept (default: the newest)")
    parser.add_argument("--results", **OPTIONS["results"])
    parser.add_argument("--baselines", **OPTIONS["baselines"])


def run(options: argparse.Namespace) -> int:
    chosen, *before = _load_recent_runs(options.results, options.run_id)
    if chosen.damage:
        raise InvalidInputError(
            f"run {chosen.id} is damaged, so nothing was accepted: {chosen.damage[0]}"
        )
    if not chosen.finished:
        print_progress(f"Run {chosen.id} did not finish; only the tests that ended can be accepted")
    earlier = [result for run in before for result in run.results]
    accepted: dict[tuple[Path, str], dict[str, Baseline]] = {}
    found = False
    for place, results in _select_results(options.cases, chosen):
        directories = baselines.list_baseline_directories(place, options.baselines)
        known = baselines.load_baselines(directories)
        for result in results:
            found = True
            if not _is_sound(result):
                print(f"{result.name}: left as it is ({result.verdict})")
            elif result.outcome == "fits":
                old = known.on(result.device_kind).get(result.name)
                new = compute_baseline(result, earlier, old)
                accepted.setdefault((directories[-1], result.device_kind), {})[result.name] = new
                was = f"was {format_size(old.peak_bytes)}" if old else "new"
                now = f"{format_size(new.peak_bytes)} within {new.tolerance_percent}%"
                need = f"; it needs {format_size(new.needed_bytes)}" * bool(new.needed_bytes)
                print(f"{result.name} on {result.device_kind}: {now} ({was}){need}")
    if not found:
        names = ", ".join(sorted({result.case for result in chosen.results})) or "no results"
        raise InvalidInputError(
            f"run {chosen.id} has {names}; name the cases as you did for `repro run`"
        )
    if not accepted:
        raise ReproError(f"run {chosen.id} has no peak to accept: none fits and meets its manifest")
    for (directory, kind), figures in accepted.items():
        print(f"Wrote {baselines.update_baselines(directory, kind, figures)} from run {chosen.id}")
    return 0


def _select_results(selectors: list[str], run: Run) -> Iterator[tuple[Path, list[Result]]]:
    """Each case's folder or marked test's file, with its results."""
    named_tests = set()
    for result in run.results:
        file = Path(result.address or "").absolute()
        under = {
            selector for selector in selectors if file.is_relative_to(Path(selector).absolute())
        }
        if result.environment == OWN and (under or not selectors):
            named_tests |= under
            yield file, [result]
    others = [selector for selector in selectors if selector not in named_tests]
    for case in selection.select_cases(others) if others or not selectors else ():
        hashes = {(case.name, t.variant, t.environment): hash_workload(t) for t in case.trials}
        results = [result for result in run.results if _get_manifest_key(result) in hashes]
        # With no selector, results of the user's own cases are none of the bundled ones'.
        results = [result for result in results if selectors or _is_of_case(result, case)]
        for result in filter(_is_sound, results):
            if not _is_of_case(result, case):
                raise InvalidInputError(
                    f"in run {run.id}, {result.name} is of {result.address}, not {case.folder}"
                )
            if result.workload_hash != hashes[_get_manifest_key(result)]:
                raise InvalidInputError(
                    f"in run {run.id}, {result.name} had another workload, arguments or cap than"
                    f" {case.folder} has now; run that case, and accept the new run"
                )
        yield case.folder, results


def _is_of_case(result: Result, case: Case) -> bool:
    """False if its address names another case here. The run may come from another machine."""
    if not result.address:
        return True
    is_bundled = os.sep not in result.address and result.address != "."
    directory = selection.BUNDLED / result.address if is_bundled else Path(result.address)
    return not directory.is_dir() or directory.resolve() == case.folder


def _get_manifest_key(result: Result) -> tuple[str, str, str]:
    environment = "current" if is_release(result.environment) else result.environment
    return result.case, result.variant, environment


def _is_sound(result: Result) -> bool:
    """Whether nothing but a baseline stands against it. A budget cannot be accepted away."""
    return bool(
        result.expectation and judge_measurement(result, result.expectation).verdict == "passed"
    )


def _load_recent_runs(results: Path, run_id: str | None) -> list[Run]:
    """The chosen run of the suite, then some before it."""
    directories = list_run_directories(results, up_to=run_id)
    suites = (run for run in map(load_run, reversed(directories)) if run.kind == "suite")
    runs = list(islice(suites, REPEATS))
    if not runs or (run_id and runs[0].id != run_id):
        raise InvalidInputError(
            f"there is no run of the suite to accept in {results}; `repro run` makes one"
        )
    return runs

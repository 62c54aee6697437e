"""Run `everyday` on every minor release, and find the steps that a second run bears out."""

import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from benchmarks.timing import REPRO
from repro.reporters.releases import Step, is_apart, release_charts
from repro.results import Result
from repro.results.store import load_run
from repro.suite.selection import select_cases

CASE = "everyday"


def steps(releases: Sequence[str], folder: Path) -> tuple[list[Step], list[Step]]:
    """Those that hold between any two runs of their releases, and those of thread order."""
    variants = [trial.variant for case in select_cases([CASE]) for trial in case.trials]
    first = [result for release in releases for result in _results(variants, release, folder)]
    lines = [line for chart in release_charts(first) for line in chart.lines]
    seen = [step for line in lines for step in line.steps.values()]
    again = _run_again({side.name: side for step in seen for side in step}.values(), folder)

    def holds(step: Step) -> bool:
        pairs = product(*((side, again[side.name]) for side in step))
        return all(is_apart(*pair) and Step(*pair).change * step.change > 0 for pair in pairs)

    return [*filter(holds, seen)], [step for step in seen if not holds(step)]


def _run_again(results: Iterable[Result], folder: Path) -> dict[str, Result]:
    wanted = defaultdict(list)
    for each in results:
        wanted[each.environment].append(each.variant)
    found = (_results(tests, release, folder / "again") for release, tests in wanted.items())
    return {each.name: each for results in found for each in results}


def _results(variants: Sequence[str], release: str, folder: Path) -> list[Result]:
    """A release's run is kept, so a back-test that was interrupted goes on where it stopped."""

    def stored() -> dict[str, Result]:
        run = folder / "runs" / release
        return {each.variant: each for each in load_run(run).results} if run.exists() else {}

    known = stored()
    if lacking := [f"{CASE}:{each}" for each in variants if each not in known]:
        options = ["--tf", release, "--device=sim", "--results", folder, "--run-id", release]
        subprocess.run([*REPRO, "run", *lacking, *options], check=False)  # Many are red.
        known = stored()
    if set(variants) - known.keys():
        raise SystemExit(f"the run on {release} did not finish")
    return [known[each] for each in variants]

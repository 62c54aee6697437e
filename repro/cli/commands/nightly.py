"""`repro nightly`: one run of the suite in which no test goes missing unnoticed."""

import argparse
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from repro.cli import coverage_checks
from repro.cli.pytest_run import run_suite
from repro.errors import Exit, InvalidInputError, ReproError
from repro.measuring.job import DeviceName
from repro.options import CASES, OPTIONS, parse_run_id
from repro.output import print_progress, sanitize_text
from repro.reporters import changes, holders
from repro.reporters.history import History
from repro.results import Result
from repro.results.store import RunWriter, list_run_directories, load_run, require_results_directory
from repro.suite import selection
from repro.suite.case import Trial


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", **CASES)
    add("--tf", metavar="VERSION", help="only this environment; or latest, nightly or a version")
    for name in ("results", "baselines"):
        add(f"--{name}", **OPTIONS[name])
    add(
        "--run-id",
        metavar="NAME",
        type=parse_run_id,
        help="name the run, or complete the one so named",
    )
    add("--both", action="store_true", help="run every test on sim too, to compare the devices")
    add("--accept-skips", action="store_true", help="let tests skip that used to run")
    parser.epilog = "What follows -- goes to pytest, on both devices."
    parser.set_defaults(args=[])


def run(options: argparse.Namespace) -> Exit:
    require_results_directory(options.results)
    trials = {
        f"{selection.format_address(case)}:{trial.variant}@{trial.environment}": trial
        for case in selection.select_cases(options.cases, options.tf)
        for trial in case.trials
    }
    planned = [trial.name for trial in trials.values()]
    # Until this writer finishes the run is not green, however well its first half went.
    with closing(RunWriter(options.results, run_id=options.run_id, planned=planned)) as writer:
        directory = writer.folder
        _run_on("gpu", trials, directory, options)
        results = load_run(directory).results
        skipped = {result.name for result in results if result.verdict == "skipped"}
        rest = {
            key: trial for key, trial in trials.items() if options.both or trial.name in skipped
        }
        _run_on("sim", rest, directory, options)
        _close_gaps(directory, options)
        writer.finish()
    return _print_conclusion(directory, options.results)


def _run_on(
    device: DeviceName, trials: dict[str, Trial], directory: Path, options: argparse.Namespace
) -> None:
    """Run those that the run still lacks on this device."""

    def lacking() -> dict[str, Trial]:
        done = {result.name for result in load_run(directory).results if result.device == device}
        return {selector: trial for selector, trial in trials.items() if trial.name not in done}

    if not (selectors := lacking()):
        return
    print_progress(f"Running {len(selectors)} on {device}")
    settings = {
        "device": device,
        "results": options.results,
        "baselines": options.baselines,
        "run-id": directory.name,
    }
    reason = "pytest ended without running it"
    try:
        if run_suite(list(selectors), settings, options.args) == Exit.BAD_INPUT:
            raise InvalidInputError(f"pytest refused its arguments: {' '.join(options.args)}")
    except InvalidInputError:
        raise
    except ReproError as error:
        reason = str(error)
    _store_results(
        (_create_error_result(trial, device, reason) for trial in lacking().values()),
        directory,
        options,
    )


def _create_error_result(trial: Trial, device: DeviceName, reason: str) -> Result:
    return Result(
        outcome="unknown",
        reason=reason,
        reason_code="not_run",
        device=device,
        case=trial.case,
        variant=trial.variant,
        role=trial.role,
        environment=trial.environment,
        verdict="error",
        reasons=(reason,),
    )


def _close_gaps(directory: Path, options: argparse.Namespace) -> None:
    results = load_run(directory).results
    errors = list(coverage_checks.find_unrun_tests(results))
    if not options.accept_skips:
        earlier = (
            load_run(path)
            for path in list_run_directories(options.results)[::-1]
            if path != directory
        )
        errors += coverage_checks.find_new_skips(results, earlier)
    _store_results(errors, directory, options)


def _store_results(results: Iterable[Result], directory: Path, options: argparse.Namespace) -> None:
    """In a part of their own. An error outranks the skip that the run has for the same test."""
    if results := list(results):
        with closing(RunWriter(options.results, run_id=directory.name)) as writer:
            for result in results:
                writer.add(result)
            writer.finish()


def _print_conclusion(directory: Path, results: Path) -> Exit:
    history = History(map(load_run, list_run_directories(results, up_to=directory.name)))
    review = changes.review_run(
        next(head for head in history.list_heads() if head.run.folder == directory)
    )
    lines = [f"\n{review.word}: {review.headline}.", f"{review.counts}, in {directory}"]
    for news in review.red:
        more = f" and {len(news.others)} more" * bool(news.others)
        lines.append(f"\n{news.result.name}{more}, on {news.result.device}:")
        moved = map(holders.format_change, news.holders)
        lines += [f"  {line}" for line in (*news.result.reasons, *moved, news.bisect) if line]
    print(sanitize_text("\n".join(lines)))
    return review.run.status

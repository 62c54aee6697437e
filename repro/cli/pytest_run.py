"""Run cases through pytest, with the plugin and none of the caller's pytest configuration."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import accumulate
from pathlib import Path
from typing import Any

import pytest

from repro import environments, host
from repro.environments.versions import is_release
from repro.errors import Exit, ReproError
from repro.options import OPTIONS
from repro.output import print_json
from repro.plugin.driver import Controller
from repro.results.store import list_run_directories, load_run, require_results_directory
from repro.suite import baselines, selection
from repro.suite.case import Trial
from repro.suite.runner import resolve_device

ISOLATED = (
    *("-p", "repro", "-p", "repro.plugin.driver", "-p", "xdist", "-p", "no:cacheprovider"),
    f"--config-file={os.devnull}",
    "--rootdir=.",
    "--noconftest",
    "--assert=plain",
)
PLAIN_OUTPUT = ("--capture=no", "-rN", "--override-ini=console_output_style=classic")
TIMED_RUNS = 10


def run_suite(
    selectors: Sequence[str],
    given: Mapping[str, Any],
    passed_on: Sequence[str],
    *,
    as_json: bool = False,
) -> int:
    """`given` has values for some of the shared `OPTIONS`. `passed_on` goes to pytest."""
    settings: dict[str, Any] = {name: each.get("default") for name, each in OPTIONS.items()}
    settings.update(given)
    cases = selection.select_cases(selectors, settings["tf"], settings["python"])
    for case in cases:
        baselines.load_baselines(
            baselines.list_baseline_directories(case.folder, settings["baselines"])
        )
    require_results_directory(settings["results"])
    trials = [trial for case in cases for trial in case.trials]
    collecting = _has_option(passed_on, "--co", "--collect-only")
    own = [f"--repro-select={selector}" for selector in selectors]
    if not _has_option(passed_on, "-v", "-vv", "-vvv", "--verbose"):
        own.append("--quiet")
    # Remote workers have cards of their own, or none; this machine's do not matter.
    if not collecting and not _has_option(passed_on, "--tx"):
        settings["device"] = resolve_device(settings["device"])
        if settings["device"] == "sim" and not _has_option(passed_on, "--pdb"):
            own.append(f"--numprocesses={_count_workers(trials)}")
    for name, value in settings.items():
        if value is not None:
            text = "/".join(map(str, value)) if name == "shard" else value
            own.append(f"--repro-{name}={text}")
    releases = {trial.tensorflow for trial in trials if is_release(trial.environment)}
    controller = Controller(
        {} if collecting else {name: environments.resolve_version(name) for name in releases},
        _load_durations(settings["results"]),
        {trial.name: trial.host_memory_bytes for trial in trials},
    )
    arguments = [*ISOLATED, *PLAIN_OUTPUT, "--maxschedchunk=1", *own, *passed_on]
    with _isolate_pytest_variables(), redirect_stdout(sys.stderr if as_json else sys.stdout):
        code = pytest.main(arguments, plugins=[controller])
    session = controller.session
    if code == pytest.ExitCode.USAGE_ERROR:
        return Exit.BAD_INPUT
    if not session or collecting:
        return Exit.OK if code == pytest.ExitCode.OK else Exit.NO_ANSWER
    if as_json:
        results = sorted(session.results.values(), key=lambda result: result.name)
        print_json({"results": results, "folder": session.writer and str(session.writer.folder)})
    if controller.interrupted:
        raise KeyboardInterrupt
    if session.problem:
        raise ReproError(session.problem)
    if not session.planned:
        empty = code == pytest.ExitCode.NO_TESTS_COLLECTED
        raise ReproError(f"nothing ran: {'no test was selected' if empty else 'pytest failed'}")
    return session.status


def _has_option(arguments: Sequence[str], *names: str) -> bool:
    return any(argument.partition("=")[0] in names for argument in arguments)


def _count_workers(trials: Sequence[Trial]) -> int:
    """As many as there are cores, tests, and room for; 0 runs in this process."""
    needs = accumulate(sorted(trial.host_memory_bytes for trial in trials))
    total, _ = host.read_memory()
    count = min(host.count_cores(), sum(need <= total for need in needs))
    return count if count > 1 else 0


def _load_durations(results: Path) -> dict[str, float]:
    runs = map(load_run, list_run_directories(results)[-TIMED_RUNS:])
    return {result.name: result.seconds for run in runs for result in run.results if result.seconds}


@contextmanager
def _isolate_pytest_variables() -> Iterator[None]:
    before = os.environ.copy()
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)

"""What `repro run` adds to the plugin: cases by name, longest first, and a line as each ends."""

import time
from collections.abc import Generator
from typing import Any

import pytest

from repro.output import format_time_left, print_progress
from repro.plugin.items import CaseFile, TrialItem
from repro.plugin.session import Session, get_session, is_decisive
from repro.reporters import terminal
from repro.results.records import format_trial_name
from repro.suite import selection
from repro.suite.case import DEFAULT_HOST_MEMORY, MANIFEST
from repro.suite.time_estimate import estimate_seconds_left

QUIET_SECONDS = 20
"""A shorter run needs no estimate, and the first of a longer one would be wild."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--repro-select", action="append", default=[], help="a case to run")


def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    """Collect the chosen cases and nothing else. Test ids do not depend on where cases lie."""
    if not isinstance(collector, pytest.Session):
        return None
    files: list[pytest.Item | pytest.Collector] = []
    option = collector.config.option
    for case in selection.select_cases(option.repro_select, option.repro_tf, option.repro_python):
        file = CaseFile.from_parent(
            collector, path=case.folder / MANIFEST, nodeid=f"{case.name}/{MANIFEST}"
        )
        file.case = case
        files.append(file)
    return pytest.CollectReport("", "passed", None, files)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[TrialItem]) -> None:
    if not (given := getattr(config, "workerinput", None)):
        return
    seconds = given["repro_seconds"]
    # A test never timed may be long; among those, size is the best guess.
    items.sort(key=lambda item: (-seconds.get(item.trial.name, 1e9), -item.trial.host_memory_bytes))
    # xdist deals two neighbours to each worker at first: pair the longest with shorter ones.
    workers = given["workercount"]
    if len(items) >= 2 * workers:
        pairs = zip(items[:workers], reversed(items[workers : 2 * workers]), strict=True)
        items[: 2 * workers] = [item for pair in pairs for item in pair]


class Controller:
    """Lives in the process that the user started."""

    def __init__(
        self, versions: dict[str, str], seconds: dict[str, float], sizes: dict[str, int]
    ) -> None:
        self.versions, self.seconds, self.sizes = versions, seconds, sizes
        self.session: Session | None = None
        self.interrupted = False
        self._started = time.monotonic()

    def pytest_configure(self, config: pytest.Config) -> None:
        if stray := config.option.file_or_dir:
            raise pytest.UsageError(f"name cases before any option of pytest's: {' '.join(stray)}")
        self.session = get_session(config)
        for name, version in self.versions.items():
            self.session.pin_version(name, version)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        get_session(node.config).configure_worker(node)
        node.workerinput["repro_seconds"] = self.seconds

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist raises a subclass to stop at --maxfail.
        self.interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        category, _letter, word = yield
        return category, "", word

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        session = self.session
        if session and is_decisive(report) and session.config.option.verbose <= 0:
            result = session.results[report.nodeid]
            line = terminal.format_progress_line(result, len(session.results), len(session.planned))
            print_progress(line + self._format_estimate(session))

    def _format_estimate(self, session: Session) -> str:
        elapsed, done = time.monotonic() - self._started, [*session.results.values()]
        if elapsed < QUIET_SECONDS or len(done) == len(session.planned):
            return ""
        planned = [format_trial_name(*test) for test in session.planned.values()]
        sizes = {name: self.sizes.get(name, DEFAULT_HOST_MEMORY) for name in planned}
        left = estimate_seconds_left(elapsed, [result.name for result in done], sizes, self.seconds)
        return f"; {format_time_left(left)}"

"""The plugin proper, registered once a run meets a case.

A result and its log travel in the test's report, so a worker may be anywhere, and only the
process that the user started writes.
"""

import base64
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import pytest

from repro import environments
from repro.environments.versions import is_release
from repro.errors import Exit, ReproError
from repro.plugin.worker_watchdog import watch_controller
from repro.reporters import terminal
from repro.results import Result
from repro.results.records import compute_exit_status, format_trial_name
from repro.results.store import RunWriter
from repro.suite import selection

RESULT_KEY = pytest.StashKey[tuple[Result, bytes | None]]()
MARKERS = {
    "repro": "a TensorFlow memory case",
    "repro_reported": "a variant that shows a report's symptom",
    "repro_remedy": "a variant that must fit, within a budget",
    "repro_myth": "a variant that shows common advice not to help",
    "repro_guard": "an ordinary program that must stay within a budget",
}


def get_session(config: pytest.Config) -> Session:
    session = config.pluginmanager.get_plugin("repro-session")
    if not isinstance(session, Session):
        config.pluginmanager.register(session := Session(config), "repro-session")
    return session


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.is_worker = hasattr(config, "workerinput")
        worker_input = getattr(config, "workerinput", {})
        self.versions: dict[str, str] = worker_input.get("repro_versions", {})
        self.stale_builds: dict[str, str] = worker_input.get("repro_stale_builds", {})
        """For `latest` and `nightly`, why the build is not current, if it is not."""
        self.folders: dict[str, Path] = {}
        self.marked: dict[str, Sequence[str]] = {}
        self.planned: dict[str, Sequence[str]] = {}
        """For each of pytest's ids, the case, the variant and the environment."""
        self.results: dict[str, Result] = {}
        self.writer: RunWriter | None = None
        self.problem: str | None = None
        self._told_the_plan = False
        self._latest: pytest.TestReport | None = None
        for name, meaning in MARKERS.items():
            config.addinivalue_line("markers", f"{name}: {meaning}")

    @property
    def status(self) -> Exit:
        whole = not self.problem and self.planned.keys() <= self.results.keys()
        return compute_exit_status(self.results.values(), whole=whole)

    def resolve(self, version: str) -> str:
        if version not in self.versions:
            self.pin_version(version, environments.resolve_version(version))
        return self.versions[version]

    def pin_version(self, name: str, version: str) -> None:
        """Record what this process has just resolved `name` to."""
        self.versions[name] = version
        if staleness := environments.find_staleness(name, version):
            self.stale_builds[name] = str(staleness)

    def configure_worker(self, node: Any) -> None:
        tf = self.config.option.repro_tf
        try:
            if tf and is_release(tf):
                self.resolve(tf)
        except ReproError as error:
            pytest.exit(str(error), int(error.status))
        node.workerinput.update(repro_versions=self.versions, repro_stale_builds=self.stale_builds)

    def begin(self, ids: Sequence[str]) -> None:
        option = self.config.option
        if self.writer or self.is_worker or option.collectonly or option.setuponly:
            return
        for each in ids:
            if test := selection.TEST_ID.fullmatch(each):
                self.planned[each] = test.group(2, 3, 4)
            elif each in self.marked:
                self.planned[each] = self.marked[each]
        if self.planned or option.repro_shard:
            with self._handle_write_errors():
                self.writer = RunWriter(
                    self.config.invocation_params.dir / option.repro_results,
                    run_id=option.repro_run_id,
                    planned=[format_trial_name(*test) for test in self.planned.values()],
                    shard=option.repro_shard,
                )

    def register_marked_tests(
        self, marked: dict[str, Sequence[str]], report: pytest.TestReport
    ) -> None:
        """The call of the hook that brought this report began without this plugin, or its plan."""
        if not self.marked:
            self.marked = marked
            self.begin(list(marked))
            self.planned |= marked
            self.pytest_runtest_logreport(report)

    def select_shard(self, items: list[pytest.Item]) -> None:
        if self.config.option.repro_shard:
            index, count = self.config.option.repro_shard
            ours = [item for item in items if item.get_closest_marker("repro")]
            ours.sort(key=lambda item: item.name)
            others = [item for item in ours if item not in ours[index - 1 :: count]]
            items[:] = [item for item in items if item not in others]
            self.config.hook.pytest_deselected(items=others)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        chosen = {item.nodeid for item in session.items}
        self.marked = {each: test for each, test in self.marked.items() if each in chosen}
        if not session.testsfailed or self.config.option.continue_on_collection_errors:
            self.begin([item.nodeid for item in session.items])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with watch_controller(self.config):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if self.is_worker and item.nodeid in self.marked and not self._told_the_plan:
            report.repro_marked, self._told_the_plan = self.marked, True
        if RESULT_KEY in item.stash and is_decisive(report):
            result, log = item.stash[RESULT_KEY]
            del item.stash[RESULT_KEY]
            report.repro_result = msgspec.json.encode(result).decode()
            if log is not None:
                report.repro_log = base64.b64encode(zlib.compress(log, 1)).decode()
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.writer or report.nodeid not in self.planned or not is_decisive(report):
            return
        if report is self._latest:
            return
        self._latest = report
        packed = vars(report).pop("repro_log", None)
        with self._handle_write_errors():
            result = self.writer.add(
                self._extract_result(report), packed and zlib.decompress(base64.b64decode(packed))
            )
        self.results[report.nodeid] = result
        if report.failed and hasattr(report, "repro_result"):
            report.longrepr = terminal.format_failure(result, self.writer.folder)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.writer:
            return
        try:
            if not self.problem and self.planned.keys() <= self.results.keys():
                self.writer.finish()
        except OSError as error:
            self.problem = f"cannot store the results: {error}"
        finally:
            self.writer.close()
        # A skip is not a pass, unless the run had other tests to speak for it.
        only_cases = session.testscollected == len(self.planned)
        if session.exitstatus == pytest.ExitCode.OK and (only_cases or self.problem):
            session.exitstatus = int(self.status)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.writer:
            terminalreporter.section("memory")
            results = list(self.results.values())
            colour = terminalreporter.hasmarkup
            unrun = len(self.planned.keys() - self.results.keys())
            terminalreporter.line(
                terminal.format_summary(results, self.writer.folder, unrun, colour)
            )

    def _extract_result(self, report: pytest.TestReport) -> Result:
        if hasattr(report, "repro_result"):
            return msgspec.json.decode(report.repro_result, type=Result)
        # Its worker died, or something other than this plugin ended the test.
        from repro.suite.runner import get_device_name

        case, variant, environment = self.planned[report.nodeid]
        reason = (report.longreprtext.strip().splitlines() or ["it ended without a result"])[-1]
        return Result(
            outcome="unknown",
            reason=reason,
            reason_code="not_run",
            device=get_device_name(self.config.option.repro_device),
            case=case,
            variant=variant,
            environment=environment,
            verdict="skipped" if report.skipped else "error",
            reasons=(reason,),
        )

    @contextmanager
    def _handle_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.problem = f"cannot store the results: {error}"
            pytest.exit(self.problem)


def is_decisive(report: pytest.TestReport) -> bool:
    """Whether this is the one report of a test that holds its verdict."""
    return report.when == "call" or (report.when != "teardown" and not report.passed)

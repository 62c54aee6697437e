"""A manifest as a pytest file, and a trial as a test."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NoReturn

import pytest

from repro.errors import InvalidInputError
from repro.output import sanitize_text
from repro.plugin.session import RESULT_KEY, get_session
from repro.results import Result
from repro.suite import selection
from repro.suite.case import Case, Trial, load_case

JUNIT_FIGURES = (
    "role",
    "device",
    "tensorflow",
    "outcome",
    "cap_bytes",
    "peak_bytes",
    "needed_bytes",
    "required_bytes",
    "reserved_bytes",
    "host_peak_bytes",
    "comparison",
    "attempts",
    "workload_hash",
)


class CaseFile(pytest.File):
    case: Case | None = None
    """Set beforehand by `repro run`, with the chosen trials only."""

    def collect(self) -> Iterator[pytest.Item]:
        session = get_session(self.config)
        try:
            case = self.case or load_case(self.path.parent)
            selection.require_distinct(
                session.folders.setdefault(case.name, case.folder), case.folder
            )
            where = self.config.option.repro_tf, self.config.option.repro_python
            trials = case.trials if self.case else selection.list_trials(case, *where)
        except InvalidInputError as error:
            raise self.CollectError(str(error)) from None
        for trial in trials:
            name = f"{case.name}[{trial.variant}@{trial.environment}]"
            yield TrialItem.from_parent(self, name=name, case=case, trial=trial)


class TrialItem(pytest.Item):
    """Measures in `setup`, so that pytest and JUnit tell an error from a failed expectation."""

    def __init__(self, *, case: Case, trial: Trial, **others: Any) -> None:
        super().__init__(**others)
        self.case, self.trial = case, trial
        self.add_marker("repro")
        self.add_marker(f"repro_{trial.role}")

    def setup(self) -> None:
        if self.config.option.setuponly:
            return
        from repro.suite.runner import Options, run_trial

        option = self.config.option
        options = Options(
            device=option.repro_device,
            resolve=get_session(self.config).resolve,
            stale_builds=get_session(self.config).stale_builds,
            baselines=option.repro_baselines,
            share_cards=getattr(self.config, "workerinput", {}).get("workercount", 1) > 1,
            patience_seconds=option.repro_wait,
        )
        # Building an environment takes minutes, and its progress should be seen.
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            self.stash[RESULT_KEY] = result, _ = run_trial(self.case, self.trial, options)
        self.user_properties[:] = _list_junit_properties(result)
        if result.verdict == "skipped":
            raise pytest.skip.Exception(
                sanitize_text("; ".join(result.reasons)), _use_item_location=True
            )
        if result.verdict == "error":
            self._fail()

    def runtest(self) -> None:
        if self.stash[RESULT_KEY][0].verdict != "passed":
            self._fail()

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name

    def _fail(self) -> NoReturn:
        pytest.fail(sanitize_text("\n".join(self.stash[RESULT_KEY][0].reasons)), pytrace=False)


def _list_junit_properties(result: Result) -> list[tuple[str, object]]:
    budget = result.expectation and result.expectation.budget
    figures = {name: getattr(result, name) for name in JUNIT_FIGURES} | {
        "card": result.setup.card,
        "driver": result.setup.driver,
        "cause": result.diagnosis and result.diagnosis.cause,
        "requested_bytes": result.diagnosis and result.diagnosis.requested_bytes,
        "budget_bytes": budget and budget.bytes,
        "baseline_bytes": result.baseline and result.baseline.peak_bytes,
    }
    return [(name, value) for name, value in figures.items() if value is not None]

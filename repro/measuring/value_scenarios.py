"""Run a script on `sim` with healthy values and, if it reads any, with high and low ones too."""

import os
import re
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from repro import host
from repro.child.records import Reason
from repro.child.scenarios import FEWEST, HEALTHY, HIGH, LOW, UNMOVED, Scenario
from repro.measuring import scenario_aggregation
from repro.measuring.confinement import discards_writes
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.measuring.read_monitor import ReadMonitor
from repro.measuring.run import run_once
from repro.measuring.scenario_aggregation import ScenarioResult
from repro.measuring.temporary_directory import create_temporary_directory

_LIKELY_TO_READ = re.compile(rb"\.(fit|evaluate|predict|\w+_on_batch|generate|numpy)\(")
"""Only a guess, by which the other runs start sooner. No answer depends on it."""
_MIN_FREE_MEMORY_FRACTION = 0.25


def run_value_scenarios(job: Job, log: Path, guess: Measurement | None) -> Measurement:
    """`guess` stands for the healthy run, where that has been made already."""
    with create_temporary_directory() as scratch, ThreadPoolExecutor() as threads:
        runs = _ScenarioRunner(job, scratch)
        try:
            ladders = (HIGH, LOW) if job.contrasts else ()
            sides = [threads.submit(runs.run_contrast, ladder) for ladder in ladders]
            healthy = runs.run_healthy(log, guess)
            if scenario_aggregation.may_be_upper_bound_oom(healthy.found):
                return scenario_aggregation.compare_size_bounds(
                    runs.run_scenario(FEWEST).found, healthy.found
                )
            others = [] if runs.unwanted else [side.result() for side in sides]
            fits = healthy.found.outcome == "fits"
            if fits and not guess and healthy.found.find_estimates("split_clusters"):
                others.append(runs.run_scenario(UNMOVED))
            measurement, shown = scenario_aggregation.aggregate_scenarios(healthy, others)
            if shown is not healthy:
                shutil.copyfile(shown.log, log)
            return measurement
        finally:
            runs.release(unwanted=True)


def may_overlap(job: Job) -> bool:
    """Runs that can reach a real card, real files or services would be in each other's way."""
    return job.device == "sim" and discards_writes(job) and not job.network


class _ScenarioRunner:
    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch
        self._together = may_overlap(job)
        text = job.script.read_bytes() if job.form == "file" else b""
        self._likely = os.getloadavg()[0] < host.count_cores() and bool(
            _LIKELY_TO_READ.search(text)
        )
        self._may_start, self._healthy_ended = threading.Event(), threading.Event()
        self._turn = threading.Lock()
        self._finished_after: list[int] = []
        self.unwanted = False

    def run_healthy(self, log: Path, known: Measurement | None) -> ScenarioResult:
        measurement = known or run_once(
            self._job, log, HEALTHY, ReadMonitor(self._get_healthy_cancellation)
        )
        attempt = self._record_result(ScenarioResult(HEALTHY, measurement, log))
        self.release(unwanted=not measurement.values_read or measurement.outcome != "fits")
        return attempt

    def release(self, *, unwanted: bool) -> None:
        self.unwanted = unwanted
        self._may_start.set()
        self._healthy_ended.set()

    def run_contrast(self, ladder: Sequence[Scenario]) -> ScenarioResult | None:
        """With the most extreme values that the script can stand."""
        self._may_start.wait()
        attempt = None
        for scenario in ladder:
            if self.unwanted or (attempt and not attempt.found.failure):
                break
            attempt = (
                self.run_scenario(scenario, ReadMonitor(self._get_cancellation_reason))
                if self._together
                else None
            )
            if not attempt or scenario_aggregation.may_be_contention(attempt.found):
                self._healthy_ended.wait()
                with self._turn:
                    if not self.unwanted:
                        attempt = self.run_scenario(
                            scenario, ReadMonitor(self._get_cancellation_reason)
                        )
        return attempt

    def run_scenario(self, scenario: Scenario, watch: ReadMonitor | None = None) -> ScenarioResult:
        log = self._scratch / scenario.name
        job = replace(self._job, inputs_record=None)
        measurement = run_once(
            job, log, scenario, watch or ReadMonitor(self._check_memory_pressure)
        )
        return self._record_result(ScenarioResult(scenario, measurement, log))

    def _record_result(self, attempt: ScenarioResult) -> ScenarioResult:
        if attempt.found.outcome == "fits":
            self._finished_after.append(attempt.found.values_read)
        return attempt

    def _get_healthy_cancellation(self, watch: ReadMonitor) -> Reason | None:
        if self._together and (self._likely or watch.reads):
            self._may_start.set()
        return self._check_memory_pressure(watch) or scenario_aggregation.detect_unbounded_loop(
            watch, self._finished_after
        )

    def _check_memory_pressure(self, _: ReadMonitor) -> Reason | None:
        asked = self._job.gives_way
        must = asked and (
            asked.is_set() or _read_free_memory_fraction() < _MIN_FREE_MEMORY_FRACTION
        )
        return Reason("host_memory_pressure") if must else None

    def _get_cancellation_reason(self, watch: ReadMonitor) -> Reason | None:
        if self.unwanted:
            return Reason("cancelled")
        # The healthy run comes first.
        if _read_free_memory_fraction() < (
            0.03 if self._healthy_ended.is_set() else _MIN_FREE_MEMORY_FRACTION
        ):
            return Reason("host_memory_pressure")
        return scenario_aggregation.detect_unbounded_loop(watch, self._finished_after)


def _read_free_memory_fraction() -> float:
    """Of the host's memory, or the container's."""
    total, free = host.read_memory()
    return free / total

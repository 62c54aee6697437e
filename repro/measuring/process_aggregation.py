"""From what each process of a program showed to one measurement. Pure functions."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from repro.child.records import Reason
from repro.measuring.evidence import ProbeReport
from repro.measuring.measurement import Measurement

_OUTCOME_SEVERITY = ("fits", "crashed", "timeout", "cap_exceeded", "unknown", "oom")


class ProcessMeasurement(NamedTuple):
    report: ProbeReport
    found: Measurement

    @property
    def works(self) -> bool:
        """It used the device, or may have. A launcher or a loader of data does not."""
        report = self.report
        if self.found.device == "cpu":
            return bool(report.peak_bytes)
        cut_short = report.started is not None and not report.complete
        return bool(report.used_gpu or report.unknown or cut_short or self.found.outcome == "oom")


def aggregate_processes(
    main: ProcessMeasurement, children: Sequence[ProcessMeasurement]
) -> Measurement:
    workers = [process for process in children if process.works]
    if not workers:
        failed = [process.found for process in children if process.report.traceback]
        exited = main.found.outcome == "crashed" and not main.report.traceback
        return failed[-1] if failed and exited else main.found  # The launcher only passed it on.
    if main.works:
        workers.append(main)
    judged = [process.found for process in workers]
    if main.report.error or not main.report.complete:
        judged.append(main.found)
    worst = max(
        judged,
        key=lambda measurement: (
            _OUTCOME_SEVERITY.index(measurement.outcome),
            measurement.needed_bytes or 0,
        ),
    )
    if _has_overlap([process.report for process in workers]) and worst.device != "cpu":
        return replace(worst.without_answer(Reason("concurrent_processes")), diagnosis=None)
    return worst


def _has_overlap(reports: Sequence[ProbeReport]) -> bool:
    """One that was killed has no known end, and is not held against those after it."""
    spans = sorted(
        (report.started, report.ended or -math.inf) for report in reports if report.started
    )
    return any(start < end for (_, end), (start, _) in itertools.pairwise(spans))

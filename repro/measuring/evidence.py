"""Everything that was observed of one run. `classifier.py` turns it into a measurement."""

from typing import NamedTuple

from msgspec import Struct

from repro.child.records import Estimate, Reason
from repro.logs import Diagnosis
from repro.measuring.meter import Reading
from repro.measuring.process import ProcessResult
from repro.traces.records import Summary


class ProbeReport(Struct, frozen=True):
    """What the probe wrote. It lacks whatever the child did not live to learn."""

    complete: bool = False
    pid: int | None = None
    started: float | None = None
    """When it set the GPU up, on the system's monotonic clock."""
    ended: float | None = None
    error: str | None = None
    error_type: str | None = None
    traceback: str | None = None
    exited: bool = False
    """The script chose to exit with an error."""
    estimates: tuple[Estimate, ...] = ()
    unknown: Reason | None = None
    suspect: Reason | None = None
    """Why the simulator or the confinement, and not the script, may be to blame for `error`."""
    redirected: bool = False
    """The script sent its standard error elsewhere, and TensorFlow's log with it."""
    skip_reason: str | None = None
    ran_keras_loop: bool = False
    used_gpu: bool = False
    limits_mib: tuple[float, ...] = ()
    pool_bytes: int | None = None
    peak_bytes: int | None = None
    host_peak_bytes: int | None = None


class ProcessEvidence(NamedTuple):
    report: ProbeReport
    trace: Summary | None = None


class RunEvidence(Struct, frozen=True, kw_only=True):
    process_result: ProcessResult
    main: ProcessEvidence
    children: tuple[ProcessEvidence, ...] = ()
    log_diagnosis: Diagnosis = Diagnosis(cause="none")
    reading: Reading = Reading()
    is_traced: bool = False
    region_bytes: int = 0
    """The most that a pool had taken from the driver, or 0 if no trace shows it."""
    unmodelled_calls: tuple[str, ...] = ()
    estimates: tuple[Estimate, ...] = ()
    """Those that the stand-in and the simulator wrote."""
    has_network_error: bool = False
    """The network was closed, and the output shows an error of the kind that this causes."""
    cancellation: Reason | None = None

    @property
    def probed_pids(self) -> set[int | None]:
        reports = (process.report for process in (self.main, *self.children))
        return {report.pid for report in reports if report.started}

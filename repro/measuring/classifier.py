"""From a run's evidence to its measurement. Pure functions. Nothing doubtful is `fits`."""

import signal
from collections.abc import Iterator

from msgspec.structs import replace

from repro.child.records import Estimate, Reason
from repro.logs import Diagnosis
from repro.measuring.evidence import ProbeReport, ProcessEvidence, RunEvidence
from repro.measuring.job import Job
from repro.measuring.measurement import MAX_SAFE_POOL_FRACTION, Measurement, Outcome
from repro.measuring.messages import UNTRACED
from repro.measuring.process import MAX_OUTPUT_BYTES
from repro.measuring.process_aggregation import ProcessMeasurement, aggregate_processes
from repro.measuring.reconciliation import filter_diagnosis, reconcile_diagnosis
from repro.sizes import MIB, format_size
from repro.traces.records import Summary

Classification = tuple[Outcome, Reason | None]


def classify_run(job: Job, evidence: RunEvidence) -> Measurement:
    main, *children = (
        ProcessMeasurement(process.report, _classify_process(job, evidence, process))
        for process in (evidence.main, *evidence.children)
    )
    measurement = aggregate_processes(main, children)
    if evidence.cancellation:
        measurement = measurement.without_answer(evidence.cancellation)
    elif evidence.has_network_error and measurement.outcome == "timeout":
        reason = Reason("closed_network_timeout", measurement.reason or "")
        measurement = measurement.with_outcome("timeout", reason)
    elif evidence.has_network_error and measurement.outcome == "crashed":
        reason = Reason("closed_network", measurement.reason or "")
        measurement = measurement.with_outcome("unknown", reason)
    estimates = *evidence.estimates, *measurement.estimate_records, *_list_estimates(job, evidence)
    return replace(
        measurement.with_estimates(estimates),
        reserved_bytes=evidence.reading.reserved_bytes,
        context_bytes=evidence.reading.context_bytes,
        outside_pool_bytes=_compute_outside_pool_bytes(measurement, evidence),
        seconds=round(evidence.process_result.seconds, 2),
    )


def apply_margin(measurement: Measurement, *, fills_pool: bool = False) -> Measurement:
    """Make a simulated `fits` near the limit `close`, unless the job `fills_pool` on purpose."""
    need, pool = measurement.need_or_peak_bytes, measurement.pool_bytes or 0
    if (measurement.device, measurement.outcome) != (
        "sim",
        "fits",
    ) or need <= MAX_SAFE_POOL_FRACTION * pool:
        return measurement
    measurement = replace(measurement, close_call=True)
    reason = Reason("near_limit", f"{need / pool:.1%}", f"{MAX_SAFE_POOL_FRACTION:.0%}")
    return measurement if fills_pool else measurement.with_outcome("close", reason)


def _classify_process(job: Job, evidence: RunEvidence, process: ProcessEvidence) -> Measurement:
    report, trace = process
    # The processes share one log, which says nothing about one that never used the GPU.
    is_idle = evidence.children and evidence.is_traced and not (report.started or report.used_gpu)
    logged = Diagnosis(cause="none") if is_idle else evidence.log_diagnosis
    diagnosis = filter_diagnosis(logged, report, capped=bool(job.cap_bytes))
    if trace:
        diagnosis = reconcile_diagnosis(
            diagnosis, trace, report, report.pool_bytes or job.cap_bytes
        )
        if diagnosis.cause == "fragmentation" and not trace.sizes_vary:
            diagnosis = replace(diagnosis, hints=(*diagnosis.hints, "fixed_sizes"))
    outcome, reason = _choose_outcome(job, evidence, process, diagnosis)
    peak = report.peak_bytes if report.used_gpu or job.device == "cpu" else None
    if not report.complete and (trace or outcome == "oom"):  # It crashed, or was stopped.
        peak = trace.timeline.peak_bytes if trace else diagnosis.peak_bytes
    has_failed = outcome == "crashed" or (reason and reason == report.suspect)
    measurement = Measurement(
        outcome=outcome,
        error_type=report.error_type,
        traceback=report.traceback,
        failure=("exit" if report.exited else "error") if has_failed else None,
        skip_reason=report.skip_reason if has_failed else None,
        ran_keras_loop=report.ran_keras_loop,
        device=job.device,
        cap_bytes=job.cap_bytes,
        pool_bytes=report.pool_bytes,
        peak_bytes=peak,
        host_peak_bytes=report.host_peak_bytes,
        estimate_records=report.estimates,
        diagnosis=None if diagnosis.cause == "none" else diagnosis,
    )
    return _add_trace_figures(measurement.with_outcome(outcome, reason), trace)


def _choose_outcome(
    job: Job, evidence: RunEvidence, process: ProcessEvidence, diagnosis: Diagnosis
) -> Classification:
    (report, trace), result = process, evidence.process_result
    if evidence.unmodelled_calls:
        return "unknown", Reason("unmodelled_call", ", ".join(evidence.unmodelled_calls))
    if report.unknown:
        return "unknown", report.unknown
    if evidence.reading.has_unprobed_process(evidence.probed_pids):
        return "unknown", Reason("unprobed_process")
    if diagnosis.cause == "starved":
        wsl = "this is WSL2, which refuses so much at once, or " * ("wsl" in diagnosis.hints)
        return "unknown", Reason("card_starved", wsl)
    if result.flooded:
        return "unknown", Reason("output_limit", format_size(MAX_OUTPUT_BYTES))
    # Once a kernel has failed, TensorFlow may wait 10 s at each of hundreds more before it raises.
    if result.timed_out and not (diagnosis.fatal and (trace or diagnosis.location)):
        return "timeout", Reason("timeout", f"{job.timeout_seconds:g}")
    if not diagnosis.fatal:
        if report.suspect:
            return "unknown", report.suspect
        if report.error:
            return "crashed", Reason("script_error", report.error)
        if not report.complete:
            return "crashed", _explain_exit_status(result.status)
    if job.device != "cpu":
        if report.complete and (problem := _validate_gpu_report(job, report, diagnosis)):
            return problem
        if not (trace or diagnosis.fatal) and (result.cut or report.redirected):
            cause = "the script redirected its log" if report.redirected else "its log was too long"
            return "unknown", Reason("log_incomplete", cause)
    return ("oom" if diagnosis.fatal else "fits"), None


def _validate_gpu_report(
    job: Job, report: ProbeReport, diagnosis: Diagnosis
) -> Classification | None:
    # A first request that is refused leaves the peak at zero.
    if not report.used_gpu and not diagnosis.fatal:
        return "unknown", Reason("gpu_unused")
    if len(report.limits_mib) > 1:
        return "unknown", Reason("logical_devices")
    peak, pool, cap = map(format_size, (report.peak_bytes, report.pool_bytes, job.cap_bytes))
    if job.cap_bytes and [report.pool_bytes] != [int(limit) * MIB for limit in report.limits_mib]:
        return "unknown", Reason("cap_not_applied", pool, cap)
    if report.peak_bytes is None or report.pool_bytes is None:
        return "unknown", Reason("no_statistics")
    is_limited = job.cap_bytes or report.limits_mib
    if is_limited and report.peak_bytes > report.pool_bytes and not diagnosis.fatal:
        return "cap_exceeded", Reason("cap_exceeded", peak, pool)
    return None


def _explain_exit_status(status: int) -> Reason:
    if status >= 0:
        return Reason("no_report", str(status))
    return Reason("killed" if -status == signal.SIGKILL else "signal", signal.Signals(-status).name)


def _add_trace_figures(measurement: Measurement, trace: Summary | None) -> Measurement:
    if trace and measurement.outcome in ("unknown", "timeout") and trace.needed_bytes:
        measurement = replace(
            measurement, least_needed_bytes=trace.needed_bytes, growing=trace.growing
        )
    if measurement.device == "cpu" or measurement.outcome in ("unknown", "crashed"):
        return measurement
    if not trace:
        return replace(measurement, not_traced=(f"anything, since {UNTRACED}",))
    has_finished = measurement.outcome in ("fits", "cap_exceeded")
    return replace(
        measurement,
        needed_bytes=trace.needed_bytes if has_finished else None,
        required_bytes=trace.required_bytes if has_finished else None,
        workspaces=trace.workspaces,
        holders=trace.holders,
        phase=trace.phase,
        leak_bytes_per_step=trace.leak.bytes_per_step if trace.leak else None,
        leak=trace.leak,
        not_traced=trace.gaps,
        timeline=trace.timeline,
    )


def _list_estimates(job: Job, evidence: RunEvidence) -> Iterator[Estimate]:
    if job.device == "sim" and not job.cap_bytes:
        yield Estimate("context_size")
    if evidence.reading.whole_card:
        yield Estimate("whole_card")
        if set(evidence.reading.driver_processes) - evidence.probed_pids:
            yield Estimate("unchecked_children")


def _compute_outside_pool_bytes(measurement: Measurement, evidence: RunEvidence) -> int | None:
    # With memory growth the pool is smaller than its limit, and only the trace has its size.
    reading, pool_bytes = evidence.reading, evidence.region_bytes or measurement.pool_bytes
    # A full pool may overrun its limit, and the whole card's use includes other programs.
    if measurement.outcome != "fits" or reading.whole_card:
        return None
    if not (reading.reserved_bytes and reading.context_bytes and pool_bytes):
        return None
    return max(0, reading.reserved_bytes - reading.context_bytes - pool_bytes)

"""Hold the log against the trace. The trace says whether memory ran out, and the log adds to it."""

from msgspec.structs import replace

from repro.logs import Diagnosis
from repro.logs.figures import Figure
from repro.logs.pool import Pool, classify_bfc_failure
from repro.measuring.evidence import ProbeReport
from repro.traces.records import Refusal, Summary

_NOT_LOGGED = "The log lacks this failure, so these figures are from the trace of the allocator."


def filter_diagnosis(logged: Diagnosis, report: ProbeReport, capped: bool) -> Diagnosis:
    """Drop the guesses of the log's reader that the run itself disproves."""
    only_words = (
        (logged.cause == "unknown" and not logged.refusals)
        or (logged.cause == "host" and not (logged.requested_bytes or logged.allocator))
        or logged.cause == "on_chip"
        or logged.platform == "tpu"
    )
    # Some releases ask for a second pool when the first is full. No card is to blame for that.
    overreached = logged.cause == "starved" and not logged.fatal
    overreached &= 0 < (report.pool_bytes or 0) < (logged.requested_bytes or 0)
    if (only_words or overreached) and report.complete and not report.error:
        return Diagnosis(cause="none")
    hints = tuple(hint for hint in logged.hints if not (capped and hint.startswith("tiny")))
    return replace(logged, hints=hints)


def reconcile_diagnosis(
    logged: Diagnosis, trace: Summary, report: ProbeReport, limit: int | None
) -> Diagnosis:
    refusal, ended_well = trace.refusal, report.complete and not report.error
    exhausted = report.error_type == "ResourceExhaustedError"
    if refusal and (exhausted or logged.fatal or not refusal.optional):
        if logged.fatal and logged.cause != "unknown":
            return logged
        if refusal.may_be_a_trial and logged.cause == "workspace" and ended_well:
            return logged
        if not refusal.optional or not ended_well or logged.location:
            return _diagnose_from_trace(refusal, trace, limit)
    if size := trace.host_refused_bytes:
        own = Diagnosis(cause="host", fatal=True, requested_bytes=size, notes=(_NOT_LOGGED,))
        return logged if logged.fatal else own
    # The host and the driver are outside the pool, and XLA can give up before it asks.
    if logged.cause == "starved" or (not ended_well and (exhausted or logged.cause == "host")):
        return logged
    if not refusal:
        return Diagnosis(cause="none") if logged.fatal else logged
    own = Diagnosis(cause="workspace", requested_bytes=refusal.requested_bytes, limit_bytes=limit)
    return logged if logged.cause == "workspace" else own


def _diagnose_from_trace(refusal: Refusal, trace: Summary, limit: int | None) -> Diagnosis:
    size = Figure(limit) if limit else None
    pool = Pool(limit=size, held=size, in_use=Figure(refusal.in_use_bytes))
    return Diagnosis(
        cause=classify_bfc_failure(Figure(refusal.requested_bytes), pool, driver_refused=False),
        fatal=True,
        requested_bytes=refusal.requested_bytes,
        shape=refusal.shape,
        dtype=refusal.dtype,
        op=refusal.op,
        limit_bytes=limit,
        in_use_bytes=refusal.in_use_bytes,
        peak_bytes=trace.timeline.peak_bytes,
        refusals=len(trace.timeline.refusals) or 1,
        notes=(_NOT_LOGGED,),
    )

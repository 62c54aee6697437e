"""From a log's evidence to its diagnosis: choose the failure that matters, and say why."""

from msgspec.structs import replace

from repro.logs.diagnosis import Cause, Diagnosis, Hint
from repro.logs.dump import Dump
from repro.logs.evidence import Evidence
from repro.logs.figures import Figure
from repro.logs.messages import PLATFORM_SIGNS
from repro.logs.pool import (
    Pool,
    classify_async_failure,
    classify_bfc_failure,
    classify_budget_failure,
    read_pool,
)
from repro.logs.records import WSL_NOTE, WSL_REFUSED_BYTES, Failure, Overrun, Refusal, is_host
from repro.sizes import GIB, MIB, format_size

_TOO_LITTLE_FOR_A_LIBRARY, _PLENTY_FOR_A_LIBRARY = 256 * MIB, GIB
_TINY_POOL, _TINY_REQUEST = 512 * MIB, 64 * MIB
_DRIVER_STEP = 0.9  # the pool asks the driver for this much less each time, down to the request

REQUEST = 'the line "Allocator (...) ran out of memory trying to allocate ..."'
TOTALS = 'the lines "Limit:" and "InUse:" that end the allocator\'s dump'


def classify_log(log: Evidence) -> Diagnosis:
    diagnosis = _diagnose_main_failure(log)
    cards = {card for card, _ in log.cards}
    diagnosis = replace(
        diagnosis,
        platform=next((name for name in PLATFORM_SIGNS if name in log.signs), None),
        card_bytes=diagnosis.card_bytes or (cards.pop() if len(cards) == 1 else None),
    )
    if diagnosis.cause == "none":
        return diagnosis
    raised = log.unfamiliar or any(failure.raised for failure in log.failures.values())
    if log.error and not (raised or _has_library_failed(log) or "library_start" in diagnosis.hints):
        diagnosis = _add_note(diagnosis, f"The run later met {log.error}, which names no memory.")
    elif log.failures and log.went_on and not log.error:
        diagnosis = _add_note(diagnosis, "Progress follows, so the program may have caught it.")
    only_large = log.driver_virtual and (log.driver_last or 0) >= WSL_REFUSED_BYTES
    if only_large and diagnosis.cause == "starved":
        diagnosis = replace(_add_note(diagnosis, WSL_NOTE), hints=(*diagnosis.hints, "wsl"))
    guessed = diagnosis.cause == "unknown" and not log.failures
    return replace(
        diagnosis,
        refusals=log.refusal_count
        or log.driver_count
        or len(_list_sized_failures(log))
        or int(not guessed),
        refused_bytes=tuple(log.refused),
        driver_refused_bytes=log.host_size if diagnosis.cause == "host" else log.driver_first,
        hints=diagnosis.hints + _list_size_hints(diagnosis),
    )


def _diagnose_main_failure(log: Evidence) -> Diagnosis:
    """Explain the failure that stopped the program. If none did, the refusals that it survived."""
    required = [r for r in log.refusals.values() if not r.optional]
    if log.failures:
        last = max(reversed(log.failures.values()), key=lambda failure: failure.raised)
        if last.kind != "pool" and not last.sizes:  # a summary of one that gave its figures
            last = next(
                (f for f in reversed(_list_sized_failures(log)) if f.kind == last.kind), last
            )
        return _diagnose_failure(log, last, last.refusal or log.refusal_of(last))
    if _has_library_failed(log):
        return _diagnose_starvation(log, fatal=True)
    if required and not _has_survived_refusals(log):
        unreported = Failure(sizes=(required[-1].size,), maybe_jax=not required[-1].op)
        diagnosis = _diagnose_failure(log, unreported, log.refusal_of(unreported))
        note = "The log lacks the operation's own error; such a refusal usually ends in one."
        return diagnosis if log.unfamiliar or log.error else _add_note(diagnosis, note)
    if log.unfamiliar or (not required and (log.last_dump or log.reading.chunks().stretches)):
        return _diagnose_failure(log, Failure(maybe_jax=True), None)
    if log.killed and not log.aborted and (log.warned_of_host or log.host_size):
        note = "The process was killed after large host requests; `dmesg` will say if for memory."
        quotes = _deduplicate_quotes(log.warned_of_host, log.host_line, log.killed)
        return _infer_framework(
            log, Diagnosis(cause="host", fatal=True, notes=(note,), quotes=quotes)
        )
    if log.error and _may_library_lack_memory(log):
        return _diagnose_library_start(log, "unknown")
    if log.refusals or log.fell_back:
        return _diagnose_workspace(log)
    if log.host_size:
        note = "The driver refused pinned host memory, not the card's."
        diagnosis = Diagnosis(cause="host", requested_bytes=log.host_size, notes=(note,))
        return _infer_framework(log, replace(diagnosis, quotes=_deduplicate_quotes(log.host_line)))
    if log.driver_count or log.library_refused:
        return _diagnose_starvation(log, fatal=False)
    return (
        _diagnose_library_start(log, "none")
        if _may_library_lack_memory(log)
        else _diagnose_no_failure(log)
    )


def _list_sized_failures(log: Evidence) -> list[Failure]:
    return [failure for failure in log.failures.values() if failure.sizes]


def _has_library_failed(log: Evidence) -> bool:
    free = log.card_free_now
    short = log.driver_count or (free is not None and free < _TOO_LITTLE_FOR_A_LIBRARY)
    return log.library_failed or bool(
        "gpu_call" in log.unfamiliar.errors
        or (log.library_refused and (log.error or log.aborted or log.unfamiliar))
        or (log.library_stalled and short and not log.mismatched)
    )


def _may_library_lack_memory(log: Evidence) -> bool:
    unconstrained = (log.card_free_now or 0) >= _PLENTY_FOR_A_LIBRARY
    return bool(log.library_stalled and not (unconstrained or log.mismatched))


def _has_survived_refusals(log: Evidence) -> bool:
    """NVIDIA's builds, and XLA's autotuner, dump the pool for optional requests too."""
    if log.unfamiliar:
        return False
    dump = log.last_dump
    unconstrained = dump and dump.limit and dump.in_use and 2 * dump.in_use.size < dump.limit.size
    return log.went_on or bool(log.fell_back or (log.outlived_a_dump and unconstrained))


def _diagnose_failure(log: Evidence, failure: Failure, refusal: Refusal | None) -> Diagnosis:
    allocator = failure.allocator or (refusal.allocator if refusal else None)
    jax = failure.maybe_jax and "jax" in log.signs
    request = _find_request_size(failure, refusal)
    host = failure.kind == "host" or is_host(allocator) or is_host(failure.device)
    pool, dump, created_with = Pool(limit=failure.limit), Dump(), None
    if failure.kind == "pool":
        created_with = None if host else log.limit_of(allocator or failure.device, jax)
        dump = _find_dump(log, failure, refusal)
        pool = read_pool(dump, created_with)
    overrun = log.overrun if failure.kind == "pool" and not (host or failure.shape) else None
    cause = "host" if host else _classify_cause(log, failure, refusal, request, pool)
    if cause == "unknown" and request and overrun:
        cause = classify_budget_failure(request, overrun)
    program = log.program_bytes
    if failure.kind == "program":
        request, program = None, request and request.size

    trial = refusal and refusal.optional and not failure.shape  # XLA's only optional requests
    autotuning = not host and bool(failure.in_autotuning or log.autotuner_failed or trial)
    beside = log.tensorflow_pool if jax and not host else None
    hints: dict[Hint, object] = {"autotuning": autotuning, "beside_tensorflow": beside}
    return replace(
        _create_diagnosis(cause, request, pool),
        fatal=True,
        allocator=allocator,
        shape=failure.shape,
        dtype=failure.dtype,
        op=(refusal and refusal.op) or failure.op,
        location=failure.location,
        missing=_list_missing_lines(failure, request, pool) if cause == "unknown" else (),
        card_bytes=refusal and refusal.card_total,
        card_free_bytes=failure.free.size if failure.free else refusal and refusal.card_free,
        program_bytes=program,
        buffers=tuple((buffer.shape, buffer.size_bytes) for buffer in log.largest_buffers),
        buffer_details=tuple(log.largest_buffers),
        budget_bytes=overrun.budget.size if overrun else None,
        framework="pytorch" if failure.kind == "pytorch" else "jax" if jax else None,
        hints=tuple(hint for hint, applies in hints.items() if applies),
        notes=() if host else _describe_other_refusals(log, refusal) + _describe_overrun(overrun),
        quotes=_deduplicate_quotes(
            beside,
            log.created.get(created_with) if created_with and not dump.limit else None,
            overrun and overrun.quote,
            log.host_line if host else log.driver_line if cause == "starved" else None,
            refusal.quote if refusal else None,
            *dump.quotes.values(),
            log.autotuner_failed if autotuning else None,
            *([failure.quote] if failure.quote else log.unfamiliar.errors.values()),
        ),
    )


def _classify_cause(
    log: Evidence, failure: Failure, refusal: Refusal | None, request: Figure | None, pool: Pool
) -> Cause:
    """Of a failure on the device."""
    if failure.kind == "on_chip":
        return "on_chip"
    if failure.kind == "program":
        return "capacity"
    if failure.kind == "allocation":
        return "oversized"
    if request and failure.free:
        return "capacity" if request.size > failure.free.size else "fragmentation"
    if request and refusal and refusal.card_total and refusal.card_free is not None:
        return classify_async_failure(request, pool, refusal.card_free, refusal.card_total)
    driver = refusal.driver_refused if refusal else log.driver_last
    cause = classify_bfc_failure(request, pool, driver is not None)
    if cause == "unknown" and pool.limit and (log.program_bytes or 0) > pool.limit.most:
        return "capacity"
    if cause == "unknown" and request and driver and driver * _DRIVER_STEP <= request.most:
        return "starved"
    if cause == "starved" and log.host_size and not driver:  # a pool in unified memory
        return "host"
    return cause


def _list_missing_lines(failure: Failure, request: Figure | None, pool: Pool) -> tuple[str, ...]:
    if failure.kind == "pytorch":
        return ("a failure of TensorFlow's, XLA's or JAX's: this one is PyTorch's",)
    return (REQUEST,) * (not request) + (TOTALS,) * (not (pool.limit and pool.in_use))


def _find_request_size(failure: Failure, refusal: Refusal | None) -> Figure | None:
    """The tensor's own size if the log has it, else the finest figure for the request."""
    own = failure.sizes[0] if len(failure.sizes) == 1 else None
    if refusal:
        own = failure.find_size(refusal) or refusal.size
        return min(own, refusal.size, key=lambda size: size.slack)
    return own


def _find_dump(log: Evidence, failure: Failure, refusal: Refusal | None) -> Dump:
    if refusal:
        return refusal.dump
    owned = [other.dump for other in log.refusals.values()]
    headless = [dump for dump in (log.last_dump, log.reading) if dump and dump not in owned]
    return failure.dump_before or next(iter(headless), Dump())


def _create_diagnosis(cause: Cause, request: Figure | None, pool: Pool) -> Diagnosis:
    figures = {
        "requested_bytes": request,
        "limit_bytes": pool.limit,
        "in_use_bytes": pool.in_use,
        "peak_bytes": pool.peak,
        "pool_bytes": pool.held,
        "largest_free_bytes": pool.largest_free,
    }
    known = {name: figure for name, figure in figures.items() if figure}
    rounded = tuple(name for name, figure in known.items() if figure.slack)
    diagnosis = Diagnosis(cause=cause, chunks=dict(pool.chunks), pool=pool.picture, rounded=rounded)
    return replace(diagnosis, **{name: figure.size for name, figure in known.items()})


def _diagnose_workspace(log: Evidence) -> Diagnosis:
    """The largest refusal stands for them all."""
    largest = max(log.refusals.values(), key=lambda refusal: refusal.size, default=None)
    if not largest:
        return _infer_framework(
            log, Diagnosis(cause="workspace", quotes=_deduplicate_quotes(log.fell_back))
        )
    pool = read_pool(largest.dump, log.limit_of(largest.allocator, "jax" in log.signs))
    notes = ("The allocator dumped its pool as if for a failure, but work went on.",)
    return replace(
        _infer_framework(
            log,
            _create_diagnosis(
                "host" if is_host(largest.allocator) else "workspace", largest.size, pool
            ),
        ),
        allocator=largest.allocator,
        notes=() if largest.optional else notes,
        quotes=_deduplicate_quotes(largest.quote, log.fell_back),
    )


def _diagnose_starvation(log: Evidence, *, fatal: bool) -> Diagnosis:
    library = log.library_refused or log.unfamiliar.errors.get("gpu_call") or log.library_stalled
    request = Figure(log.driver_first) if log.driver_first and not library else None
    pool = Pool(limit=log.limit_of(None, "jax" in log.signs))
    return replace(
        _infer_framework(log, _create_diagnosis("starved", request, pool)),
        fatal=fatal,
        card_free_bytes=log.card_free_now,
        hints=("outside_pool",) if library else (),
        quotes=_deduplicate_quotes(log.driver_line, library, log.card_line),
    )


def _diagnose_library_start(log: Evidence, cause: Cause) -> Diagnosis:
    """A library could not start. It is no failure yet if the run shows no error."""
    note = (
        "Memory is a likely cause: the pool takes nearly all of the card, and a library needs "
        "room outside it. The other usual cause is mismatched versions of the GPU libraries."
    )
    diagnosis = Diagnosis(
        cause=cause,
        fatal=cause == "unknown",
        card_free_bytes=log.card_free_now,
        missing=("how much of the card was free when the library failed",) * (cause == "unknown"),
        hints=("library_start",),
        notes=(note,),
        quotes=_deduplicate_quotes(log.library_stalled, log.card_line),
    )
    return _infer_framework(log, diagnosis)


def _diagnose_no_failure(log: Evidence) -> Diagnosis:
    """No failure, with a word on each line that looks like one."""
    stalled, free = log.library_stalled, log.card_free_now
    remarks = [
        (log.killed, "The process was killed; `dmesg` will say if for want of host memory."),
        (log.warned_of_host, "A warning about a large host request refuses nothing."),
        (log.other_shortage, "What ran out is not memory."),
        (stalled and log.mismatched, "A GPU library is missing or mismatched, so it cannot start."),
        *((log.overrun and log.overrun.quote, note) for note in _describe_overrun(log.overrun)),
    ]
    if stalled and free is not None and free >= _PLENTY_FOR_A_LIBRARY:
        note = (
            f"Memory is not the cause: {format_size(free)} of the card's "
            f"{format_size(log.cards[-1][0])} were free. Look for mismatched GPU libraries."
        )
        remarks.append((log.card_line, note))
    return Diagnosis(
        cause="none",
        card_free_bytes=free,
        notes=tuple(note for line, note in remarks if line),
        quotes=_deduplicate_quotes(stalled, *(line for line, _ in remarks)),
    )


def _list_size_hints(diagnosis: Diagnosis) -> tuple[Hint, ...]:
    """Sizes so small that something else probably holds the card."""
    if diagnosis.platform in ("tpu", "metal") or diagnosis.cause in ("host", "on_chip"):
        return ()
    if diagnosis.limit_bytes and diagnosis.limit_bytes < _TINY_POOL:
        return ("tiny_pool",)
    wanted = diagnosis.program_bytes or diagnosis.requested_bytes
    return (
        ("tiny_request",)
        if diagnosis.cause == "unknown" and 0 < (wanted or 0) < _TINY_REQUEST
        else ()
    )


def _describe_other_refusals(log: Evidence, refusal: Refusal | None) -> tuple[str, ...]:
    notes = []
    if any(other.optional and other is not refusal for other in log.refusals.values()):
        notes.append('The warnings that say "this is not a failure" are not the failure.')
    if len({failure.sizes for failure in _list_sized_failures(log)}) > 1:
        notes.append("Other requests failed too; this is the last that reached the program.")
    if log.host_size:
        notes.append(f"The driver also refused {format_size(log.host_size)} of host memory.")
    if len(log.cards) == 1 and (free := log.cards[0][1]) and free < 0.75 * log.cards[0][0]:
        notes.append(f"Only {format_size(free)} of the card was free when TensorFlow started.")
    return tuple(notes)


def _describe_overrun(overrun: Overrun | None) -> tuple[str, ...]:
    if not overrun:
        return ()
    size, budget = format_size(overrun.size.size), format_size(overrun.budget.size)
    if overrun.of_arguments:
        return (f"The program's arguments and results take {size}, and XLA planned for {budget}.",)
    return (
        f"XLA had {budget} for the program beside its arguments and results. Even by recomputing "
        f"values (rematerialization), it could only get down to {size}.",
    )


def _infer_framework(log: Evidence, diagnosis: Diagnosis) -> Diagnosis:
    """With no failed operation to tell by, a log that shows JAX is taken for JAX's."""
    return replace(diagnosis, framework="jax" if "jax" in log.signs else None)


def _deduplicate_quotes(*lines: str | None) -> tuple[str, ...]:
    """Each once. Two messages on one line may give a part of it, and the whole."""
    given = list(dict.fromkeys(filter(None, lines)))
    return tuple(line for line in given if sum(line in other for other in given) == 1)


def _add_note(diagnosis: Diagnosis, note: str) -> Diagnosis:
    return replace(diagnosis, notes=(*diagnosis.notes, note))

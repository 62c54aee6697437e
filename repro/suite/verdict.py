"""A measurement held against its expectation and its baseline. Pure functions."""

from collections.abc import Iterator
from typing import NamedTuple

from repro.logs import Diagnosis
from repro.measuring.measurement import Measurement
from repro.results.comparing import Guarded, compare_sizes, compare_with_baseline
from repro.results.expectation import Bound, Budget, Expectation, HolderExpectation, format_shape
from repro.results.records import Baseline, Comparison, Verdict
from repro.sizes import format_size
from repro.traces.records import Holder

NO_GPU_VERDICT = "device cpu says nothing about GPU memory; use --device sim or gpu"


class Judgement(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    comparison: Comparison | None = None


class _ExpectationFailure(NamedTuple):
    reason: str
    known: bool = True
    """False if the run could not tell the figure: no evidence for or against."""


def judge_measurement(
    measurement: Measurement, expectation: Expectation, baseline: Baseline | None = None
) -> Judgement:
    if measurement.device == "cpu":
        return Judgement("skipped", (NO_GPU_VERDICT,))
    if measurement.skip_reason:
        return Judgement("skipped", (measurement.skip_reason,))
    if problem := _explain_no_answer(measurement, expectation):
        return Judgement("error", (problem,))
    misses = list(_check_expectations(measurement, expectation))
    if misses and not any(miss.known for miss in misses):
        return Judgement("error", tuple(miss.reason for miss in misses))
    reasons = [miss.reason for miss in misses]
    comparison: Comparison | None = None
    if _is_cured(measurement, expectation):
        comparison = "no_longer_reproduces"
    elif measurement.outcome == "fits" and measurement.peak_bytes:
        comparison = "no_baseline"
        if baseline:
            comparisons = compare_with_baseline(measurement, baseline)
            grown = [guarded for guarded in comparisons if comparisons[guarded] == "grew"]
            comparison = "grew" if grown else next(iter(comparisons.values()))
            # Without XLA, the required bytes are the need again.
            distinct = {(guarded.before, guarded.now): guarded for guarded in reversed(grown)}
            reasons += [
                _describe_growth(guarded, baseline)
                for guarded in grown
                if guarded in distinct.values()
            ]
    return Judgement("failed" if reasons else "passed", tuple(reasons), comparison)


def _describe_growth(guarded: Guarded, baseline: Baseline) -> str:
    figure, before, now = guarded
    change = f"from {_format_bytes(before)} to {_format_bytes(now)}"
    if figure == "leak":
        return f"the leak grew {change} a step"
    if figure == "outside":
        return f"the memory outside the pool grew {change}"
    name = "required memory" if figure == "required" else figure
    tolerance = f"the tolerance is {baseline.allowed_percent}%"
    return f"the {name} grew by {now / before - 1:.1%}, {change}; {tolerance}"


def _get_diagnosis(measurement: Measurement) -> Diagnosis:
    ran_out = measurement.outcome == "oom"
    return measurement.diagnosis or Diagnosis(cause="unknown" if ran_out else "none")


def _explain_no_answer(measurement: Measurement, expectation: Expectation) -> str | None:
    outcome, cause = measurement.outcome, _get_diagnosis(measurement).cause
    if outcome == "close":
        cure = "Give it more room, or set fills_pool = true if it is meant to fill its pool"
        return f"close: {measurement.reason}. {cure}"
    if outcome not in ("fits", "oom", *expectation.outcome):
        return f"{outcome}: {measurement.reason or 'no reason was given'}"
    cap, pool = measurement.cap_bytes, measurement.pool_bytes
    if cap is None or (pool is not None and pool > cap):
        return f"the pool was not the cap: {format_size(pool)} against {format_size(cap)}"
    if outcome == "fits" and not measurement.peak_bytes:
        return "the peak is unknown"
    if outcome == "oom" and cause in ("starved", "host") and cause not in expectation.cause:
        short = "the host" if cause == "host" else "the card, outside the pool,"
        return f"{short} ran out of memory, which says nothing about the cap"
    return None


def _is_cured(measurement: Measurement, expectation: Expectation) -> bool:
    troubled = expectation.cause and "none" not in expectation.cause
    untroubled = _get_diagnosis(measurement).cause == "none"
    return measurement.outcome == "fits" and (
        "fits" not in expectation.outcome or bool(troubled and untroubled)
    )


def _check_expectations(
    measurement: Measurement, expect: Expectation
) -> Iterator[_ExpectationFailure]:
    diagnosis = _get_diagnosis(measurement)
    if measurement.outcome not in expect.outcome:
        yield _ExpectationFailure(
            f"expected {' or '.join(expect.outcome)}, but {_describe_outcome(measurement)}"
        )
        return
    if expect.cause and diagnosis.cause not in expect.cause:
        reason = f"expected cause {' or '.join(expect.cause)}, got {diagnosis.cause}"
        yield _ExpectationFailure(reason, known=diagnosis.cause != "unknown")
    for name, wanted, text in (
        ("op", expect.op, diagnosis.op),
        ("location", expect.location, diagnosis.location),
    ):
        if wanted and not any(each in (text or "") for each in wanted):
            reason = f"expected {name} {' or '.join(wanted)}, got {text or 'unknown'}"
            yield _ExpectationFailure(reason, known=text is not None)
    if expect.shape is not None and not _is_matching_shape(expect.shape, diagnosis.shape):
        got = "unknown" if diagnosis.shape is None else list(diagnosis.shape)
        yield _ExpectationFailure(
            f"expected {format_shape(expect.shape)}, got {got}", known=diagnosis.shape is not None
        )
    for size in expect.chunks:
        if size not in diagnosis.chunks:
            yield _ExpectationFailure(
                f"expected a chunk of {size:,} bytes in use", known=bool(diagnosis.chunks)
            )
    for size in expect.refused:
        if size not in diagnosis.refused_bytes:
            yield _ExpectationFailure(f"expected a refused request of {size:,} bytes")
    for name, bound in expect.figures.items():
        value = _get_figure(name, measurement, diagnosis)
        if value is None:
            yield _ExpectationFailure(f"expected {name} {bound}, got unknown", known=False)
        elif not bound.holds(value):
            yield _ExpectationFailure(f"expected {name} {bound}, got {value:,}")
    for name, bound in expect.work.items():
        if name not in measurement.work:
            yield _ExpectationFailure(
                f"expected {name} {bound}, but the workload printed no `work: {name}=N`"
            )
        elif not bound.holds(measurement.work[name]):
            yield _ExpectationFailure(f"expected {name} {bound}, got {measurement.work[name]:,}")
    if control := expect.control:
        own = measurement.peak_bytes or 0
        if compare_sizes(own, control.peak_bytes) != "same":
            yield _ExpectationFailure(
                f"expected the peak of variant {control.variant}, "
                f"{_format_bytes(control.peak_bytes)},"
                f" got {_format_bytes(own)}"
            )
    for held in expect.holders:
        total = sum(
            holder.bytes for holder in measurement.all_holders if _is_matching_holder(holder, held)
        )
        if not measurement.holders:
            yield _ExpectationFailure(
                f"expected holders of {held}, but the run was not traced", known=False
            )
        elif not held.bytes.holds(total):
            yield _ExpectationFailure(
                f"expected {held.bytes} bytes in holders of {held}, got {total:,}"
            )
    yield from _check_budget("peak", measurement.peak_bytes, expect.budget)
    yield from _check_budget("need", measurement.needed_bytes, expect.need)
    yield from _check_budget("required memory", measurement.required_bytes, expect.required)


def _check_budget(
    figure: str, size: int | None, budget: Budget | None
) -> Iterator[_ExpectationFailure]:
    if budget and size is None:
        yield _ExpectationFailure(f"the {figure} is unknown", known=False)
    elif budget and size and size > budget.bytes:
        yield _ExpectationFailure(
            f"the {figure} of {_format_bytes(size)} is over the budget of "
            f"{_format_bytes(budget.bytes)},"
            f" which is {budget.arithmetic} and {budget.margin_percent}%"
        )


def _is_matching_holder(holder: Holder, held: HolderExpectation) -> bool:
    texts = ((held.kind, holder.kind), (held.op, holder.op), (held.layer, holder.layer))
    return all(
        not wanted or any(each in (text or "") for each in wanted) for wanted, text in texts
    ) and (held.shape is None or _is_matching_shape(held.shape, holder.shape))


def _get_figure(name: str, measurement: Measurement, diagnosis: Diagnosis) -> int | None:
    if name == "reserved_beyond_context_bytes":
        reserved, context = measurement.reserved_bytes, measurement.context_bytes
        return None if reserved is None or context is None else reserved - context
    if name == "leak_bytes_per_step" and measurement.holders:  # Only a trace can show none.
        return measurement.leak_bytes_per_step or 0
    value: int | None = getattr(measurement if hasattr(measurement, name) else diagnosis, name)
    return value


def _is_matching_shape(sides: tuple[Bound, ...], shape: tuple[int, ...] | None) -> bool:
    return (
        shape is not None
        and len(shape) == len(sides)
        and all(map(Bound.holds, sides, shape, strict=True))
    )


def _describe_outcome(measurement: Measurement) -> str:
    if measurement.outcome == "fits":
        return f"it fits, with a peak of {format_size(measurement.peak_bytes)}"
    diagnosis = _get_diagnosis(measurement)
    asked = (
        f", asking for {_format_bytes(diagnosis.requested_bytes)}"
        if diagnosis.requested_bytes
        else ""
    )
    return f"it ran out of memory ({diagnosis.cause}){asked}"


def _format_bytes(size: int) -> str:
    return f"{format_size(size)} ({size:,} bytes)"

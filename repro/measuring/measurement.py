"""What running a job showed."""

from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from repro.child.records import Estimate, Reason
from repro.logs import Diagnosis
from repro.measuring.job import DeviceName
from repro.measuring.messages import format_estimate, format_reason
from repro.traces.records import Holder, Leak, Timeline

Outcome = Literal["fits", "close", "oom", "cap_exceeded", "unknown", "timeout", "crashed"]
MAX_SAFE_POOL_FRACTION = 0.9
"""On `sim`, a need above this share of the pool is close. docs/fidelity.md has the evidence."""


class Setup(Struct, frozen=True, kw_only=True):
    """What a run ran on: everything but the workload that could change its figures."""

    card: str | None = None
    driver: str | None = None
    python: str | None = None
    packages: dict[str, str] = {}
    variables: dict[str, str | None] = {}
    """None stands for a value that may be a secret."""
    confined: bool | None = None
    """Whether all that the script wrote to files was thrown away."""


class Measurement(Struct, frozen=True, kw_only=True):
    """Sizes are bytes. What is not known is None, never 0."""

    outcome: Outcome
    reason: str | None = None
    """Why there is no answer, for every outcome but `fits` and `oom`."""
    reason_code: str | None = None
    """A stable name for `reason`."""
    error_type: str | None = None
    """The class of the exception that ended the script, if one did."""
    traceback: str | None = None
    failure: Literal["error", "exit"] | None = None
    """Where the script's own failure is why there is no answer: it raised or died, or it exited."""
    skip_reason: str | None = None
    """Set if the program is a marked test that skipped itself."""
    device: DeviceName
    tensorflow: str | None = None
    cap_bytes: int | None = None
    pool_bytes: int | None = None
    """The allocator's limit: the cap, or less if the workload asks for a smaller fraction."""
    peak_bytes: int | None = None
    needed_bytes: int | None = None
    """The most that was asked for at once, without optional requests, in a run that ended well."""
    required_bytes: int | None = None
    """The need, with the operands of XLA's autotuner and the workspaces that XLA chose."""
    least_needed_bytes: int | None = None
    """Where there is no answer, the need as far as it is known."""
    worst_needed_bytes: int | None = None
    """Where there is no answer, what the simulator's worst case had asked for when it ran out."""
    growing: bool | None = None
    """Whether the need was still rising when a run without an answer was stopped."""
    reserved_bytes: int | None = None
    """The most that the process held of the card, by NVML: the pool and the CUDA context."""
    context_bytes: int | None = None
    """The part of `reserved_bytes` that the process held before it had a pool."""
    outside_pool_bytes: int | None = None
    """The part of `reserved_bytes` that is neither the context nor the pool, if the run fitted."""
    host_peak_bytes: int | None = None
    seconds: float | None = None
    estimates: tuple[str, ...] = ()
    estimate_records: tuple[Estimate, ...] = ()
    """The kind and the subject of each of `estimates`."""
    values_read: int = 0
    """On `sim`, how many computed values Python read."""
    last_read: str | None = None
    """The line that read the last."""
    close_call: bool = False
    """The outcome is `close`, or would be if the job did not fill its pool on purpose."""
    work: dict[str, int] = {}
    """The counts that the workload printed on lines such as `work: steps=2 examples=8`."""
    diagnosis: Diagnosis | None = None
    holders: tuple[Holder, ...] = ()
    """Largest first, at the moment of greatest need or at the fatal refusal."""
    workspaces: tuple[Holder, ...] = ()
    """The optional requests that were alive at the peak. They are no part of the need."""
    phase: str | None = None
    """When that was, such as "in the first step of training, at train.py:12"."""
    ran_keras_loop: bool = False
    """Keras's `fit`, `evaluate` or `predict` ran."""
    leak_bytes_per_step: int | None = None
    leak: Leak | None = None
    not_traced: tuple[str, ...] = ()
    """What the trace could not tell, and why."""
    timeline: Timeline | None = None
    setup: Setup = Setup()

    @property
    def need_or_peak_bytes(self) -> int:
        """A run without a trace has only its peak."""
        return self.needed_bytes or self.peak_bytes or 0

    @property
    def asked_bytes(self) -> int:
        """What was in use when memory ran out, with the request that was refused."""
        failure = self.diagnosis if self.outcome == "oom" else None
        return (failure.in_use_bytes or 0) + (failure.requested_bytes or 0) if failure else 0

    @property
    def all_holders(self) -> tuple[Holder, ...]:
        """What a comparison goes by."""
        return tuple(sorted(self.holders + self.workspaces, key=lambda holder: -holder.bytes))

    def with_outcome(self, outcome: Outcome, reason: Reason | None) -> Self:
        text, code = (format_reason(reason), reason.code) if reason else (None, None)
        return replace(self, outcome=outcome, reason=text, reason_code=code)

    def without_answer(self, reason: Reason) -> Self:
        """A copy with the outcome `unknown`, and without the figures of a run that ended well."""
        figures = dict.fromkeys(("needed_bytes", "required_bytes", "outside_pool_bytes"))
        return replace(self, skip_reason=None, **figures).with_outcome("unknown", reason)

    def with_estimates(self, estimates: Iterable[Estimate]) -> Self:
        records = tuple(dict.fromkeys(estimates))
        return replace(
            self, estimate_records=records, estimates=tuple(map(format_estimate, records))
        )

    def find_estimates(self, kind: str) -> list[Estimate]:
        return [estimate for estimate in self.estimate_records if estimate.kind == kind]

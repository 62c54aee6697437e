"""What is stored. A new field needs a default, so that older files still open."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from repro.errors import Exit
from repro.measuring.measurement import Measurement, Outcome
from repro.results.expectation import Expectation
from repro.traces.records import Holder, HolderChange

Verdict = Literal["passed", "failed", "skipped", "error"]
Comparison = Literal[
    "no_baseline",  # held to its budget only
    "same",  # within the tolerance
    "grew",  # beyond the tolerance in most runs: fails
    "unconfirmed",  # beyond the tolerance at first, but not in most runs
    "improved",
    "no_longer_reproduces",  # a failure was expected, and the workload fits
]
RunKind = Literal["suite", "bisect"]

TOLERANCE_PERCENT = 5
"""Twice the spread of 2.5% that thread scheduling gives identical mixed-precision runs."""
WIDEST_TOLERANCE_PERCENT = 10
"""More would hide real growth, whatever a workload's noise or a stored baseline says."""


class Baseline(Struct, frozen=True, kw_only=True):
    peak_bytes: Annotated[int, Meta(gt=0)]
    needed_bytes: Annotated[int, Meta(gt=0)] | None = None
    required_bytes: Annotated[int, Meta(gt=0)] | None = None
    leak_bytes_per_step: Annotated[int, Meta(ge=0)] | None = None
    outside_pool_bytes: Annotated[int, Meta(ge=0)] | None = None
    tolerance_percent: Annotated[int, Meta(ge=0)] = TOLERANCE_PERCENT
    tensorflow: str | None = None
    workload_hash: str | None = None
    holders: tuple[Holder, ...] = ()
    """The largest, so that growth can be explained where the accepted run is not at hand."""

    @property
    def allowed_percent(self) -> int:
        return min(self.tolerance_percent, WIDEST_TOLERANCE_PERCENT)


class Sample(Struct, frozen=True, kw_only=True):
    """The figures of one of a test's runs."""

    outcome: Outcome
    peak_bytes: int | None = None
    needed_bytes: int | None = None
    required_bytes: int | None = None
    leak_bytes_per_step: int | None = None
    outside_pool_bytes: int | None = None

    @classmethod
    def from_measurement(cls, measurement: Measurement) -> Sample:
        return cls(**{name: getattr(measurement, name) for name in cls.__struct_fields__})


class Result(Measurement, frozen=True, kw_only=True):
    """A measurement and its verdict. One that never ran has outcome `unknown`."""

    case: str
    variant: str
    role: str | None = None
    environment: str
    """The manifest's name for it, or what `--tf` asked for: `latest`, `nightly` or a version."""
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    """One line for each thing that kept it from passing."""
    title: str | None = None
    source: str | None = None
    summary: str | None = None
    cost: str | None = None
    not_reproduced: str | None = None
    scaled: bool = False
    expectation: Expectation | None = None
    baseline: Baseline | None = None
    comparison: Comparison | None = None
    """None where there is nothing to compare: an expected OOM, a skip, an error."""
    first_peak_bytes: int | None = None
    """The peak that called for a rerun alone."""
    samples: tuple[Sample, ...] = ()
    """Every run of the test, in order. The other figures are those of the one that decided."""
    changes: tuple[HolderChange, ...] = ()
    """The holders that moved most against the baseline, if the figure moved."""
    attempts: int = 1
    """How many fresh processes an intermittent failure took. The figures are the last one's."""
    workload_hash: str | None = None
    log: str | None = None
    """Relative to the run's folder."""
    address: str | None = None
    """How a command line names the case: a bundled case's name, or a path."""
    rerun: str | None = None

    @property
    def name(self) -> str:
        return format_trial_name(self.case, self.variant, self.environment)

    @property
    def all_samples(self) -> tuple[Sample, ...]:
        """A result stored by 0.5.0 or earlier has only its own figures."""
        return self.samples or (Sample.from_measurement(self),)

    @property
    def is_red(self) -> bool:
        return self.verdict in ("failed", "error")

    @property
    def device_kind(self) -> str:
        return get_device_kind(self)


class Change(Struct, frozen=True):
    """Neighbouring versions between which a bisection found a difference."""

    before: str
    after: str


class Run(Struct, frozen=True, kw_only=True):
    id: str
    folder: Path
    kind: RunKind = "suite"
    started: datetime
    host: str
    """Several, joined by commas, if shards ran on several."""
    command: str = ""
    results: tuple[Result, ...] = ()
    finished: bool = True
    """False while it runs, and for ever if it was interrupted or a shard is missing."""
    missing: tuple[str, ...] = ()
    """The names of planned tests that have no result, and of shards that left no file."""
    damage: tuple[str, ...] = ()
    """One line for each part of its files that could not be read."""
    changes: tuple[Change, ...] = ()
    by: str | None = None
    """What a bisection compared."""

    @property
    def status(self) -> Exit:
        return compute_exit_status(
            self.results, whole=self.finished and not self.missing + self.damage
        )

    @property
    def green(self) -> bool:
        return self.status == Exit.OK


def get_device_kind(measurement: Measurement) -> str:
    """What figures can be compared across: `sim`, or `gpu` and the card's model."""
    card = measurement.setup.card
    return f"gpu {card}" if measurement.device == "gpu" and card else measurement.device


def format_trial_name(case: str, variant: str, environment: str) -> str:
    return f"{case}:{variant}@{environment}"


def compute_exit_status(results: Iterable[Result], *, whole: bool = True) -> Exit:
    verdicts = {result.verdict for result in results}
    if "failed" in verdicts:
        return Exit.FAILED
    return Exit.OK if whole and "passed" in verdicts and "error" not in verdicts else Exit.NO_ANSWER

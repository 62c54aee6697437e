"""What counts as an answer, and as a difference between two answers."""

import re
from typing import Literal

from msgspec import Struct

from repro.errors import InvalidInputError
from repro.measuring.measurement import Measurement
from repro.sizes import MIB, format_size, parse_size

By = Literal["outcome", "peak", "need", "host-peak"]
Direction = Literal["regression", "fix"]

# Per cent and bytes. Merely importing TensorFlow takes more host memory with each release.
_DEFAULT_THRESHOLDS = {
    "outcome": (0, 0),
    "peak": (10, MIB),
    "need": (10, MIB),
    "host-peak": (25, 128 * MIB),
}


def get_figure(measurement: Measurement, by: str) -> int | None:
    others = {"host-peak": measurement.host_peak_bytes, "need": measurement.needed_bytes}
    return others.get(by, measurement.peak_bytes)


class Criterion(Struct, frozen=True):
    by: By
    percent: float = 0
    """Two peaks differ if they are further apart than this much of the smaller, and than `size`."""
    size: int = 0

    def figure(self, measurement: Measurement) -> int | None:
        return get_figure(measurement, self.by)

    def explain_unknown(self, measurement: Measurement) -> str | None:
        if measurement.outcome not in ("fits", "oom", "cap_exceeded"):
            return measurement.reason or measurement.outcome
        if measurement.outcome == "oom":
            starved = measurement.diagnosis and measurement.diagnosis.cause == "starved"
            return "another process held the card's memory" if starved else None
        if self.by != "outcome" and self.figure(measurement) is None:
            return f"its {self.by} is not known"
        return None

    def reading(self, measurement: Measurement) -> str:
        if self.by == "outcome" or measurement.outcome not in ("fits", "cap_exceeded"):
            return measurement.outcome
        return format_size(self.figure(measurement))

    def differ(self, before: Measurement, after: Measurement) -> bool:
        return self.direction(before, after) is not None

    def direction(self, before: Measurement, after: Measurement) -> Direction | None:
        outcomes = (before.outcome, after.outcome)
        # A run that ran out of memory stopped early, so its peak says nothing.
        if self.by == "outcome" or "oom" in outcomes:
            if before.outcome == after.outcome:
                return None
            worse = ("fits", "oom", "cap_exceeded").index
            return "regression" if worse(after.outcome) > worse(before.outcome) else "fix"
        one, other = self.figure(before) or 0, self.figure(after) or 0
        if abs(other - one) <= max(self.size, min(one, other) * self.percent / 100):
            return None
        return "regression" if other > one else "fix"

    def threshold(self) -> str:
        parts = [f"{self.percent:g}%"] * bool(self.percent)
        parts += [format_size(self.size)] * bool(self.size)
        return " and ".join(parts) or "0 B"


def choose_criterion(by: By, threshold: str | None) -> Criterion:
    if threshold is None:
        return Criterion(by, *_DEFAULT_THRESHOLDS[by])
    if by == "outcome":
        raise InvalidInputError("--threshold needs --by peak, need or host-peak")
    if percent := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", threshold):
        return Criterion(by, percent=float(percent[1]))
    if re.search(r"[a-zA-Z]", threshold):
        return Criterion(by, size=parse_size(threshold))
    raise InvalidInputError(f"--threshold {threshold} needs a unit; write it like 10% or 100MiB")

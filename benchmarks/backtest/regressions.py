"""The public regressions, and whether each one's own program shows it on `sim`."""

from pathlib import Path

import msgspec
from msgspec import Struct

from repro.environments import Recipe, resolve_version
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.reporters.releases import is_apart
from repro.results.comparing import NOISE_BYTES
from repro.sizes import parse_size
from repro.suite.selection import BUNDLED

FOLDER = Path(__file__).parent


class Regression(Struct, forbid_unknown_fields=True):
    name: str
    source: str
    title: str
    good: str
    bad: str
    steps_at: str | None = None
    """The series that brought it on `sim`, if the report does not name that."""
    workload: str | None = None
    args: tuple[str, ...] = ()
    cap: str = "8 GiB"
    changed: str | None = None
    """How the workload was changed after it had been seen to run."""
    why_not: str | None = None
    """Why `sim` does not reproduce it, whatever else its program shows."""
    caught_by: tuple[str, ...] = ()
    """The variants whose holders show its mechanism. Each counts only if it steps in time."""
    caught_later_by: tuple[str, ...] = ()
    """The same, of those that were added after it had been missed."""
    missed: str | None = None

    @property
    def first(self) -> str:
        return self.steps_at or self.bad


def load() -> list[Regression]:
    text = (FOLDER / "regressions.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Regression]])["regression"]


def simulate(regression: Regression, release: str, folder: Path) -> Measurement:
    file = folder / "reports" / f"{regression.name}-{release}.json"
    if not file.exists():
        job = Job(
            script=(FOLDER / "workloads" / str(regression.workload)).resolve(),
            args=regression.args,
            environment=Recipe(tensorflow=resolve_version(release)),
            device="sim",
            cap_bytes=parse_size(regression.cap),
            import_paths=(BUNDLED,),
            trusted=True,
        )
        found = measure_job(job, file.with_suffix(".log"))
        file.write_bytes(msgspec.json.encode(found))
    return msgspec.json.decode(file.read_bytes(), type=Measurement)


def is_worse(good: Measurement, bad: Measurement) -> bool:
    if good.outcome != "fits" or bad.outcome != "fits":
        return (good.outcome, bad.outcome) == ("fits", "oom")
    grew = is_apart(good, bad) and bad.need_or_peak_bytes > good.need_or_peak_bytes
    return grew or starts_a_leak(good, bad)


def starts_a_leak(before: Measurement, after: Measurement) -> bool:
    return (before.leak_bytes_per_step or 0) <= NOISE_BYTES < (after.leak_bytes_per_step or 0)

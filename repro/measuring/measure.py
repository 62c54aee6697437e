"""The one way from a job to a measurement."""

from pathlib import Path

from msgspec.structs import replace

from repro.child.scenarios import HEALTHY
from repro.environments import Recipe
from repro.errors import InvalidInputError
from repro.measuring import downloads
from repro.measuring.classifier import apply_margin
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.measuring.notebooks import require_used_arguments
from repro.measuring.read_monitor import ReadMonitor
from repro.measuring.run import run_once
from repro.measuring.value_scenarios import run_value_scenarios
from repro.sizes import DRIVER_UNIT, MIB


def measure_job(job: Job, log: Path, guess: Measurement | None = None) -> Measurement:
    """Run the job in a process of its own, and write that process's output to `log`.

    `guess` is what the job gave without contrasts, with that log. Then only the contrasts are run.
    """
    if job.form == "file" and not job.script.is_file():
        raise InvalidInputError(f"{job.script}: no such script")
    job = replace(job, cap_bytes=_round_cap(job))
    if job.script.suffix == ".ipynb":
        require_used_arguments(job.script, job.args)
        if isinstance(recipe := job.environment, Recipe):
            job = replace(job, environment=replace(recipe, packages=(*recipe.packages, "ipython")))
    log.parent.mkdir(parents=True, exist_ok=True)
    with downloads.share_download_cache(job) as job:
        if job.device == "sim" and not job.trusted:
            measurement = run_value_scenarios(job, log, guess)
        else:
            measurement = run_once(job, log, HEALTHY, ReadMonitor())
    return apply_margin(measurement, fills_pool=job.fills_pool)


def _round_cap(job: Job) -> int | None:
    """TensorFlow takes whole MiB, and some releases enforce only an even number of them."""
    if job.cap_bytes is None:
        return None
    return job.cap_bytes - job.cap_bytes % (MIB if job.exact_cap else DRIVER_UNIT)

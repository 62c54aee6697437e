"""Run one script on the card, and on its likeness."""

from pathlib import Path

from repro.calibration.records import SideBySide
from repro.environments import Recipe
from repro.measuring.cards import Card
from repro.measuring.job import DeviceName, Job
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.measuring.temporary_directory import create_temporary_directory


def measure_on_both_devices(script: Path, environment: Recipe | Path, card: Card) -> SideBySide:
    def on(device: DeviceName) -> Measurement:
        job = Job(script=script.absolute(), environment=environment, device=device, card=card)
        with create_temporary_directory() as scratch:
            return measure_job(job, scratch / "log")

    real, simulated = on("gpu"), on("sim")
    return SideBySide(
        script=script.name,
        tensorflow=real.tensorflow,
        outcomes=(real.outcome, simulated.outcome),
        needed_bytes=(real.needed_bytes, simulated.needed_bytes),
        peak_bytes=(real.peak_bytes, simulated.peak_bytes),
    )

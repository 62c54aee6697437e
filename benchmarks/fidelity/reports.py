"""The listed reports, and how each is run."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from repro.environments import Recipe
from repro.logs import Diagnosis
from repro.measuring.cards import Card, find_card
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.suite import selection
from repro.suite.runner import create_job

FOLDER = Path(__file__).parent
Figures = dict[str, Any]


class Run(Struct, frozen=True, forbid_unknown_fields=True):
    label: str = ""
    args: tuple[str, ...] = ()
    tensorflow: str = ""
    figures: Figures = {}
    fitted: Figures = {}


class Report(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    runs: list[Run]
    source: str = ""
    assumed: str = ""
    case: str = ""
    workload: str = ""
    tensorflow: str = ""
    packages: tuple[str, ...] = ()
    card: str | Card | None = None
    cap: int | None = None
    args: tuple[str, ...] = ()
    variables: dict[str, str] = {}


def load() -> dict[str, Report]:
    return msgspec.toml.decode((FOLDER / "reports.toml").read_bytes(), type=dict[str, Report])


def job(report: Report, run: Run) -> Job:
    if report.case:
        (case,) = selection.select_cases([f"{report.case}:reported@reported"])
        base = create_job(case.trials[0], "sim")
    else:
        base = Job(
            script=FOLDER / "workloads" / report.workload,
            environment=Recipe(
                tensorflow=run.tensorflow or report.tensorflow, packages=report.packages
            ),
            device="sim",
            variables=report.variables,
            contrasts=False,  # No workload here decides anything by a value.
            timeout_seconds=3600,
        )
    return replace(
        base,
        args=(*base.args, *report.args, *run.args),
        card=find_card(report.card) if isinstance(report.card, str) else report.card or base.card,
        cap_bytes=report.cap or base.cap_bytes,
    )


def simulate(report: Report, run: Run, log: Path) -> Figures:
    """What the simulator gives for the figures that the report has, and the run's setting."""
    measured = measure_job(job(report, run), log)
    diagnosis = measured.diagnosis or Diagnosis(cause="none")
    largest_chunk = re.search(rb"MaxAllocSize: +(\d+)", log.read_bytes())
    pool_reserved = (measured.reserved_bytes or 0) - (measured.context_bytes or 0)
    found = {
        **asdict(diagnosis),
        **asdict(measured),
        "card": measured.setup.card,
        "peak_bytes": diagnosis.peak_bytes or measured.peak_bytes,
        "largest_chunk_bytes": largest_chunk and int(largest_chunk[1]),
        "reserves_whole_pool": measured.pool_bytes and pool_reserved >= measured.pool_bytes,
    }
    setting = ("outcome", "tensorflow", "card", "pool_bytes", "peak_bytes", "needed_bytes")
    return {name: found[name] for name in (*setting, *run.figures, *run.fitted)}

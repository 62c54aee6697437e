"""The questions that `repro measure` answers, each from one or more runs of a job."""

import os
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from repro.environments import get_cache_directory
from repro.errors import Exit, InvalidInputError
from repro.host import count_cores
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.measuring.notebooks import find_unused_arguments
from repro.measuring.scenario_aggregation import may_be_contention
from repro.measuring.value_scenarios import may_overlap
from repro.measuring.variables import is_storable
from repro.output import format_time_left, print_progress
from repro.reporters import answer, searches
from repro.search.largest import Search, find_largest
from repro.search.remedies import try_remedies
from repro.search.smallest import find_smallest
from repro.sizes import GIB, format_size

KEPT_LOGS = 50
UNCONSTRAINED_POOL_BYTES = 256 * GIB
"""On `sim`, the pool in which the need is first measured. No card has as much."""
_LOG_PREFIX = "repro-measure-"
_STATUS = {"fits": Exit.OK, "oom": Exit.FAILED}
_RANGE = re.compile(r"(-{0,2}[^\W\d][\w.-]*)=(\d{1,18}):(\d{1,18})")


class Range(NamedTuple):
    name: str
    low: int
    high: int


class Answer(NamedTuple):
    status: Exit
    text: str
    record: dict[str, object]
    shown: Measurement


def measure_once(job: Job) -> Answer:
    runs = _Runs()
    return runs.answer(job.script.name, runs.measure("", job))


def search_largest(job: Job, wanted: Range) -> Answer:
    runs = _Runs()
    in_pairs = may_overlap(job) and count_cores() > 1

    def labelled(value: int, *, contrasts: bool) -> tuple[str, Job]:
        changed = apply_value(job, wanted.name, value)
        return f"{wanted.name}={value}", replace(changed, contrasts=contrasts)

    def search_with(*, contrasts: bool) -> Search:
        def attempt(values: list[int], rounds_after: int) -> dict[int, Measurement]:
            jobs = dict(labelled(value, contrasts=contrasts) for value in values)
            return dict(zip(values, runs.measure_concurrently(jobs, rounds_after), strict=False))

        return find_largest(wanted.low, wanted.high, attempt, in_pairs=in_pairs and not contrasts)

    # Values seldom decide anything, so only the answer is checked against contrasting ones.
    runs.contrasts_follow = True
    search = search_with(contrasts=False)
    runs.contrasts_follow = False
    if (best := search.largest) and search.tested[best].values_read:
        search.tested[best] = runs.confirm(*labelled(best, contrasts=True), search.tested[best])
        if search.tested[best].outcome != "fits":
            search = search_with(contrasts=True)
    shown = search.largest or wanted.low
    if not search.confirmed:
        shown = min(search.unanswered, default=wanted.high)
    one = runs.answer(f"{job.script.name} with {wanted.name}={shown}", search.tested[shown])
    record = one.record | {
        "name": wanted.name,
        "largest": search.largest if search.confirmed else None,
        "edge": search.edge.largest if search.edge.confirmed else None,
        "tested": [
            {"value": value} | runs.record(measurement)
            for value, measurement in search.tested.items()
        ],
    }
    status = one.status if search.confirmed else Exit.NO_ANSWER
    return Answer(
        status, f"{searches.describe_largest(wanted.name, search)}\n\n{one.text}", record, one.shown
    )


def search_smallest(job: Job) -> Answer:
    runs = _Runs()
    card = job.card and replace(job.card, memory_bytes=UNCONSTRAINED_POOL_BYTES + 2 * GIB)

    def labelled(cap: int | None) -> tuple[str, Job]:
        label = f"In {format_size(cap)}" if cap else "With room to spare"
        if job.device == "sim":
            return label, replace(job, cap_bytes=cap or UNCONSTRAINED_POOL_BYTES, card=card)
        return label, replace(job, cap_bytes=cap)

    def attempt(cap: int) -> Measurement:
        return runs.measure(*labelled(cap))

    # Values seldom decide anything, so the first run does without contrasting ones.
    label, unconstrained = labelled(None)
    guess = runs.measure(label, replace(unconstrained, contrasts=False), rounds_after=1)
    search = find_smallest(guess, attempt)
    if guess.outcome == "fits" and guess.values_read and not search.as_predicted:
        checked = runs.confirm(label, unconstrained, guess)
        if (checked.outcome, checked.needed_bytes) != (guess.outcome, guess.needed_bytes):
            search = find_smallest(checked, attempt)
    one = runs.answer(job.script.name, search.last)
    record = one.record | {
        "smallest_pool_bytes": search.pool_bytes,
        "cards": search.cards,
        "tested": [
            runs.record(measurement) for measurement in (search.roomy, *search.tested.values())
        ],
    }
    return one._replace(text=f"{searches.describe_smallest(search)}\n\n{one.text}", record=record)


def measure_remedies(job: Job) -> Answer:
    """The status is that of the program as it stands."""
    runs = _Runs()
    own = {name: value for name, value in os.environ.items() if is_storable(name, value)}
    job = replace(job, variables=own | job.variables)
    one = runs.answer(job.script.name, runs.measure("As it is", job))
    if one.shown.outcome not in ("fits", "close", "oom"):
        return one._replace(record=one.record | {"tried": []})
    tried = list(try_remedies(job, one.shown, lambda remedy: runs.measure(remedy.name, remedy.job)))
    records = [
        {"remedy": remedy.name, "cost": remedy.cost, "line": remedy.line} | runs.record(measurement)
        for remedy, measurement in tried
    ]
    text = f"{one.text}\n\n{searches.describe_remedies(tried)}"
    return one._replace(text=text, record=one.record | {"tried": records})


def parse_range(text: str) -> Range:
    match = _RANGE.fullmatch(text)
    if not match or not 1 <= int(match[2]) <= int(match[3]):
        raise InvalidInputError(
            f"--largest {text}: write it like batch_size=1:512, from 1 or more upwards"
        )
    return Range(match[1], int(match[2]), int(match[3]))


def apply_value(job: Job, name: str, value: int) -> Job:
    slot = f"{{{name}}}"
    if any(slot in argument for argument in job.args):
        return replace(job, args=tuple(arg.replace(slot, str(value)) for arg in job.args))
    if name.isupper() and name.isidentifier():
        job = replace(job, variables=job.variables | {name: str(value)})
        # A notebook may set it in a cell instead.
        if job.script.suffix != ".ipynb" or find_unused_arguments(job.script, [f"--{name}", "1"]):
            return job
    return replace(job, args=(*job.args, name if name[0] == "-" else f"--{name}", str(value)))


class _Runs:
    """Shows progress, and remembers each measurement's log."""

    def __init__(self) -> None:
        self._logs: list[tuple[Measurement, Path]] = []
        self._crowded = False
        self.contrasts_follow = False
        """A script that reads values will take one round more."""

    def measure(self, label: str, job: Job, rounds_after: int = 0) -> Measurement:
        return self.measure_concurrently({label: job}, rounds_after)[0]

    def measure_concurrently(self, jobs: Mapping[str, Job], rounds_after: int) -> list[Measurement]:
        """Of the first job, and of the others unless the runs get in each other's way."""
        first, *others = list(jobs.values())[: 1 if self._crowded else None]
        over = threading.Event()
        with ThreadPoolExecutor() as threads:
            try:
                beside = threads.map(self._run, (replace(job, gives_way=over) for job in others))
                measurements = [self._run(first), *beside]
            finally:
                over.set()
        if others and any(map(may_be_contention, measurements)):
            self._crowded = True
            measurements = [
                self._run(first) if may_be_contention(measurements[0]) else measurements[0]
            ]
        lines = [
            f"  {name}: {answer.format_brief(measurement)}"
            for name, measurement in zip(jobs, measurements, strict=False)
        ]
        if any(jobs):
            print_progress("\n".join(lines) + self._format_time_left(rounds_after))
        return measurements

    def confirm(self, label: str, job: Job, guess: Measurement) -> Measurement:
        """Make the contrasting runs that `guess` left out."""
        measurement = measure_job(job, log := self._find_log(guess), guess)
        self._logs.append((measurement, log))
        print_progress(f"  {label}, with contrasting values: {answer.format_brief(measurement)}")
        return measurement

    def _run(self, job: Job) -> Measurement:
        measurement = measure_job(job, log := _create_log())
        self._logs.append((measurement, log))
        return measurement

    def answer(self, subject: str, measurement: Measurement) -> Answer:
        text = answer.describe_measurement(subject, measurement, self._find_log(measurement))
        return Answer(
            _STATUS.get(measurement.outcome, Exit.NO_ANSWER),
            text,
            self.record(measurement),
            measurement,
        )

    def record(self, measurement: Measurement) -> dict[str, object]:
        return asdict(replace(measurement, timeline=None)) | {
            "log": str(self._find_log(measurement))
        }

    def _format_time_left(self, rounds: int) -> str:
        """A run that ran out ended early, so only those that fitted tell how long one takes."""
        fitted = [
            measurement for measurement, _ in self._logs if measurement.outcome in ("fits", "close")
        ]
        rounds += self.contrasts_follow and any(measurement.values_read for measurement in fitted)
        if not (rounds and fitted):
            return ""
        round_seconds = statistics.median(run.seconds or 0 for run in fitted)
        return f"; {format_time_left(rounds * round_seconds)}"

    def _find_log(self, measurement: Measurement) -> Path:
        return next(log for each, log in self._logs if each is measurement)


def _create_log() -> Path:
    """In the cache, so that measuring leaves nothing in the user's folder."""
    directory = get_cache_directory() / "logs"
    directory.mkdir(parents=True, exist_ok=True)
    for old in sorted(directory.glob(f"{_LOG_PREFIX}*.log"), reverse=True)[KEPT_LOGS - 1 :]:
        old.unlink(missing_ok=True)
    stamp = time.strftime(f"{_LOG_PREFIX}%Y%m%d-%H%M%S-", time.gmtime())
    with tempfile.NamedTemporaryFile(
        dir=directory, prefix=stamp, suffix=".log", delete=False
    ) as log:
        return Path(log.name)

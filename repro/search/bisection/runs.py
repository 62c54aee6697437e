"""Measure one job on any version: build ahead, and keep each answer so that none is had twice."""

import contextlib
import functools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from repro.environments import Recipe, cache
from repro.environments.commits import Commit
from repro.environments.providing import compute_recipe_key
from repro.errors import InvalidInputError, ReproError
from repro.files import write_atomically
from repro.measuring.inputs import Inputs, read_record
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.measuring.temporary_directory import create_temporary_directory
from repro.measuring.tracing import HOOKS
from repro.output import print_progress
from repro.search.bisection.cache_key import compute_cache_key, hash_code, hash_inputs
from repro.search.bisection.criterion import Criterion
from repro.search.bisection.prefetch import Builder
from repro.search.bisection.time_estimate import Pace


class _Kept(msgspec.Struct):
    measurement: Measurement
    inputs: Inputs
    state: str
    """Of the inputs, when the measurement ended."""
    commit: Commit | None = None


class Runs:
    """The bench that a real bisection works on. Use `open_runs`."""

    def __init__(
        self,
        job: Job,
        recipe_for: Callable[[str], Recipe],
        criterion: Criterion,
        kept: Path,
        scratch: Path,
    ) -> None:
        self._job, self._recipe_for, self._criterion = job, recipe_for, criterion
        self._kept, self._scratch = kept, scratch
        self._code = hash_code(job)
        self._entry = functools.cache(compute_recipe_key)
        self._pace = Pace()
        self._builder = Builder(self._create_job, self._pace)
        self._to_go = {False: 0, True: 0}
        """First runs, and repeats."""
        self._done: dict[tuple[str, bool], Measurement] = {}
        self.commits: dict[str, Commit | None] = {}

    def prepare(self, versions: Sequence[str], *, in_all: int, repeats: int) -> None:
        self._to_go = {False: in_all, True: repeats}
        self._builder.start(self._filter_unmeasured(versions))

    def anticipate(self, versions: Sequence[str], *, likely: bool) -> None:
        # Half of all guesses are wrong, and a wrong one is free only while a run goes on.
        if likely or self._pace.runs_outlast_builds():
            self._builder.guess(self._filter_unmeasured(versions))

    def close(self) -> None:
        self._builder.close()

    def measure(self, version: str, *, repeat: bool = False) -> Measurement:
        if (version, repeat) not in self._done:
            earlier = self._load_cached(version, repeat=repeat)
            measurement = self._done[version, repeat] = earlier or self._run(version, repeat=repeat)
            said = self._criterion.explain_unknown(measurement) or self._criterion.reading(
                measurement
            )
            notes = " again" * repeat + " (measured earlier)" * bool(earlier)
            print_progress(f"{version}{notes}: {said}")
        self._to_go[repeat] = max(0, self._to_go[repeat] - 1)
        return self._done[version, repeat]

    def log(self, version: str, *, repeat: bool = False) -> Path | None:
        log = self._kept / f"{self._get_cache_name(version, repeat)}.log"
        return log if log.exists() else None

    def _filter_unmeasured(self, versions: Sequence[str]) -> list[str]:
        new = (version for version in versions if (version, False) not in self._done)
        return [each for each in new if not self._load_cached(each, repeat=False)]

    def _get_cache_name(self, version: str, repeat: bool) -> str:
        return self._entry(self._recipe_for(version)) + "-repeat" * repeat

    def _load_cached(self, version: str, *, repeat: bool) -> Measurement | None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            stored = (self._kept / f"{self._get_cache_name(version, repeat)}.json").read_bytes()
            kept = msgspec.convert(json.loads(stored), _Kept)
            if kept.state == hash_inputs(kept.inputs, self._job):
                self.commits[version] = kept.commit
                return kept.measurement
        return None

    def _create_job(self, version: str) -> Job:
        return replace(self._job, environment=self._recipe_for(version))

    def _run(self, version: str, *, repeat: bool) -> Measurement:
        name = self._get_cache_name(version, repeat)
        log, record = (self._scratch / f"{name}.{kind}" for kind in ("log", "inputs"))
        self._to_go[repeat] = max(1, self._to_go[repeat])
        outlook = self._pace.format_outlook(self._to_go[False], self._to_go[True])
        print_progress(f"Trying {version}{' again' * repeat} ({outlook})")
        try:
            if build := self._builder.take(version):
                started = time.monotonic()
                self.commits[version] = build.result()
                self._pace.waits.append(time.monotonic() - started)
            # Releases are compared, and nothing is promised of a card, so no call is close.
            job = replace(self._create_job(version), inputs_record=record, fills_pool=True)
            started = time.monotonic()
            measurement = measure_job(job, log)
            self._pace.runs.append(time.monotonic() - started)
        except InvalidInputError:
            raise
        except ReproError as error:
            measurement = Measurement(
                outcome="unknown", reason=str(error), reason_code="not_run", device=self._job.device
            )
        if hash_code(self._job) != self._code:
            raise ReproError(f"{self._job.script} was edited during the bisection; start again")
        written = log.read_bytes() if log.exists() else f"{measurement.reason}\n".encode()
        write_atomically(self._kept / log.name, written)
        # What kept a version from answering may be gone next time, so only answers are kept.
        if (
            not self._criterion.explain_unknown(measurement) and HOOKS.exists()
        ):  # They record its files.
            inputs = read_record(record)
            kept = _Kept(
                measurement, inputs, hash_inputs(inputs, self._job), self.commits.get(version)
            )
            stored = json.dumps(msgspec.to_builtins(kept))
            write_atomically(self._kept / f"{name}.json", stored.encode())
        return replace(
            measurement, tensorflow=measurement.tensorflow or self._recipe_for(version).tensorflow
        )


@contextlib.contextmanager
def open_runs(
    job: Job,
    recipe_for: Callable[[str], Recipe],
    criterion: Criterion,
    results: Path,
    *,
    fresh: bool = False,
) -> Iterator[Runs]:
    name, description = (
        f"bisect-{compute_cache_key(job, results)}",
        f"Measurements of {job.script.name}",
    )
    with contextlib.ExitStack() as stack:
        kept = stack.enter_context(cache.acquire_entry(name, description, lambda _: None))
        stack.callback(cache.record_entry, kept, description)
        for answer in kept.glob("tensorflow-*.json") if fresh else ():
            answer.unlink(missing_ok=True)
        scratch = stack.enter_context(create_temporary_directory())
        yield stack.enter_context(
            contextlib.closing(Runs(job, recipe_for, criterion, kept, scratch))
        )

"""Build a bisection's environments beside its runs: those that come next, and those that may."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from repro.environments import cache, provide_environment
from repro.environments.commits import Commit, read_commit
from repro.measuring.job import Job
from repro.search.bisection.time_estimate import Pace
from repro.sizes import GIB

ROOM_FOR_A_BUILD = 3 * GIB


class Builder:
    def __init__(self, job_on: Callable[[str], Job], pace: Pace) -> None:
        self._job_on, self._pace = job_on, pace
        self._thread = ThreadPoolExecutor(1)
        self._builds: dict[str, Future[Commit | None]] = {}
        self._unwanted: dict[str, threading.Event] = {}
        self._closed = threading.Event()

    def start(self, versions: Sequence[str]) -> None:
        """Guesses at any other version are given up."""
        for version in self._unwanted.keys() - set(versions):
            self._unwanted.pop(version).set()
        for version in versions:
            self._builds[version] = self._thread.submit(self._build, version)

    def guess(self, versions: Sequence[str]) -> None:
        """This only fills the cache. If it fails, the real build tries again."""
        if versions and cache.has_room((len(versions) + len(self._builds)) * ROOM_FOR_A_BUILD):
            for version in versions:
                cancelled = self._unwanted.setdefault(version, threading.Event())
                self._thread.submit(self._guess, version, cancelled)

    def take(self, version: str) -> Future[Commit | None] | None:
        """The build that was started, which gives the commit or raises the build's error."""
        return self._builds.pop(version, None)

    def close(self) -> None:
        for event in (self._closed, *self._unwanted.values()):
            event.set()
        self._thread.shutdown(cancel_futures=True)

    def _guess(self, version: str, unwanted: threading.Event) -> None:
        if not unwanted.is_set():
            with provide_environment(self._job_on(version).environment, unwanted=unwanted):
                pass

    def _build(self, version: str) -> Commit | None:
        job, started = self._job_on(version), time.monotonic()
        if on_card := job.device == "gpu":
            from repro.measuring.devices import gpu

            gpu.select_gpu(job)
        with provide_environment(
            job.environment, cuda=on_card, unwanted=self._closed
        ) as environment:
            self._pace.builds.append(time.monotonic() - started)
            return read_commit(environment.site_packages)

"""Runs on disk: `runs/ID/` holds the logs, and one file of JSON lines from each process that wrote.

A line is added as each test ends, so whatever stops a run, the lines before it stand. No two
writers share a file name, so shards merge by being copied into one folder.
"""

import os
import re
import secrets
import shlex
import socket
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from filelock import FileLock, Timeout
from msgspec import Meta, Struct

from repro.errors import InvalidInputError
from repro.files import decode_json
from repro.results.migrations import migrate_run
from repro.results.records import Change, Result, Run, RunKind
from repro.sizes import MIB
from repro.traces.records import Timeline

FORMAT = 1


class Start(Struct, kw_only=True):
    format: int
    kind: RunKind = "suite"
    time: Annotated[datetime, Meta(tz=True)]
    host: str
    command: str = ""
    planned: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    by: str | None = None


class End(Struct, kw_only=True):
    time: datetime
    changes: tuple[Change, ...] = ()


class Line(Struct, omit_defaults=True):
    start: Start | None = None
    result: Result | None = None
    end: End | None = None


_TIMELINE = ".timeline"
_PART = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")


class RunWriter:
    """Adds to the run `run_id`, or to a new one. `planned` names the tests that will follow."""

    def __init__(
        self,
        results: Path,
        *,
        run_id: str | None = None,
        kind: RunKind = "suite",
        planned: Iterable[str] = (),
        shard: tuple[int, int] | None = None,
        by: str | None = None,
    ) -> None:
        now = datetime.now(UTC)
        self._part = f"{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
        self.folder = results / "runs" / (run_id or self._part)
        (self.folder / "logs" / self._part).mkdir(parents=True)
        self._path = self.folder / f"{self._part}.jsonl"
        # Held while writing, which tells `repro prune` to leave the run alone.
        self._lock = FileLock(self._path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire()
        command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        start = Start(
            format=FORMAT,
            kind=kind,
            time=now,
            host=socket.gethostname(),
            command=command.encode(errors="replace").decode(),
            planned=tuple(planned),
            shard=shard,
            by=by,
        )
        self._append(Line(start=start))

    def add(self, result: Result, log: bytes | None = None) -> Result:
        """Store a result and its log. Returns the result as stored, with the log's path."""
        if log is not None:
            name = re.sub(r"[^\w.@+-]", ".", result.name)
            result = msgspec.structs.replace(result, log=f"logs/{self._part}/{name}.log")
        # A timeline is large and rarely read, so it lies beside the log and is pruned with it.
        timeline, result = result.timeline, msgspec.structs.replace(result, timeline=None)
        self._append(Line(result=result))
        if log is not None:
            (file := self.folder / str(result.log)).write_bytes(log)
            if timeline:
                file.with_suffix(_TIMELINE).write_bytes(msgspec.json.encode(timeline))
        return result

    def finish(self, changes: Iterable[Change] = ()) -> None:
        self._append(Line(end=End(time=datetime.now(UTC), changes=tuple(changes))))
        self.close()

    def close(self) -> None:
        """Stop writing. Without `finish` the run stays marked as unfinished."""
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def _append(self, line: Line) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())


def require_results_directory(results: Path) -> None:
    """It need not exist yet."""
    if results.exists() and not results.is_dir():
        raise InvalidInputError(f"--results: {results} is not a folder")


def find_log_file(run: Run, result: Result, suffix: str = "") -> Path | None:
    """A result's log, unless that was pruned or its path leads out of the run."""
    with suppress(OSError, ValueError):
        log = run.folder / (result.log or "")
        path = log.with_suffix(suffix or log.suffix).resolve()
        if path.is_file() and path.is_relative_to(run.folder.resolve()):
            return path
    return None


def read_timeline(run: Run, result: Result) -> Timeline | None:
    with suppress(OSError, msgspec.DecodeError):
        if file := find_log_file(run, result, _TIMELINE):
            return decode_json(file.read_bytes(), Timeline)
    return None


def is_being_written(directory: Path) -> bool:
    try:
        for path in _list_part_paths(directory, ".lock"):
            with FileLock(path, blocking=False):
                pass
    except Timeout:
        return True
    return False


def list_run_directories(results: Path, up_to: str | None = None) -> list[Path]:
    """The runs' folders, oldest first, without reading them. `up_to` names the last one wanted."""
    first: dict[Path, tuple[str, int]] = {}
    for part in sorted(filter(_is_part, results.glob("runs/*/*.jsonl")), reverse=True):
        first[part.parent] = (part.name.partition("-")[0], part.stat().st_mtime_ns)
    directories = sorted(first, key=first.__getitem__)
    names = [directory.name for directory in directories]
    if up_to and up_to not in names:
        raise InvalidInputError(f"there is no run {up_to!r} in {results}")
    return directories[: names.index(up_to) + 1] if up_to else directories


def load_runs(results: Path) -> list[Run]:
    """Every run, oldest first. What cannot be read is left out, and named in `Run.damage`."""
    return sorted(map(load_run, list_run_directories(results)), key=lambda run: run.started)


def load_run(directory: Path) -> Run:
    damage: list[str] = []
    paths = sorted(filter(_is_part, directory.glob("*.jsonl")))
    if not paths:
        raise InvalidInputError(f"{directory} holds no run")
    parts = sorted((_read_part(path, damage) for path in paths), key=lambda part: part[0].time)
    starts = [start for start, _, _ in parts]
    results: dict[tuple[str, str], Result] = {}
    for result in (result for _, part, _ in parts for result in part):
        key = result.name, result.device
        results[key] = _merge_results(results[key], result) if key in results else result
    planned = dict.fromkeys(name for start in starts for name in start.planned)
    done = {name for name, _ in results}
    shards = {start.shard for start in starts if start.shard}
    absent = {(index + 1, count) for _, count in shards for index in range(count)} - shards
    missing = (
        *(name for name in planned if name not in done),
        *(f"shard {index}/{count}" for index, count in sorted(absent)),
    )
    run = Run(
        id=directory.name,
        folder=directory,
        kind=starts[0].kind,
        started=starts[0].time,
        host=", ".join(dict.fromkeys(start.host for start in starts)),
        command=starts[0].command,
        results=tuple(results.values()),
        finished=not missing and all(end for _, _, end in parts),
        missing=missing,
        damage=tuple(damage),
        changes=tuple(change for _, _, end in parts if end for change in end.changes),
        by=starts[0].by,
    )
    return migrate_run(run)


def _merge_results(earlier: Result, later: Result) -> Result:
    """Of two results of one test on one device, the worse counts, with the samples of both."""

    def rank(result: Result) -> int:
        if result.verdict == "error":  # One that kept the workload from starting may be retried.
            return 1 if result.seconds is None else 2
        return {"skipped": 0, "passed": 1, "failed": 3}[result.verdict]

    return msgspec.structs.replace(
        max(later, earlier, key=rank), samples=earlier.all_samples + later.all_samples
    )


def list_own_files(directory: Path, *, logs_only: bool = False) -> list[Path]:
    """What writers put in a run's folder, logs first. Anything else there is the user's."""
    parts, logs = _list_part_paths(directory, ".jsonl"), []
    for part in parts:
        if present := sorted(directory.glob(f"logs/{part.stem}/*")):
            named = {directory / result.log for result in _read_part(part, [])[1] if result.log}
            named |= {log.with_suffix(_TIMELINE) for log in named}
            logs += [log for log in present if log in named]
    return logs if logs_only else [*logs, *_list_part_paths(directory, ".lock"), *parts]


def delete_run(directory: Path, *, logs_only: bool = False) -> None:
    """Delete a run's own files, and the folders that this leaves empty."""
    log_folders = _list_part_paths(directory / "logs", "")
    for file in list_own_files(directory, logs_only=logs_only):
        file.unlink(missing_ok=True)
    for path in (*log_folders, directory / "logs", directory):
        with suppress(OSError):
            path.rmdir()


def _list_part_paths(directory: Path, suffix: str) -> list[Path]:
    found = directory.glob(f"*{suffix}")
    return sorted(path for path in found if _PART.fullmatch(path.name.removesuffix(suffix)))


def _is_part(path: Path) -> bool:
    """Training jobs write JSON lines too. A part has a writer's name, or else its first line."""
    if _PART.fullmatch(path.stem):
        return True
    with suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
        return decode_json(file.readline(MIB).removeprefix(BOM_UTF8), Line).start is not None
    return False


def _read_part(path: Path, damage: list[str]) -> tuple[Start, list[Result], End | None]:
    start, results, end = None, [], None
    for number, text in enumerate(path.read_bytes().removeprefix(BOM_UTF8).splitlines(), 1):
        try:
            line = decode_json(text.strip() or b"{}", Line)
        except msgspec.DecodeError as error:
            damage.append(f"{path.name}, line {number}: {error}")
            continue
        start, end = line.start or start, line.end or end
        if start and start.format > FORMAT:
            damage.append(f"{path.name}: format {start.format} needs a later release")
            break
        if line.result:
            results.append(line.result)
    if start is None:
        damage.append(f"{path.name}: its first line is lost")
        written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        start = Start(format=FORMAT, time=written, host="unknown")
    return start, results, end

"""The cache: folders that are built once, held while in use, and dropped least recently used first.

An entry counts only once its record exists, and the record is written last and removed first.
The cache may be a folder with other things in it, so only what bears our name or mark is removed.
"""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import platformdirs

from repro.errors import InvalidInputError, ReproError
from repro.files import stat_files, sum_file_sizes, write_atomically
from repro.output import print_progress
from repro.sizes import GIB, parse_size

if TYPE_CHECKING:
    from filelock import ReadWriteLock

DEFAULT_LIMIT_BYTES = 30 * GIB
DOWNLOADS = "tf-oom-repro-downloads"
RECORD = "entry.json"
MARK = ".tf-oom-repro"
"""Written first and removed last, so that an entry is known as ours while it has no record."""


class Entry(msgspec.Struct, frozen=True):
    name: str
    description: str
    size_bytes: int
    last_used: float = 0.0


def get_cache_directory() -> Path:
    chosen = os.getenv("REPRO_CACHE_DIR")
    default = platformdirs.user_cache_path("tf-oom-repro")
    return Path(chosen).expanduser().absolute() if chosen else default


def get_limit_bytes() -> int:
    try:
        return parse_size(os.getenv("REPRO_CACHE_LIMIT") or str(DEFAULT_LIMIT_BYTES))
    except InvalidInputError as error:
        raise InvalidInputError(f"REPRO_CACHE_LIMIT: {error}") from None


def compute_entry_name(label: str, *inputs: object) -> str:
    return f"{label}-{hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:10]}"


@contextlib.contextmanager
def acquire_entry(
    name: str,
    description: str,
    build: Callable[[Path], None],
    intact: Callable[[Path], bool] = Path.exists,
) -> Iterator[Path]:
    """The entry's folder, built first if need be, and safe from pruning while this is open."""
    directory, limit = _get_entry_directory(name), get_limit_bytes()

    def ready() -> bool:
        return _read_record(directory) is not None and intact(directory)

    with contextlib.closing(_create_usage_lock(name)) as in_use, in_use.read_lock():
        if not ready():
            with acquire_build_lock(name, description):
                if not ready():
                    _build_entry(directory, description, build)
            prune_cache(limit)
        (directory / RECORD).touch()
        yield directory


@contextlib.contextmanager
def acquire_downloads() -> Iterator[Path]:
    """Where the installers keep unpacked packages, which entries share through hard links."""
    with contextlib.closing(_create_usage_lock(DOWNLOADS)) as in_use, in_use.read_lock():
        yield get_cache_directory() / DOWNLOADS


def list_entries() -> list[Entry]:
    """The finished entries, least recently used first."""
    found = filter(None, map(_read_record, _get_entry_directory("").glob("*")))
    return sorted(found, key=lambda entry: entry.last_used)


def count_unshared_bytes() -> int:
    """The size of the downloads that no entry shares."""
    files = stat_files(get_cache_directory() / DOWNLOADS)
    return sum(file.st_size for file in files if file.st_nlink == 1)


def has_room(size_bytes: int) -> bool:
    """Whether so much more would push nothing out of the cache, and leave as much disk free."""
    used = sum(entry.size_bytes for entry in list_entries())
    free = shutil.disk_usage(get_cache_directory()).free
    return used + size_bytes <= get_limit_bytes() and 2 * size_bytes <= free


def prune_cache(limit: int) -> list[Entry]:
    """Bring the cache within the limit, as far as what is in use allows. Returns what went."""
    finished = list_entries()
    for mark in _get_entry_directory("").glob(f"*/{MARK}"):
        if not _read_record(mark.parent):
            _remove_unless_held(mark.parent, unless=mark.with_name(RECORD))
    total = sum(entry.size_bytes for entry in finished)
    removed = []
    for entry in finished:
        if total > limit and _remove_unless_held(_get_entry_directory(entry.name)):
            total -= entry.size_bytes
            removed.append(entry)
    if not limit or total + count_unshared_bytes() > limit:
        _remove_unless_held(get_cache_directory() / DOWNLOADS)
    return removed


def record_entry(directory: Path, description: str) -> None:
    """Mark an entry as finished, at its present size."""
    entry = Entry(directory.name, description, sum_file_sizes(directory))
    write_atomically(directory / RECORD, msgspec.json.encode(entry))


def _get_entry_directory(name: str) -> Path:
    return get_cache_directory() / "environments" / name


def _read_record(directory: Path) -> Entry | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        entry = msgspec.json.decode((directory / RECORD).read_bytes(), type=Entry)
        if entry.name == directory.name:
            return msgspec.structs.replace(entry, last_used=(directory / RECORD).stat().st_mtime)
    return None


def _build_entry(directory: Path, description: str, build: Callable[[Path], None]) -> None:
    if any(directory.glob("*")) and not ((directory / MARK).exists() or _read_record(directory)):
        raise ReproError(
            f"{description} belongs in {directory}, which holds files that repro "
            f"did not mark as its"
            " own; move that folder away, or set REPRO_CACHE_DIR to another one"
        )
    _remove_entry(directory)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MARK).touch()
    try:
        build(directory)
    except BaseException:
        _remove_entry(directory)
        raise
    record_entry(directory, description)


def _get_lock_file(name: str) -> Path:
    directory = get_cache_directory() / "locks"
    directory.mkdir(parents=True, exist_ok=True)
    return directory / name


def _create_usage_lock(name: str) -> ReadWriteLock:
    from filelock import ReadWriteLock

    return ReadWriteLock(_get_lock_file(f"{name}.use"), is_singleton=False)


@contextlib.contextmanager
def acquire_build_lock(name: str, description: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(_get_lock_file(f"{name}.build"))
    try:
        turn = lock.acquire(blocking=False)
    except Timeout:
        print_progress(f"Waiting for {description}, which is being built")
        turn = lock.acquire()
    with turn:
        yield


def _remove_unless_held(directory: Path, unless: Path | None = None) -> bool:
    from filelock import Timeout

    with (
        contextlib.suppress(Timeout),
        contextlib.closing(_create_usage_lock(directory.name)) as in_use,
        in_use.write_lock(blocking=False),
    ):
        if not (unless and unless.exists()):
            _remove_entry(directory)
            return True
    return False


def _remove_entry(directory: Path) -> None:
    if directory.is_symlink():  # The user moved it to another disk; the copy there is theirs.
        directory.unlink()
    elif directory.is_dir():
        with contextlib.suppress(OSError):  # The disk may be full.
            (directory / MARK).touch()
        (directory / RECORD).unlink(missing_ok=True)
        for part in filter(Path.is_dir, list(directory.iterdir())):
            with contextlib.suppress(OSError):  # Renamed, so that half of it is never used.
                part = part.rename(directory / uuid.uuid4().hex)
            shutil.rmtree(part, ignore_errors=True)
        shutil.rmtree(directory, ignore_errors=True)

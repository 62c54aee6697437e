"""When an earlier measurement may stand for a new one: everything that it depended on, hashed."""

import contextlib
import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec

import repro
from repro.environments import get_cache_directory
from repro.measuring.inputs import Inputs, find_string_literals
from repro.measuring.job import Job
from repro.measuring.sources import list_source_files
from repro.output import print_progress

MAX_FILES = 50_000

_RUNTIME_VARIABLES = re.compile(r"(TF|XLA|CUDA|CUDNN|KERAS|OMP|MALLOC|LD|NVIDIA)_|PYTHON")
_PACKAGE = Path(repro.__file__).parent
_NO_INPUTS = (".pyc", ".log", ".md", ".whl")


def hash_code(job: Job) -> str:
    """Covers the script and the local modules that it imports."""
    return _hash_bytes(file.read_bytes() for file in _list_sources(job))


def compute_cache_key(job: Job, results: Path) -> str:
    """Covers the job, its code, the files around it and those that it names, and our own code.

    Libraries read data in C++, unseen, so every file around the script is taken for an input.
    """
    named = {
        *find_string_literals(_list_sources(job)),
        *(argument.rpartition("=")[2] for argument in job.args),
    }
    inherited = os.environ if job.inherit_variables else {}
    variables = {n: v for n, v in inherited.items() if n in named or _RUNTIME_VARIABLES.match(n)}
    directories = _list_directories(job)
    files = list(islice(_walk_files(directories, but=[results, get_cache_directory()]), MAX_FILES))
    if len(files) == MAX_FILES:
        print_progress(f"With {MAX_FILES:,} files around the script, no measurement is reused")
        return secrets.token_hex(8)
    files += [
        directory / name for directory in directories for name in named | {*variables.values()}
    ]
    stamps = {str(file): stamp for file in files if (stamp := _stamp_file(file))}
    ours = _hash_bytes(file.read_bytes() for file in sorted(_walk_files([_PACKAGE], but=[])))
    cards = []
    if job.device == "gpu":
        from repro.measuring.devices import nvml

        cards = [(card.uuid, card.driver) for card in nvml.list_visible_gpus()]
    return _hash_values([job, hash_code(job), variables, stamps, ours, cards])


def hash_inputs(inputs: Inputs, job: Job) -> str:
    """Covers what one run asked for, wherever it is and however the name was made."""
    changing = ("/proc/", "/sys/", "/dev/", f"{tempfile.gettempdir()}/repro-")
    files = [Path(name) for name in inputs.files if not name.startswith(changing)]
    directories = _list_directories(job)
    stamps = [
        _stamp_file(file) or (file not in directories and _list_directory(file)) for file in files
    ]
    inherited = os.environ if job.inherit_variables else {}
    return _hash_values([stamps, [inherited.get(name) for name in inputs.variables]])


def _list_sources(job: Job) -> list[Path]:
    path = os.getenv("PYTHONPATH", "") if job.inherit_variables else ""
    more = map(Path, filter(None, path.split(os.pathsep)))
    return list_source_files(
        job.script, [*job.import_paths, *more, *_list_module_roots(job)], job.form
    )


def _list_module_roots(job: Job) -> list[Path]:
    return [job.directory] if job.directory and job.form == "module" else []


def _list_directories(job: Job) -> list[Path]:
    return sorted({path.resolve() for path in (job.directory, job.script.parent) if path})


def _walk_files(tops: Iterable[Path], but: Iterable[Path]) -> Iterator[Path]:
    """Without hidden folders, virtual environments and what is never an input."""
    left_out = {path.resolve() for path in but}
    for top in tops:
        for directory, below, names in os.walk(top):
            inner = (Path(directory, name) for name in below if not name.startswith("."))
            below[:] = [p.name for p in inner if p not in left_out and not _is_venv(p)]
            yield from (Path(directory, name) for name in names if not name.endswith(_NO_INPUTS))


def _is_venv(directory: Path) -> bool:
    return os.access(directory / "pyvenv.cfg", os.F_OK)


def _stamp_file(file: Path) -> tuple[int, int] | None:
    """Data may be large, so its size and the time of its last change stand for its content."""
    with contextlib.suppress(OSError, ValueError):
        if file.is_file() and file.suffix != ".pyc":
            return file.stat().st_size, file.stat().st_mtime_ns
    return None


def _list_directory(directory: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError):
        return sorted(path.name for path in directory.iterdir() if path.name != "__pycache__")
    return []


def _hash_values(facts: object) -> str:
    return _hash_bytes([ascii(msgspec.to_builtins(facts, enc_hook=str, order="sorted")).encode()])


def _hash_bytes(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:16]

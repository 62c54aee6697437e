"""Decide which runs are confined, and prepare the settings that the child applies."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from repro.child.request import Confinement
from repro.measuring import network_gate
from repro.measuring.job import Job

_DEVICE_PATTERNS = ("nvidia*", "nvhost*", "nvmap", "nvgpu", "dxg", "dri")
_DAEMON_DIRECTORIES = ("/run/nvidia-persistenced", "/run/nvidia-fabricmanager")


def discards_writes(job: Job) -> bool:
    return _has_to_be_confined(job) and os.environ.get("REPRO_UNCONFINED") != "1"


@contextlib.contextmanager
def prepare_confinement(job: Job, scratch: Path) -> Iterator[Confinement]:
    """Yield the settings for one child process, and serve its network gate meanwhile."""
    is_confined = _has_to_be_confined(job)
    driver_paths = []
    if is_confined and job.device == "gpu":
        driver_paths = find_driver_paths({**os.environ, **job.variables}, job.directory or scratch)
    closes_network = is_confined and not job.network
    with (
        network_gate.serve_gate(driver_paths)
        if closes_network
        else contextlib.nullcontext() as gate
    ):
        yield Confinement(
            scratch=str(scratch),
            discards_writes=discards_writes(job),
            network_gate=gate,
            program_directory=str(job.script.resolve().parent),
            driver_paths=[str(path) for path in driver_paths],
        )


def find_driver_paths(variables: Mapping[str, str], working_directory: Path) -> list[Path]:
    """Return the driver's device files, its kernel cache and the directories of its sockets."""
    kernel_cache = working_directory / (variables.get("CUDA_CACHE_PATH") or Path.home() / ".nv")
    with contextlib.suppress(OSError):  # A confined driver could not create it.
        kernel_cache.mkdir(parents=True, exist_ok=True)
    mps_directory = Path(variables.get("CUDA_MPS_PIPE_DIRECTORY") or "/tmp/nvidia-mps")
    paths = [kernel_cache, mps_directory, *map(Path, _DAEMON_DIRECTORIES)]
    paths += [path for pattern in _DEVICE_PATTERNS for path in Path("/dev").glob(pattern)]
    existing = [path.resolve() for path in paths if os.access(path, os.F_OK)]
    # A cache that was pointed at the project or the home directory must not expose them.
    protected = (working_directory.resolve(), Path.home().resolve())
    return [path for path in existing if not any(own.is_relative_to(path) for own in protected)]


def _has_to_be_confined(job: Job) -> bool:
    return not job.trusted and (job.device == "sim" or not job.has_side_effects)

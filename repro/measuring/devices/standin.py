"""Lay out a folder in which the stand-in library poses as every CUDA library."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from repro.child.records import Estimate
from repro.environments.versions import Pair
from repro.errors import UnsupportedError
from repro.measuring.cards import Card

LIBRARY = Path(__file__).parents[2] / "standin" / "libstandin.so"
DRIVER_NAMES = ("libcuda.so.1", "libcuda.so", "libnvidia-ml.so.1")


class Driver(NamedTuple):
    """By default, one that every release can use."""

    cuda: Pair = (12, 9)
    has_virtual_memory: bool = True
    refused_from_bytes: int = 0
    """It refuses this much virtual memory at once, as under WSL2. Zero for no such limit."""
    pid_offset: int = 0
    """NVML adds this to each process id, as it reports the host's ids inside a container."""
    process_list: Literal["compute", "mps", "none"] = "compute"
    """The list in which NVML has the processes."""


_DEFAULT_DRIVER = Driver()


def require_standin() -> None:
    if not LIBRARY.exists():
        raise UnsupportedError(
            "the simulator is not in this installation: it needs Linux on x86-64, and a package "
            "installed with pip. Only devices gpu and cpu can run here."
        )


def list_toolkit_names(cuda: Pair, cudnn: Pair) -> list[str]:
    """The names by which a release may ask for its libraries, whose versions are their own."""
    major, minor = cuda
    versions = {f"{major}.{minor}", f"{major}.0", *map(str, range(min(10, major), major + 1))}
    libraries = ("cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse")
    names = [f"lib{name}.so.{version}" for name in libraries for version in sorted(versions)]
    return [*names, f"libcudnn.so.{cudnn[0]}", f"libnvJitLink.so.{major}"]


def get_card_uuid(index: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, str(index))}"


def install_driver(
    directory: Path,
    cards: Sequence[Card],
    cuda: Pair = (12, 5),
    cudnn: Pair = (9, 3),
    driver: Driver = _DEFAULT_DRIVER,
) -> dict[str, str]:
    """Under these, a new process finds a driver and NVML with these cards."""
    require_standin()
    directory.mkdir(parents=True, exist_ok=True)
    lines = [
        f"{_encode_cuda_version(cuda)} {cudnn[0]} {cudnn[1]} "
        f"{_encode_cuda_version(driver.cuda)} {driver.has_virtual_memory:d} "
        f"{driver.refused_from_bytes} "
        f"{driver.pid_offset} {driver.process_list}"
    ] + [
        f"{get_card_uuid(index)} {card.memory_bytes} {card.context_bytes} "
        f"{card.capability[0]} {card.capability[1]} {card.multiprocessors} {card.name}"
        for index, card in enumerate(cards)
    ]
    (directory / "machine").write_text("\n".join(lines) + "\n")
    create_library_aliases(directory, DRIVER_NAMES)
    return {"LD_LIBRARY_PATH": str(directory)}


def create_library_aliases(directory: Path, names: Sequence[str]) -> None:
    for name in names:
        (directory / name).unlink(missing_ok=True)
        (directory / name).symlink_to(LIBRARY)


def read_refused_calls(directory: Path) -> tuple[str, ...]:
    return _read_distinct_lines(directory / "refused")


def read_estimates(directory: Path) -> tuple[Estimate, ...]:
    lines = _read_distinct_lines(directory / "estimates")
    return tuple(Estimate(*line.split(" ", 1)) for line in lines)


def _read_distinct_lines(file: Path) -> tuple[str, ...]:
    return tuple(dict.fromkeys(file.read_text().splitlines())) if file.exists() else ()


def _encode_cuda_version(cuda: Pair) -> int:
    return cuda[0] * 1000 + cuda[1] * 10

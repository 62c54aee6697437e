"""The real cards: which ones CUDA shows this process, and what NVML says of their memory."""

import contextlib
import ctypes
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pynvml

from repro.errors import ReproError

WSL_DEVICE = Path("/dev/dxg")
"""Under WSL2, and in its containers, the driver reaches every card through this."""

_COMPUTE_CAPABILITY_ATTRIBUTES = (75, 76)
_VIRTUAL_MEMORY_ATTRIBUTE = 102


class Gpu(NamedTuple):
    uuid: str
    name: str
    total_bytes: int
    free_bytes: int | None
    """None where NVML is absent or will not say, as on Jetson boards."""
    capability: tuple[int, int]
    driver: str | None
    cuda: tuple[int, int]
    """The newest CUDA that the driver supports."""
    has_virtual_memory: bool
    """CUDA's virtual memory management, which some vGPU profiles lack."""
    under_wsl: bool


def list_visible_gpus() -> list[Gpu]:
    """At least one card. CUDA lists them, since only it knows what CUDA_VISIBLE_DEVICES means."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise ReproError("the NVIDIA driver (libcuda.so.1) is not installed") from None
    _check_status(cuda, cuda.cuInit(0))
    gpus = [
        _describe_gpu(cuda, ordinal) for ordinal in range(_query_driver(cuda, "cuDeviceGetCount"))
    ]
    if not gpus:
        raise ReproError("the driver shows no card")
    return gpus


@contextlib.contextmanager
def open_handle(card_uuid: str) -> Iterator[Any]:
    """NVML's handle for a card. Raises NVMLError where NVML is missing or does not know it."""
    pynvml.nvmlInit()
    try:
        yield pynvml.nvmlDeviceGetHandleByUUID(card_uuid)
    finally:
        pynvml.nvmlShutdown()


def _describe_gpu(cuda: ctypes.CDLL, ordinal: int) -> Gpu:
    card = _query_driver(cuda, "cuDeviceGet", ordinal)
    name = ctypes.create_string_buffer(256)
    _check_status(cuda, cuda.cuDeviceGetName(name, len(name), card))
    total = _query_driver(cuda, "cuDeviceTotalMem_v2", card, kind=ctypes.c_size_t)
    major, minor = (
        _query_driver(cuda, "cuDeviceGetAttribute", attribute, card)
        for attribute in _COMPUTE_CAPABILITY_ATTRIBUTES
    )
    version = _query_driver(cuda, "cuDriverGetVersion")
    card_uuid = _read_uuid(cuda, card)
    free = driver = None
    with contextlib.suppress(pynvml.NVMLError), open_handle(card_uuid) as handle:
        driver = pynvml.nvmlSystemGetDriverVersion()
        free = pynvml.nvmlDeviceGetMemoryInfo(handle).free
    supported = version // 1000, version % 1000 // 10
    # A driver before CUDA 10.2 does not know the attribute.
    virtual = supported >= (10, 2) and _query_driver(
        cuda, "cuDeviceGetAttribute", _VIRTUAL_MEMORY_ATTRIBUTE, card
    )
    return Gpu(
        uuid=card_uuid,
        name=name.value.decode(),
        total_bytes=total,
        free_bytes=free,
        capability=(major, minor),
        driver=driver,
        cuda=supported,
        has_virtual_memory=bool(virtual),
        under_wsl=WSL_DEVICE.exists(),
    )


def _read_uuid(cuda: ctypes.CDLL, card: int) -> str:
    """The second call, in drivers for CUDA 11.4 and later, names a MIG instance, not its card."""
    whole, part = ctypes.create_string_buffer(16), ctypes.create_string_buffer(16)
    _check_status(cuda, cuda.cuDeviceGetUuid(whole, card))
    _check_status(cuda, getattr(cuda, "cuDeviceGetUuid_v2", cuda.cuDeviceGetUuid)(part, card))
    return f"{'GPU' if part.raw == whole.raw else 'MIG'}-{uuid.UUID(bytes=part.raw)}"


def _query_driver(cuda: ctypes.CDLL, call: str, *arguments: int, kind: Any = ctypes.c_int) -> int:
    answer = kind()
    _check_status(cuda, cuda[call](ctypes.byref(answer), *arguments))
    return int(answer.value)


def _check_status(cuda: ctypes.CDLL, status: int) -> None:
    if status:
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        setting = "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"
        raise ReproError(
            f"the driver says {(name.value or b'error %d' % status).decode()}{setting}"
        )

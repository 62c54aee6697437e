"""What the driver says of the first visible card, and what its allocations really take."""

import contextlib
import re
from collections.abc import Callable, Iterator
from ctypes import c_float, c_int, c_size_t, c_void_p
from typing import Any

from repro.calibration.library import Library, create_array
from repro.measuring.devices import standin
from repro.sizes import MIB

_ABI = standin.LIBRARY.with_name("cuda_abi.h")
_PINNED, _ON_DEVICE = 1, 1


class Driver(Library):
    def __init__(self) -> None:
        super().__init__("libcuda.so.1")
        self("cuInit", 0)

    def query_attributes(self) -> dict[str, int]:
        """Those that the stand-in answers. An old driver does not know the later ones."""
        found = {}
        for name, number in re.findall(r"DEVICE_ATTRIBUTE_(\w+) = (\d+)", _ABI.read_text()):
            value = create_array(c_int, 0)
            if not self.raw.cuDeviceGetAttribute(value, int(number), 0):
                found[name.lower()] = value[0]
        return found

    def start_context(self) -> None:
        self("cuCtxSetCurrent", self("cuDevicePrimaryCtxRetain", c_void_p, 0))

    def query_free_bytes(self) -> int:
        return int(self("cuMemGetInfo_v2", c_size_t, create_array(c_size_t, 0)))

    def query_granularity(self) -> int:
        properties = create_array(c_int, _PINNED, 0, _ON_DEVICE, *[0] * 5)
        return int(self("cuMemGetAllocationGranularity", c_size_t, properties, 1))

    def measure_odd_allocation(self) -> int:
        before = self.query_free_bytes()
        with self.allocate_memory(3 * MIB + 1):
            return before - self.query_free_bytes()

    @contextlib.contextmanager
    def allocate_memory(self, size: int) -> Iterator[c_void_p]:
        address = self("cuMemAlloc_v2", c_void_p, c_size_t(max(size, 1)))
        try:
            yield address
        finally:
            self("cuMemFree_v2", address)

    def time_milliseconds(self, work: Callable[[], Any]) -> float:
        """On the card's own clock, and after a first run that loads the kernels."""
        start, end = (self("cuEventCreate", c_void_p, 0) for _ in range(2))
        work()
        self("cuEventRecord", start, None)
        work()
        self("cuEventRecord", end, None)
        self("cuEventSynchronize", end)
        return float(self("cuEventElapsedTime", c_float, start, end))

"""The allocator's peak before 2.5, which has no call for it. These releases no longer change."""

import ctypes
from pathlib import Path
from typing import Any, Optional

from ..patching import get_release, import_internal


def read_peak_bytes() -> Optional[int]:
    files = (
        Path(import_internal("framework.ops").__file__)
        .parents[2]
        .glob("libtensorflow_framework.so*")
    )
    library = ctypes.CDLL(str(next(files)))

    def call(name: str, *arguments: Any) -> ctypes.c_void_p:
        function = library["_ZN10tensorflow" + name]
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def address(name: str) -> int:
        return ctypes.addressof(ctypes.c_char.in_dll(library, name))

    owner = "15GPUProcessState" if get_release() >= (1, 10) else "12ProcessState"
    singleton = "9singletonEPS0_" if get_release() >= (1, 13) else "9singletonEv"
    allocator = call(
        owner + "15GetGPUAllocatorERKNS_10GPUOptionsENS_3gtl7IntTypeINS_12TfGpuId_tag_EiEEm",
        call(owner + singleton, None),
        ctypes.c_void_p(address("_ZN10tensorflow29_GPUOptions_default_instance_E")),
        0,
        ctypes.c_size_t(0),
    )
    methods = ctypes.cast(allocator, ctypes.POINTER(ctypes.c_size_t))[0]
    if methods != address("_ZTVN10tensorflow15GPUBFCAllocatorE") + 16:
        return None
    # AllocatorStats starts with allocations, bytes in use and the peak; from 1.14, after a flag.
    stats = (ctypes.c_int64 * 32)()
    if get_release() >= (1, 14):
        call("12BFCAllocator8GetStatsEv", stats, allocator)
        return int(stats[3])
    call("12BFCAllocator8GetStatsEPNS_14AllocatorStatsE", allocator, stats)
    return int(stats[2])

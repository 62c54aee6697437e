"""Read the allocator's limit and peak, once the program has ended."""

import resource
import sys
from pathlib import Path
from typing import Any, Dict, Optional

from . import patches
from .legacy import statistics
from .patching import get_release, import_internal

# Up to 1.11, each session takes a scratch buffer from the GPU whether it uses the GPU or not.
_IDLE_PEAK_BYTES = 4 * 1280
_peaks_before_reset: Dict[str, int] = {}


def preserve_peak_across_resets(device: str) -> None:
    """A program that measures its own steps can set the allocator's peak back."""

    @patches.install_patch(patches.RESET_STATS)
    def reset(original: Any, *args: Any, **options: Any) -> None:
        _peaks_before_reset[device] = _read_device_peak(device) or 0
        original(*args, **options)


def read_gpu(config: Any) -> Dict[str, Any]:
    """Listing devices makes no new allocator, so it shows the pool that the run really had."""
    devices = import_internal("client.device_lib").list_local_devices(config)
    pools = [device.memory_limit for device in devices if device.device_type == "GPU"]
    if not pools:
        return {}
    peak = _read_device_peak("GPU:0") if get_release() >= (2, 5) else statistics.read_peak_bytes()
    idle = _IDLE_PEAK_BYTES if get_release() < (1, 12) else 0
    return {"pool_bytes": pools[0], "peak_bytes": peak, "used_gpu": peak is None or peak > idle}


def read_cpu() -> Dict[str, Any]:
    return {"peak_bytes": (_read_device_peak("CPU:0") or None) if get_release() >= (2, 5) else None}


def read_host_peak() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the size of the process that spawned this one.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def _read_device_peak(device: str) -> Optional[int]:
    try:
        peak = int(import_internal("eager.context").context().get_memory_info(device)["peak"])
    except ValueError:  # This allocator keeps no statistics.
        return None
    return max(peak, _peaks_before_reset.get(device, 0))

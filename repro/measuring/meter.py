"""Watch through NVML what a run holds of its card.

The meter is a process of its own, so that it loads the NVML of the run's device, real or not.
The probe sends it its process id, and then three empty lines: before the context exists, before the
pool does, and when the script ends. It waits for each to be answered.
When its input closes, the meter prints a Reading.
"""

import contextlib
import ctypes.util
import io
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pynvml

from repro.measuring.devices import nvml

POLL_SECONDS = 0.1


class Reading(NamedTuple):
    reserved_bytes: int | None = None
    context_bytes: int | None = None
    whole_card: bool = False
    """NVML named no process of the run's, so the figures are the change in the card's total use."""
    other_processes: Sequence[int] = ()
    """Those that the script started, and that held some of the card."""
    foreign_process_count: int = 0
    """How many processes began to use the card under ids that are not the run's."""
    driver_processes: Sequence[int] = ()
    """Where NVML does not use our process ids: the script's children that loaded the driver."""

    def has_unprobed_process(self, probed_pids: Collection[int | None]) -> bool:
        """Whether a process of the script's used the card, and is not among `probed_pids`."""
        if any(pid not in probed_pids for pid in self.other_processes):
            return True
        has_suspect = any(pid not in probed_pids for pid in self.driver_processes)
        return has_suspect and self.foreign_process_count > len(probed_pids)


class Meter:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self.descriptors = (process.stdin.fileno(), process.stdout.fileno())

    def follow(self, pid: int) -> None:
        os.write(self.descriptors[0], b"%d\n" % pid)

    def mark(self) -> None:
        os.write(self.descriptors[0], b"\n")
        os.read(self.descriptors[1], 1)

    def read(self) -> Reading:
        printed = self._process.communicate(timeout=60)[0]
        return Reading(*json.loads(printed)) if printed.strip() else Reading()


@contextlib.contextmanager
def start_meter(card_uuid: str, variables: Mapping[str, str]) -> Iterator[Meter]:
    command = [sys.executable, "-m", __name__, card_uuid]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **variables},
        cwd="/",
        start_new_session=True,
    ) as process:
        try:
            yield Meter(process)
        finally:
            process.kill()


def _serve_readings(card_uuid: str) -> Reading:
    with contextlib.ExitStack() as stack:
        driver_file, handle = _find_driver_file(), None
        with contextlib.suppress(pynvml.NVMLError):
            handle = stack.enter_context(nvml.open_handle(card_uuid))
        sampler = _Sampler(handle, driver_file)
        pid = int(io.FileIO(0, closefd=False).readline() or 0)  # Unbuffered, for select.
        while True:
            is_mark = bool(select.select([0], [], [], POLL_SECONDS)[0])
            if is_mark and not os.read(0, 1):
                return sampler.summarize(pid)
            sampler.sample(pid, is_mark=is_mark)
            if is_mark:
                os.write(1, b"\n")


class _Sampler:
    def __init__(self, handle: Any, driver_file: bytes | None) -> None:
        self._handle, self._driver_file = handle, driver_file
        self._idle_bytes = _read_used_bytes(handle)
        self._initial_pids = set(_list_holders(handle))
        self._marks: list[tuple[dict[int, int | None], int | None]] = []
        self._peaks: dict[int, int] = {}
        """By the process id that NVML gives."""
        self._card_peak_bytes = 0
        self._children: set[int] = set()
        self._driver_processes: set[int] = set()

    def sample(self, main_pid: int, *, is_mark: bool) -> None:
        holders, used_bytes = _list_holders(self._handle), _read_used_bytes(self._handle)
        for pid in holders:
            sizes = (self._peaks.get(pid), holders[pid], _read_accounted_peak(self._handle, pid))
            self._peaks[pid] = max(filter(None, sizes), default=0)
            if pid != main_pid and _get_session_id(pid) == main_pid:
                self._children.add(pid)
        if not (main_pid in self._peaks or self._children) and self._driver_file:
            self._driver_processes |= _list_driver_processes(main_pid, self._driver_file)
        growth = None
        if used_bytes is not None and self._idle_bytes is not None:
            growth = used_bytes - self._idle_bytes
            self._card_peak_bytes = max(self._card_peak_bytes, growth)
        if is_mark:
            self._marks.append((holders, growth))

    def summarize(self, main_pid: int) -> Reading:
        foreign_pids = self._peaks.keys() - self._initial_pids - self._children - {main_pid}
        uses_our_pids = main_pid in self._peaks or bool(self._children)
        if not uses_our_pids and len(self._marks) > 1:
            # In a container, the main process is the one that appeared as it made its context.
            appeared = self._marks[1][0].keys() - self._marks[0][0].keys()
            main_pid = appeared.pop() if len(appeared) == 1 else main_pid
        own_bytes = max(self._peaks.get(pid, 0) for pid in (main_pid, *self._children))
        context_bytes = None
        if len(self._marks) > 2:
            holders, growth = self._marks[1]
            context_bytes = holders.get(main_pid) if own_bytes else growth
        reserved_bytes = own_bytes or self._card_peak_bytes
        return Reading(
            reserved_bytes=reserved_bytes or None,
            context_bytes=max(0, context_bytes or 0) or None,
            whole_card=bool(reserved_bytes and not own_bytes),
            other_processes=list(self._children),
            foreign_process_count=len(foreign_pids),
            driver_processes=[] if uses_our_pids else list(self._driver_processes),
        )


def _list_holders(handle: Any) -> dict[int, int | None]:
    """Return the bytes that each process holds. Clients of MPS have a list of their own."""
    holders: dict[int, int | None] = {}
    for list_processes in (
        pynvml.nvmlDeviceGetComputeRunningProcesses,
        pynvml.nvmlDeviceGetMPSComputeRunningProcesses,
    ):
        with contextlib.suppress(pynvml.NVMLError):
            processes = list_processes(handle) if handle else ()
            holders |= {process.pid: process.usedGpuMemory for process in processes}
    return holders


def _read_accounted_peak(handle: Any, pid: int) -> int | None:
    """In accounting mode, the driver keeps the peak that polling could miss."""
    with contextlib.suppress(pynvml.NVMLError):
        peak_bytes: int | None = pynvml.nvmlDeviceGetAccountingStats(handle, pid).maxMemoryUsage
        return peak_bytes
    return None


def _find_driver_file() -> bytes | None:
    """Return the driver's path, as /proc shows it in a process that has loaded it."""
    with contextlib.suppress(OSError, StopIteration):
        ctypes.CDLL("libcuda.so.1")
        loaded = next(path for path in ctypes.util.dllist() if path.endswith("libcuda.so.1"))
        return bytes(Path(loaded).resolve())
    return None


def _list_driver_processes(main_pid: int, driver_file: bytes) -> set[int]:
    pids = set()
    for process in Path("/proc").glob("[0-9]*"):
        pid = int(process.name)
        with contextlib.suppress(OSError):
            is_child = pid != main_pid and _get_session_id(pid) == main_pid
            if is_child and driver_file in (process / "maps").read_bytes():
                pids.add(pid)
    return pids


def _read_used_bytes(handle: Any) -> int | None:
    with contextlib.suppress(pynvml.NVMLError):
        if handle:
            return int(pynvml.nvmlDeviceGetMemoryInfo(handle).used)
    return None


def _get_session_id(pid: int) -> int | None:
    """Early 535 drivers list processes in another layout, so an id can be any number."""
    with contextlib.suppress(OSError, OverflowError):
        return os.getsid(pid)
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # With the harness gone, end without a word.
    print(json.dumps(_serve_readings(sys.argv[1])))

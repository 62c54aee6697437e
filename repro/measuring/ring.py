"""Empty each process's ring of events while the program runs, and replay what comes."""

import contextlib
import mmap
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from repro.sizes import MIB

if TYPE_CHECKING:
    from repro.traces.replay import Replay
    from repro.traces.xla import Program

DUMPS = "xla"
"""The folder for XLA's dumps, beside the ring."""
# The layout in repro/hooks/ring.c. The file is sparse, so a short run fills little of it.
EVENTS, _EVENT_BYTES, _HEADER_BYTES = 2**18, 64, 64
_WRITTEN, _READ, _NAMES_USED, _NOTES_USED, _, _PEAK_REGION_BYTES = range(6)
_NAMES_AT = _HEADER_BYTES + EVENTS * _EVENT_BYTES
_NOTES_AT = _NAMES_AT + 32 * MIB
FILE_BYTES = _NOTES_AT + 64 * MIB
BATCH = EVENTS // 4
"""While the program runs, no fewer are replayed at once."""
_POLL_SECONDS = 0.02


class Trace(NamedTuple):
    replay: Replay
    kernels: bytes
    notes: bytes
    programs: list[Program]
    region_bytes: int
    """The most that the pool had taken from the driver. 0 if this build does not show it."""


@contextlib.contextmanager
def start_reader(processes: Path) -> Iterator[Future[dict[Path, Trace]]]:
    """The trace of each process, by its folder, is there once this has closed."""
    ended = threading.Event()
    with ThreadPoolExecutor(1) as reader:
        try:
            yield reader.submit(_read_rings, processes, ended)
        finally:
            ended.set()


def _read_rings(processes: Path, ended: threading.Event) -> dict[Path, Trace]:
    # Imported here, NumPy loads while TensorFlow does.
    from repro.traces import summary  # noqa: F401 - it is wanted next

    rings: dict[Path, _Ring] = {}

    def each_ring() -> Iterator[_Ring]:
        for file in processes.glob("*/ring"):
            yield rings.get(file.parent) or rings.setdefault(file.parent, _Ring(file))

    last = False
    try:
        while not last:
            last = ended.wait(_POLL_SECONDS)
            for ring in each_ring():
                ring.take(at_least=1 if last else BATCH)
    finally:
        while not ended.wait(_POLL_SECONDS):  # After a fault of ours, the script must not hang.
            for ring in each_ring():
                ring.header[_READ] = ring.header[_WRITTEN]
    return {directory: ring.build_trace() for directory, ring in rings.items()}


class _Ring:
    def __init__(self, file: Path) -> None:
        import numpy as np

        from repro.measuring.dumps import Dumps
        from repro.traces.events import EVENT
        from repro.traces.replay import Replay

        with file.open("r+b") as opened:
            self._bytes = mmap.mmap(opened.fileno(), 0)
        self.header = np.frombuffer(self._bytes, "u8", 8)
        self._events = np.frombuffer(self._bytes, EVENT, EVENTS, _HEADER_BYTES)
        self._replay, self._dumps = Replay(), Dumps(file.with_name(DUMPS))

    def take(self, at_least: int) -> None:
        import numpy as np

        from repro.traces.xla import mark_autotuner, mark_spare

        first, end = int(self.header[_READ]), int(self.header[_WRITTEN])
        if end - first >= at_least:
            batch = self._events.take(np.arange(first, end), mode="wrap")
            self.header[_READ] = end
            mark_spare(batch, self._dumps.list_programs())
            mark_autotuner(batch, self._read_kernel_names())
            self._replay.add(batch)

    def build_trace(self) -> Trace:
        notes = self._bytes[_NOTES_AT : _NOTES_AT + int(self.header[_NOTES_USED])]
        names, region_bytes = self._read_kernel_names(), int(self.header[_PEAK_REGION_BYTES])
        return Trace(self._replay, names, notes, self._dumps.list_programs(), region_bytes)

    def _read_kernel_names(self) -> bytes:
        return self._bytes[_NAMES_AT : _NAMES_AT + int(self.header[_NAMES_USED]) + 1]

import numpy as np

from repro.sizes import align_size
from repro.traces import events as kinds
from repro.traces.replay import Replay


class Writer:
    """Events as the hooks record them. Addresses are reused, as an allocator's are."""

    def __init__(self):
        self.rows, self._free, self._next = [], [], 256

    def add(self, kind, **fields):
        row = np.zeros((), kinds.EVENT)
        for name, value in {"kind": kind, "rank": kinds.NO_SHAPE, **fields}.items():
            row[name] = value
        self.rows.append(row)

    def allocate(self, size, waste=0, **fields):
        self._next += 256
        address = self._free.pop() if self._free else self._next
        sizes = {"requested": size, "allocated": align_size(size) + waste}
        self.add(kinds.ALLOCATION, address=address, **sizes, **fields)
        return address

    def release(self, address):
        self._free.append(address)
        self.add(kinds.RELEASE, address=address)

    def step(self):
        self.add(kinds.STEP, op=1)

    def replay(self, batch=10**9):
        events, replay = np.array(self.rows, kinds.EVENT), Replay()
        for start in range(0, len(events), batch):
            replay.add(events[start : start + batch])
        return replay

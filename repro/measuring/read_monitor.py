"""Follow what a run on `sim` reads, and end it early if need be."""

import os
from collections.abc import Callable
from pathlib import Path

from repro.child.records import Reason


class ReadMonitor:
    def __init__(self, objection: Callable[[ReadMonitor], Reason | None] = lambda _: None) -> None:
        self._objection = objection
        self.file: Path | None = None
        self.reads = 0
        """How many computed values the script has read."""
        self.latest = ""
        """Its line that read the last."""
        self.stopped: Reason | None = None
        self._offset = 0

    def read_new_lines(self) -> None:
        if self.file and self.file.exists():
            with self.file.open("rb") as file:
                file.seek(self._offset)
                lines = [line for line in file if line.endswith(b"\n")]
            self._offset += sum(map(len, lines))
            self.reads += len(lines)
            self.latest = os.fsdecode(lines[-1]).strip() if lines else self.latest

    def should_stop(self) -> bool:
        self.read_new_lines()
        self.stopped = self._objection(self)
        return bool(self.stopped)

"""Run a child with bounds on its time and output, and leave nothing of it behind."""

import contextlib
import os
import select
import signal
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from repro.sizes import MIB

KEPT_BYTES = 8 * MIB
"""Of a long log, this much of the start is kept and this much of the end."""
MAX_OUTPUT_BYTES = 256 * MIB
"""TensorFlow can retry for ever, logging as fast as it can."""

_POLL_SECONDS = 0.05
"""Between questions whether to stop. Each takes a millisecond, and output may come faster."""
_FAMILY = "REPRO_PROCESS_FAMILY"
# The harness holds this shell's standard input open. However the harness ends, `kill -9`
# included, the read returns, and the child's process group ends with it.
_WATCHDOG_SCRIPT = (
    'exec 3<&0 </dev/null; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" 3<&-'
)


class ProcessResult(NamedTuple):
    status: int
    """The exit status, or minus the signal."""
    seconds: float
    timed_out: bool
    flooded: bool
    cut: bool = False
    """The middle of its output was not kept."""


def run_process(
    command: Sequence[str | Path],
    *,
    variables: Mapping[str, str],
    directory: Path,
    log: Path,
    timeout_seconds: float,
    descriptors: Sequence[int] = (),
    should_stop: Callable[[], bool] = bool,
) -> ProcessResult:
    family = uuid.uuid4().hex
    start = time.monotonic()
    with (
        log.open("wb") as file,
        subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**variables, _FAMILY: family},
            cwd=directory,
            pass_fds=descriptors,
            start_new_session=True,
        ) as child,
    ):
        bounded = _BoundedLog(file)
        try:
            _relay_output(child, bounded, start + timeout_seconds, should_stop)
            stopped = child.poll() is None
        finally:
            _kill_process_tree(child.pid, family)
        bounded.close()
    flooded = bounded.total > MAX_OUTPUT_BYTES
    seconds = time.monotonic() - start
    return ProcessResult(
        child.returncode, seconds, stopped and not flooded, flooded, bounded.dropped > 0
    )


def kill_descendants() -> None:
    """Workers, installers and workloads. Scratch folders are still cleared away after them."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _relay_output(
    child: subprocess.Popen[bytes],
    log: _BoundedLog,
    deadline: float,
    should_stop: Callable[[], bool],
) -> None:
    assert child.stdout
    next_question = 0.0
    while (now := time.monotonic()) < deadline and log.total <= MAX_OUTPUT_BYTES:
        if now >= next_question:
            if should_stop():
                return
            next_question = now + _POLL_SECONDS
        # Looked at first, so that what it wrote before it ended is still read.
        ended = child.poll() is not None
        if not select.select([child.stdout], [], [], 0 if ended else 0.1)[0]:
            if ended:  # A descendant holds the pipe open.
                return
        elif data := os.read(child.stdout.fileno(), MIB):
            log.write(data)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(deadline - time.monotonic())
            return


def _kill_process_tree(group: int, family: str) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    for process in psutil.process_iter():  # Those that left the group still carry its mark.
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_FAMILY) == family:
                process.kill()


class _BoundedLog:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._tail: deque[bytes] = deque()
        self._tail_bytes = self.dropped = self.total = 0

    def write(self, data: bytes) -> None:
        if self.total < KEPT_BYTES:
            self._file.write(data)
            self._file.flush()
        else:
            self._tail.append(data)
            self._tail_bytes += len(data)
            while self._tail_bytes > KEPT_BYTES:
                size = len(self._tail.popleft())
                self._tail_bytes -= size
                self.dropped += size
        self.total += len(data)

    def close(self) -> None:
        if self.dropped:
            self._file.write(b"\n[%d bytes of output left out]\n" % self.dropped)
        self._file.writelines(self._tail)

"""Temporary folders that go however this process ends, `kill -9` included."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# This waits for a line, or for the end of this process, and is not among its descendants. It
# retries, since a child that is being killed may still write, and overlays leave closed folders.
_CLEANUP_SCRIPT = """
exec 3<&0
{
  read _ <&3
  rm -rf "$1" || for _ in 1 2 3; do
    find "$1" -type d -exec chmod u+rwx {} \\;
    rm -rf "$1" && break
    sleep 1
  done
} &
"""


@contextlib.contextmanager
def create_temporary_directory() -> Iterator[Path]:
    directory = tempfile.mkdtemp(prefix="repro-")
    with subprocess.Popen(
        ["/bin/sh", "-c", _CLEANUP_SCRIPT, "sh", directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield Path(directory).absolute()
        finally:
            janitor.communicate(b"\n")

"""End a worker as soon as its controller has gone. xdist alone lets it run on for many seconds."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

import pytest

from repro.measuring.process import kill_descendants


@contextlib.contextmanager
def watch_controller(config: pytest.Config) -> Iterator[None]:
    """Watch the connection, so that this serves remote workers too."""
    finished = threading.Event()

    def watch(worker: Any) -> None:
        with contextlib.suppress(EOFError, OSError):
            worker.channel.waitclose()
        if not finished.is_set():
            kill_descendants()
            os._exit(1)  # Locks, reservations and scratch folders all end with their process.

    for plugin in config.pluginmanager.get_plugins():
        # xdist sends this class to each worker as source, so it is not the one that we can import.
        if type(plugin).__name__ == "WorkerInteractor":
            threading.Thread(target=watch, args=(plugin,), daemon=True).start()
    try:
        yield
    finally:
        finished.set()

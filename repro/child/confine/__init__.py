"""Keep a script from changing any real file or service."""

import contextlib
import os
import platform
import re
import sys
from pathlib import Path

from ..request import Confinement
from . import landlock, mirror, network, overlays
from .linux import drop_capabilities, succeeds_in_a_fork

_HARMLESS = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/ptmx", "/dev/pts", "/proc")
_REFUSED_WRITE = re.compile("Read-only file system|Permission denied|Invalid cross-device link")


def confine_process(settings: Confinement) -> None:
    """Raise OSError if writes are to be discarded, and this system cannot do that."""
    is_supported = (sys.platform, platform.machine()) == ("linux", "x86_64")
    if not settings.discards_writes:
        if is_supported and settings.network_gate is not None:
            with contextlib.suppress(OSError):  # The user said that nothing can be lost.
                network.enter_gate(settings.network_gate, has_namespace=False)
        return
    if not is_supported:
        raise OSError("confinement needs Linux on x86-64")
    here, scratch = Path.cwd(), Path(settings.scratch).resolve()
    writable = [scratch, *map(Path, settings.driver_paths)]
    has_namespace = False
    if overlays.is_allowed():
        favoured = [Path(settings.program_directory), Path(os.environ.get("HOME", "/"))]
        privileged = overlays.mount_overlays(scratch, writable, favoured)
        if settings.network_gate is not None and succeeds_in_a_fork(network.enter_namespace):
            network.enter_namespace()
            has_namespace = True
        if not privileged:  # What the namespace granted would let the script pass file permissions.
            drop_capabilities()
        can_write_here = not os.statvfs(".").f_flag & os.ST_RDONLY
    elif landlock.is_allowed():
        landlock.restrict_writes([*writable, *map(Path, _HARMLESS)])
        _redirect_shared_memory(scratch / "shm")
        can_write_here = False
    else:
        raise OSError("this system allows neither a mount namespace nor Landlock")
    if settings.network_gate is not None:
        network.enter_gate(settings.network_gate, has_namespace=has_namespace)
    if not can_write_here and scratch not in (here, *here.parents):
        _enter_mirror(here, scratch)


def is_refused_write(error: str) -> bool:
    """Whether the script's `error` quotes the system's refusal. TensorFlow's errors lack errno."""
    return bool(_REFUSED_WRITE.search(error))


def _redirect_shared_memory(directory: Path) -> None:
    """Landlock cannot tell a new lock in /dev/shm from a real file there, so all of it is shut."""
    from multiprocessing import heap

    directory.mkdir()
    os.environ["REPRO_SHARED_MEMORY"] = str(directory)  # For hooks/shared_memory.c.
    heap.Arena._dir_candidates = []  # type: ignore[attr-defined]


def _enter_mirror(here: Path, scratch: Path) -> None:
    os.chdir(str(mirror.create_mirror(here, scratch / "mirror")))
    os.environ["PWD"] = str(Path.cwd())
    keras = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser().resolve()
    if scratch not in keras.parents:
        os.environ["KERAS_HOME"] = str(mirror.create_mirror(keras, scratch / "keras"))

"""The probe's part of the trace: start the allocator's hooks, and tell them where Python is."""

import ctypes
import itertools
import json
import os
import weakref
from pathlib import Path
from typing import Any, Dict, Optional

from .. import patches
from ..patches import install_patch
from ..patching import get_release, import_internal
from .call_sites import CallSiteTracker
from .frames import Caller, find_caller

VARIABLE, VARIABLE_GONE = 6, 7
MOST_NOTES = 300_000
_VARIABLES = 2**63  # Where their serial numbers start, clear of any real address.
_ALLOCATE_NOTHING = ("Const", "Identity", "NoOp", "Placeholder", "ReadVariableOp", "Reshape")


class Tracer:
    """Made once TensorFlow is imported."""

    def __init__(self, directory: Path, ring_bytes: int):
        self._hooks = ctypes.PyDLL(None)  # Its calls are too short to be worth releasing the GIL.
        self._hooks.trace_mark.argtypes = (ctypes.c_int, ctypes.c_uint32, ctypes.c_uint64)
        self._ring_bytes = ring_bytes
        self._numbers = itertools.count(1)
        self._notes: Dict[Any, int] = {}
        self._places = CallSiteTracker(self._note)
        self._serials = itertools.count(_VARIABLES)
        self.open(directory)

    def open(self, directory: Path) -> None:
        """Start a ring for this process. That of a fork begins with its parent's notes."""
        ring = directory / "new"
        with ring.open("wb") as file:
            file.truncate(self._ring_bytes)
        self._hooks.trace_open(os.fsencode(str(ring)), get_release() >= (2, 4))
        ring.rename(directory / "ring")  # The harness sees it only at its full size.
        for fields, number in self._notes.items():
            self._write(number, fields)

    def install(self) -> None:
        context = import_internal("eager.context").context
        arrive, here = self._hooks.trace_arrive, self._places.here

        @install_patch(patches.FAST_PATH)
        @install_patch(patches.EXECUTE)
        def execute(original: Any, *args: Any) -> Any:
            arrive(*here(context().scope_name))
            return original(*args)

        @install_patch(patches.NEW_CONSTANT)
        def copy(original: Any, value: Any, *args: Any, **options: Any) -> Any:
            if getattr(value, "ndim", 0):  # Scalars are many, and too small to matter.
                arrive(*here(context().scope_name))
            return original(value, *args, **options)

        @install_patch(patches.RUN_SESSION)
        @install_patch(patches.RUN_CALLABLE)
        def run(original: Any, *args: Any, **options: Any) -> Any:
            arrive(*here(""))
            return original(*args, **options)

        @install_patch(patches.CREATE_OP)
        @install_patch(patches.CREATE_OLD_OP)
        def create(original: Any, graph: Any, op_type: str, *args: Any, **options: Any) -> Any:
            op = original(graph, op_type, *args, **options)
            if op_type not in _ALLOCATE_NOTHING:
                self._note("op", op.name, *find_caller())
            return op

        @install_patch(patches.NEW_VARIABLE)
        @install_patch(patches.NEW_LATE_VARIABLE)
        @install_patch(patches.NEW_REF_VARIABLE)
        @install_patch(patches.NEW_OLD_VARIABLE)
        def make_variable(original: Any, variable: Any, *args: Any, **options: Any) -> None:
            original(variable, *args, **options)
            self._record_variable(variable, find_caller())

        @install_patch(patches.NEW_ERROR)
        def make_error(original: Any, *args: Any, **options: Any) -> None:
            self._hooks.resume_waiting()
            original(*args, **options)

    def _record_variable(self, variable: Any, made_by: Caller) -> None:
        dtype, shape = variable.dtype.base_dtype, variable.shape
        if "CPU" in variable.device.upper() or not shape.is_fully_defined():
            return
        name = getattr(variable, "_handle_name", None) or variable.name
        note = self._note("variable", name, *made_by, tuple(shape.as_list()), dtype.name)
        serial = next(self._serials)
        self._hooks.trace_mark(VARIABLE, note, serial)
        gone = weakref.finalize(variable, self._hooks.trace_mark, VARIABLE_GONE, 0, serial)
        gone.atexit = False

    def _note(self, *fields: Any) -> int:
        """The number of this note, from 1. It is written at once, since the script may crash."""
        number: Optional[int] = self._notes.get(fields)
        if number is None and len(self._notes) < MOST_NOTES:
            number = self._notes.setdefault(fields, next(self._numbers))
            self._write(number, fields)
        return number or 0

    def _write(self, number: int, fields: Any) -> None:
        self._hooks.trace_note(json.dumps([number, *fields]).encode())

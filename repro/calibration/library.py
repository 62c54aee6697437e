"""Call a CUDA library, whose functions return a status and answer through pointers."""

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any


class LibraryCallError(Exception):
    pass


class Library:
    def __init__(self, file: str) -> None:
        self.raw = ctypes.CDLL(file)

    def __call__(self, function: str, *arguments: Any) -> Any:
        """A ctypes class among the arguments is an output. The last output is returned."""
        outputs = {at: each() for at, each in enumerate(arguments) if isinstance(each, type)}
        passed = [
            ctypes.byref(outputs[at]) if at in outputs else each
            for at, each in enumerate(arguments)
        ]
        if status := self.raw[function](*passed):
            raise LibraryCallError(f"{function} returned {status}")
        last = outputs[max(outputs)] if outputs else None
        return last if isinstance(last, ctypes.c_void_p | None) else last.value


def create_array(kind: Any, *values: Any) -> Any:
    return (kind * len(values))(*values)


def load_first[Loaded](load: Callable[[str], Loaded], name: str, *versions: int) -> Loaded | None:
    """Load library `name` in the first of `versions` that this machine has."""
    for version in versions:
        with contextlib.suppress(OSError):
            return load(f"{name}.{version}")
    return None

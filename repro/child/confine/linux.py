"""System calls that Python has no function for, by their numbers on x86-64."""

import ctypes
import os
import struct
from typing import Any, Callable

_NUMBERS = {
    "capset": 126,
    "prctl": 157,
    "mount": 165,
    "unshare": 272,
    "seccomp": 317,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}
_NO_NEW_PRIVILEGES, _CAPABILITIES_V3 = 38, 0x20080522
_syscall = ctypes.CDLL(None, use_errno=True).syscall


def invoke_syscall(name: str, *arguments: Any) -> int:
    """Arguments are numbers, paths, packed structures or None. Those left out are zero."""
    padded = (_NUMBERS[name], *arguments, *[0] * (5 - len(arguments)))
    result: int = _syscall(*map(_convert_argument, padded))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def set_no_new_privileges() -> None:
    invoke_syscall("prctl", _NO_NEW_PRIVILEGES, 1)


def drop_capabilities() -> None:
    invoke_syscall("capset", struct.pack("II", _CAPABILITIES_V3, 0), bytes(24))


def succeeds_in_a_fork(step: Callable[[], object]) -> bool:
    """For a step that cannot be undone if it fails halfway."""
    child = os.fork()
    if not child:
        try:
            step()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def open_path(path: "os.PathLike[str]") -> int:
    return os.open(path, 0o10000000)  # O_PATH, which conda-forge's older Pythons do not name.


def _convert_argument(value: Any) -> Any:
    if isinstance(value, int):
        return ctypes.c_long(value)
    return os.fsencode(value) if isinstance(value, (str, os.PathLike)) else value

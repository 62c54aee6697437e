"""Have the kernel refuse this process's writes outside some folders. It takes no privilege."""

import errno
import os
import struct
from pathlib import Path
from typing import Iterable

from . import seccomp
from .linux import invoke_syscall, open_path, set_no_new_privileges
from .seccomp import Argument, Rule

_WRITE_FILE, _REMOVE_AND_MAKE, _MOVE, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_ASK_VERSION, _PATH_BENEATH = 1, 1

# Landlock lets a file's mode, owner, times and attributes be changed. Copying and unpacking set
# them all the time, so these calls succeed and do nothing.
_CHMOD, _CHOWN, _UTIME = (90, 91, 268, 452), (92, 93, 94, 260), (132, 235, 261, 280)
_SET_ATTRIBUTE = (188, 189, 190, 197, 198, 199, 463, 466, 469)
_IOCTL, _TRUNCATE_PATH, _UTIMENSAT, _CHATTR = 16, 76, 280, 0x40086602
_REFUSE = seccomp.return_errno(errno.EACCES)
_METADATA = [
    # Path.touch makes a file only if setting its time to now, by name, fails.
    Rule(_UTIMENSAT, seccomp.SUCCEED, [Argument(1, 0)]),
    Rule(_UTIMENSAT, _REFUSE, [Argument(2, 0)]),
    Rule(_IOCTL, _REFUSE, [Argument(1, _CHATTR)]),
    *(Rule(number, seccomp.SUCCEED) for number in (*_CHMOD, *_CHOWN, *_UTIME, *_SET_ATTRIBUTE)),
]


def is_allowed() -> bool:
    return _get_abi_version() > 0


def restrict_writes(writable: Iterable[Path]) -> None:
    version = _get_abi_version()
    on_files = _WRITE_FILE | _TRUNCATE * (version >= 3)
    on_folders = on_files | _REMOVE_AND_MAKE | _MOVE * (version >= 2)
    rules = invoke_syscall("landlock_create_ruleset", struct.pack("Q", on_folders), 8)
    for path in filter(Path.exists, writable):
        place = open_path(path)
        rule = struct.pack("=Qi", on_folders if path.is_dir() else on_files, place)
        invoke_syscall("landlock_add_rule", rules, _PATH_BENEATH, rule)
        os.close(place)
    set_no_new_privileges()
    invoke_syscall("landlock_restrict_self", rules)
    os.close(rules)
    seccomp.install_filter([*_METADATA, *[Rule(_TRUNCATE_PATH, _REFUSE)] * (version < 3)])


def _get_abi_version() -> int:
    try:
        return invoke_syscall("landlock_create_ruleset", None, 0, _ASK_VERSION)
    except OSError:
        return 0

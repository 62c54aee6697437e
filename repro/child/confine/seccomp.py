"""Have the kernel answer some system calls in its own place. It takes no privilege."""

import ctypes
import struct
from typing import Iterable, List, NamedTuple, Sequence, Tuple

from .linux import invoke_syscall, set_no_new_privileges

ALLOW, ASK_LISTENER, SUCCEED = 0x7FFF0000, 0x7FC00000, 0x50000
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_SET_FILTER, _NEW_LISTENER = 1, 8
_ARGUMENTS_OFFSET = 16


class Argument(NamedTuple):
    """Holds if the low 32 bits of this argument, under the mask, are the value."""

    position: int
    value: int
    mask: int = 0xFFFFFFFF


class Rule(NamedTuple):
    number: int
    """The call's number on x86-64."""
    action: int
    when: Sequence[Argument] = ()


def return_errno(error: int) -> int:
    return SUCCEED | error


def install_filter(rules: Sequence[Rule]) -> int:
    """The first rule that matches decides. Returns the listener, if a rule asks one."""
    steps = [step for rule in rules for step in _compile_rule(rule)] + [(_RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listens = any(rule.action == ASK_LISTENER for rule in rules)
    set_no_new_privileges()
    return invoke_syscall("seccomp", _SET_FILTER, _NEW_LISTENER * listens, program)


def _compile_rule(rule: Rule) -> Iterable[Tuple[int, int, int, int]]:
    tests = [(0, rule.number, 0xFFFFFFFF)]
    tests += [
        (_ARGUMENTS_OFFSET + 8 * argument.position, argument.value, argument.mask)
        for argument in rule.when
    ]
    steps: List[Tuple[int, int, int, int]] = [(_RETURN, 0, 0, rule.action)]
    for offset, value, mask in reversed(tests):  # A test that fails skips the rest of the rule.
        compare = (_JUMP_IF_EQUAL, 0, len(steps), value)
        steps[:0] = [(_LOAD, 0, 0, offset), (_AND, 0, 0, mask), compare]
    return steps

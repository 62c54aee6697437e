"""Leave this process no network and no Unix socket but those of its own servers."""

import errno
import fcntl
import os
import socket
import struct

from . import seccomp
from .linux import invoke_syscall
from .seccomp import Argument, Rule

_NEW_NETWORK, _SET_INTERFACE_FLAGS, _UP = 0x40000000, 0x8914, 1
CONNECT, SENDTO, SENDMSG, SENDMMSG = 42, 44, 46, 307
_SOCKET, _IO_URING_SETUP = 41, 425
_UNREACHABLE = seccomp.return_errno(errno.ENETUNREACH)
_INTERNET = [Argument(0, socket.AF_INET), Argument(0, socket.AF_INET6)]
_STREAM = Argument(1, socket.SOCK_STREAM, mask=0xF)
_DATAGRAM = Argument(1, socket.SOCK_DGRAM, mask=0xF)
_HANDOVER_FLAGS = 0x4800
"""MSG_CONFIRM and MSG_NOSIGNAL mark the message that carries the listener, which cannot wait."""


def enter_namespace() -> None:
    """A network of its own, which has only a loopback."""
    invoke_syscall("unshare", _NEW_NETWORK)
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def enter_gate(descriptor: int, *, has_namespace: bool) -> None:
    """Have the harness approve each address. Without a network namespace, allow only TCP.

    A namespace does not hide the Unix sockets that have a path, so it needs the gate too.
    """
    common = [
        Rule(_IO_URING_SETUP, seccomp.return_errno(errno.ENOSYS)),
        Rule(SENDTO, seccomp.ALLOW, [Argument(5, 0)]),  # It has no address.
    ]
    if not has_namespace:
        common += [Rule(_SOCKET, seccomp.ALLOW, [family, _STREAM]) for family in _INTERNET]
        common += [Rule(_SOCKET, _UNREACHABLE, [family]) for family in _INTERNET]
    gated = [
        Rule(SENDMSG, seccomp.ALLOW, [Argument(0, descriptor), Argument(2, _HANDOVER_FLAGS)]),
        *(Rule(number, seccomp.ASK_LISTENER) for number in (CONNECT, SENDTO, SENDMSG, SENDMMSG)),
    ]
    try:
        listener = seccomp.install_filter([*common, *gated])
    except OSError:  # An old kernel has no listeners, and a container may have taken the only one.
        closed = [Rule(_SOCKET, _UNREACHABLE, [family]) for family in _INTERNET]
        closed.append(Rule(_SOCKET, _UNREACHABLE, [Argument(0, socket.AF_UNIX), _DATAGRAM]))
        seccomp.install_filter([*closed, Rule(CONNECT, _UNREACHABLE), *common])
        return
    with socket.socket(socket.AF_UNIX, fileno=descriptor) as harness:
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))
        harness.sendmsg([b"%d" % os.getpid()], [rights], _HANDOVER_FLAGS)
    os.close(listener)

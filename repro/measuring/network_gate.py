"""The harness's part in closing the network: a gate for connections, and the signs of a refusal.

The script shares the machine's Unix sockets with other programs, and without a network namespace
its loopback too. The kernel holds each call that names an address until the gate has answered.
"""

import contextlib
import errno
import fcntl
import os
import re
import select
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import BinaryIO

import psutil

from repro.child.confine.network import CONNECT, SENDMMSG, SENDTO

_SIGNS = re.compile(
    r"network is unreachable|name resolution|name or service not known|resolve host|gaierror"
    r"|connection refused|(?:failed to|could ?n[o']t|cannot|unable to) (?:connect|establish)"
    r"|connect(?:ion)?error|urlerror|url fetch failure|max retries exceeded",
    re.IGNORECASE,
)
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_CALL = struct.Struct("QI4xi12x6Q")  # seccomp_notif: its id, the thread, the call and its arguments
_MESSAGE = struct.Struct("QI52x")  # mmsghdr, which starts as msghdr does: the address and its size
_MAX_MESSAGES = 1024
_NAME_SERVICES = ("/run/nscd", "/run/systemd/userdb", "/var/lib/sss/pipes/nss")
"""The C library looks users and groups up through these."""
_ANSWER = struct.Struct("QqiI")


def has_network_error(output: str) -> bool:
    return bool(_SIGNS.search(output))


@contextlib.contextmanager
def serve_gate(driver_paths: Sequence[Path]) -> Iterator[int]:
    """Yield the socket over which the probe sends its process id and the kernel's listener.

    Unix sockets under `driver_paths` stay reachable.
    """
    ours, theirs = socket.socketpair()
    allowed_paths = [*driver_paths, *map(Path, _NAME_SERVICES)]
    server = threading.Thread(target=_serve_calls, args=(ours, allowed_paths), daemon=True)
    with ours, theirs:
        server.start()
        try:
            yield theirs.fileno()
        finally:
            ours.shutdown(socket.SHUT_RDWR)
            server.join()


def _serve_calls(channel: socket.socket, allowed_paths: Sequence[Path]) -> None:
    probe, listeners, _, _ = socket.recv_fds(channel, 32, 1)
    for listener in listeners:
        waiting = select.poll()
        for each in (listener, channel):
            waiting.register(each, select.POLLIN)
        try:
            while waiting.poll() == [(listener, select.POLLIN)]:
                with contextlib.suppress(OSError):  # A signal may have ended the call.
                    _answer_call(listener, int(probe), allowed_paths)
        finally:
            os.close(listener)


def _answer_call(listener: int, probe_pid: int, allowed_paths: Sequence[Path]) -> None:
    call_id, thread_id, number, *arguments = _CALL.unpack(
        fcntl.ioctl(listener, _RECEIVE, bytes(_CALL.size))
    )
    try:
        with Path(f"/proc/{thread_id}/mem").open("rb", buffering=0) as memory:
            addresses = filter(None, _read_addresses(memory, number, arguments))
            errors = (
                _check_address(address, thread_id, probe_pid, allowed_paths)
                for address in addresses
            )
            error = next(filter(None, errors), 0)
    except OSError, ValueError, OverflowError, struct.error, psutil.Error:
        error = errno.ENETUNREACH
    fcntl.ioctl(listener, _SEND, _ANSWER.pack(call_id, 0, -error, 0 if error else _CONTINUE))


def _read_addresses(memory: BinaryIO, number: int, arguments: Sequence[int]) -> Iterator[bytes]:
    """Yield each `sockaddr` that system call `number` names."""
    if number in (CONNECT, SENDTO):
        buffers = [arguments[1:3] if number == CONNECT else arguments[4:6]]
    else:
        count = min(arguments[2] & 0xFFFFFFFF, _MAX_MESSAGES) if number == SENDMMSG else 1
        headers = os.pread(memory.fileno(), count * _MESSAGE.size, arguments[1])
        buffers = list(_MESSAGE.iter_unpack(headers.ljust(count * _MESSAGE.size, b"\0")))
    for pointer, size in buffers:
        yield os.pread(memory.fileno(), size & 0xFF, pointer) if pointer else b""


def _check_address(
    address: bytes, thread_id: int, probe_pid: int, allowed_paths: Sequence[Path]
) -> int:
    """Return 0 if the thread may reach this `sockaddr`, or else the errno to give it."""
    family = int.from_bytes(address[:2], "little")
    if family in (socket.AF_UNSPEC, socket.AF_NETLINK):
        return 0
    has_namespace = not Path(f"/proc/{thread_id}/ns/net").samefile("/proc/self/ns/net")
    if family == socket.AF_UNIX:
        name = _resolve_unix_name(address[2:], thread_id)
        is_allowed = any(Path(name).is_relative_to(path) for path in allowed_paths)
        is_own = is_allowed or name in _list_unix_names(probe_pid, has_namespace=has_namespace)
        return 0 if is_own else errno.ECONNREFUSED
    if family not in (socket.AF_INET, socket.AF_INET6):
        return errno.ENETUNREACH
    if has_namespace:
        return 0
    host = _parse_host(address[4:8] if family == socket.AF_INET else address[8:24])
    if not (host.is_loopback or host.is_unspecified):
        return errno.ENETUNREACH
    own_hosts = map(_parse_host, _list_tcp_hosts(probe_pid, int.from_bytes(address[2:4], "big")))
    is_own = any(own == host or own.is_unspecified or host.is_unspecified for own in own_hosts)
    return 0 if is_own else errno.ECONNREFUSED


def _parse_host(address: bytes | str) -> IPv4Address | IPv6Address:
    host = ip_address(address)
    return getattr(host, "ipv4_mapped", None) or host


def _resolve_unix_name(name: bytes, pid: int) -> str:
    """Return an absolute path, or an abstract name as /proc shows it, with @ for each NUL."""
    if name.startswith(b"\0"):
        return os.fsdecode(name.replace(b"\0", b"@"))
    directory = Path(f"/proc/{pid}/cwd").readlink()
    return os.path.realpath(directory / os.fsdecode(name.partition(b"\0")[0]))


def _list_unix_names(probe_pid: int, *, has_namespace: bool) -> Iterator[str]:
    """Yield the names that the script's processes have bound. In a namespace, that is all names."""
    owners = {}
    for process in _list_processes(probe_pid):
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    owners[str(descriptor.readlink())] = process.pid
    for line in Path(f"/proc/{probe_pid}/net/unix").read_bytes().split(b"\n")[1:]:
        match line.split(maxsplit=7):
            case [*_, inode, name] as fields if len(fields) == 8:
                owner = owners.get(f"socket:[{int(inode)}]", probe_pid if has_namespace else None)
                if owner:
                    yield _resolve_unix_name(re.sub(b"^@", b"\0", name), owner)


def _list_tcp_hosts(probe_pid: int, port: int) -> Iterator[str]:
    """Yield the addresses at which one of the script's processes listens on `port`."""
    for process in _list_processes(probe_pid):
        with contextlib.suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                local = connection.laddr
                if connection.status == psutil.CONN_LISTEN and local and local.port == port:
                    yield local.ip


def _list_processes(probe_pid: int) -> list[psutil.Process]:
    probe = psutil.Process(probe_pid)
    return [probe, *probe.children(recursive=True)]

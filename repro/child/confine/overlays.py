"""Give this process a view of the files in which what it writes is thrown away.

In a mount namespace of its own, every mount becomes read-only: that is the protection. Overlays
on top then let a script save and reload. A folder that gets none stays read-only.
"""

import contextlib
import errno
import itertools
import os
import re
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Sequence

from .linux import invoke_syscall, open_path, succeeds_in_a_fork

MAX_OVERLAYS = 32
MAX_BOUND_ENTRIES = 5000

_TEMPORARY = Path("/tmp")
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 0x1000, 0x4000, 0x40000
_LOCKED_FLAGS = {"nosuid": 2, "nodev": 4, "noexec": 8}
_SYSTEM = re.compile(r"/(bin|boot|dev|etc|lib(|32|64|x32)|lost\+found|proc|run|sbin|snap|sys|usr)")
# Merely looking into one of these can hang, or mount something.
_REMOTE = re.compile(r"autofs|fuse\..*|fuse|nfs.*|cifs|smb.*|9p|afs|ceph|lustre|gpfs")


class Mount(NamedTuple):
    kind: str
    options: List[str]


def is_allowed() -> bool:
    """Ubuntu lets a process into a user namespace, and then denies it everything there."""
    return succeeds_in_a_fork(_unshare_mounts)


def mount_overlays(scratch: Path, writable: Sequence[Path], favoured: Sequence[Path]) -> bool:
    """Only `writable`, which includes `scratch`, keeps writes. `favoured` get overlays first.

    Returns whether this process could do it without a user namespace.
    """
    here = Path.cwd()
    privileged = _unshare_mounts()
    mounts = _read_mounts()
    # A device file can be written on a read-only mount.
    writable = [path for path in writable if path.is_dir()]
    directories = _select_overlay_directories(mounts, [here, *favoured, Path("/dev/shm")], writable)
    with contextlib.ExitStack() as stack:

        def open_directory(directory: Path) -> Path:
            """Return a name that needs no quoting, and outlasts a mount over `directory`."""
            descriptor = open_path(directory)
            stack.callback(os.close, descriptor)
            return Path(f"/proc/self/fd/{descriptor}")

        lower = {}
        for folder in directories:
            with contextlib.suppress(FileNotFoundError):  # Temporary directories come and go.
                lower[folder] = open_directory(folder)
        real = {directory: open_directory(directory) for directory in writable}
        # Bound while still writable, the layers' own mount is spared by what follows.
        (scratch / "layers").mkdir()
        invoke_syscall("mount", scratch / "layers", scratch / "layers", None, _BIND)
        layers = open_directory(scratch / "layers")
        for point, mount in mounts.items():
            _make_read_only(point, mount)
        for number, folder in enumerate(sorted(lower)):
            with contextlib.suppress(OSError):
                _mount_overlay(folder, lower[folder], layers / str(number), privileged)
        for directory, source in real.items():
            invoke_syscall("mount", source, directory, None, _BIND | _RECURSIVE)
            _remount_path(directory, _find_mount(directory, mounts).options, 0)
        if any(_TEMPORARY in point.parents for point in mounts):
            with contextlib.suppress(OSError):
                _allow_new_entries(_TEMPORARY, open_directory(_TEMPORARY), layers / "tmp")
    os.chdir(str(here))  # It was still the folder underneath.
    return privileged


def _allow_new_entries(directory: Path, original: Path, layer: Path) -> None:
    """For a directory with a mount inside: cover it with `layer`, and bind its entries there."""
    entries = list(itertools.islice(original.iterdir(), MAX_BOUND_ENTRIES + 1))
    if len(entries) > MAX_BOUND_ENTRIES:
        return
    layer.mkdir()
    invoke_syscall("mount", layer, directory, None, _BIND)
    for entry in entries:
        target = directory / entry.name
        with contextlib.suppress(OSError):
            if entry.is_symlink():
                target.symlink_to(os.readlink(str(entry)))
                continue
            (target.mkdir if entry.is_dir() else target.touch)()
            invoke_syscall("mount", entry, target, None, _BIND | _RECURSIVE)


def _unshare_mounts() -> bool:
    """True for root, who needs no user namespace: in one, others' files would be closed to it."""
    user, group, privileged = os.geteuid(), os.getegid(), True
    try:
        invoke_syscall("unshare", _NEW_MOUNTS)
    except PermissionError:
        privileged = False
        invoke_syscall("unshare", _NEW_USER | _NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    invoke_syscall(
        "mount", None, "/", None, _RECURSIVE | _PRIVATE
    )  # Or other processes would see ours.
    return privileged


def _read_mounts() -> Dict[Path, Mount]:
    mounts = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        fields = line.split(b" ")
        point = re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), fields[4])
        kind = fields[fields.index(b"-") + 1]
        mounts[Path(os.fsdecode(point))] = Mount(kind.decode(), fields[5].decode().split(","))
    return mounts


def _find_mount(directory: Path, mounts: Dict[Path, Mount]) -> Mount:
    return next(mounts[path] for path in (directory, *directory.parents) if path in mounts)


def _select_overlay_directories(
    mounts: Dict[Path, Mount], favoured: Sequence[Path], writable: Sequence[Path]
) -> List[Path]:
    """The largest folders that have no mount inside, since an overlay would hide it."""
    holding = {parent for point in mounts for parent in point.parents}

    def beneath(tops: Sequence[Path]) -> Iterator[Path]:
        pending = list(tops)
        for directory in pending:
            with contextlib.suppress(OSError):
                if {directory, *directory.parents}.intersection(writable):
                    continue
                if directory in holding:
                    pending += filter(is_plain, sorted(directory.iterdir()))
                elif not directory.is_symlink() and directory.is_dir():
                    yield directory

    def is_plain(directory: Path) -> bool:
        mount = _find_mount(directory, mounts)
        return not (_SYSTEM.fullmatch(str(directory)) or _REMOTE.fullmatch(mount.kind))

    chosen: List[Path] = []
    for directory in itertools.chain(beneath(favoured), beneath([Path("/")])):
        if directory not in chosen and "rw" in _find_mount(directory, mounts).options:
            chosen.append(directory)
        if len(chosen) == MAX_OVERLAYS:
            break
    # Two overlays of one file would differ, so an inner one stays only where the outer cannot work.
    return [path for path in chosen if not any(_can_cover(outer, path) for outer in chosen)]


def _can_cover(outer: Path, inner: Path) -> bool:
    """In a user namespace, an overlay cannot copy up a folder that is someone else's."""
    if outer not in inner.parents:
        return False
    between = [path.stat() for path in (inner, *inner.parents) if outer in path.parents]
    return all((stat.st_uid, stat.st_gid) == (os.geteuid(), os.getegid()) for stat in between)


def _make_read_only(point: Path, mount: Mount) -> None:
    if "rw" in mount.options and mount.kind != "proc":
        try:
            _remount_path(point, mount.options, _READ_ONLY)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EACCES, errno.EINVAL):  # Out of reach.
                raise


def _remount_path(point: Path, options: Sequence[str], flags: int) -> None:
    locked = sum(_LOCKED_FLAGS.get(option, 0) for option in options)
    invoke_syscall("mount", None, point, None, _REMOUNT | _BIND | locked | flags)


def _mount_overlay(directory: Path, lower: Path, layer: Path, privileged: bool) -> None:
    for part in ("upper", "work"):
        (layer / part).mkdir(parents=True)
    # Without `volatile`, the end of the process would wait for the whole disk to be written out.
    options = f"lowerdir={lower},upperdir={layer}/upper,workdir={layer}/work,volatile"
    options += ",redirect_dir=on" if privileged else ",userxattr"
    invoke_syscall("mount", "overlay", directory, "overlay", 0, options)

"""A writable likeness of a folder, for where no overlay can be had."""

import contextlib
import itertools
import shutil
from pathlib import Path

MAX_ENTRIES = 2000
MAX_BYTES = 256 * 2**20


def create_mirror(directory: Path, root: Path) -> Path:
    """The nearest contents are copied. The rest, and all that `..` leads to, are links."""
    _get_mirrored_path(directory, root).mkdir(parents=True)
    for parent in directory.parents:
        with contextlib.suppress(OSError):
            for entry in itertools.islice(parent.iterdir(), MAX_ENTRIES):
                if entry not in (directory, *directory.parents):
                    _get_mirrored_path(entry, root).symlink_to(entry)
    pending = list(directory.iterdir()) if directory.is_dir() else []
    room = MAX_BYTES
    for entry in pending:
        likeness = _get_mirrored_path(entry, root)
        with contextlib.suppress(OSError):
            if entry.is_symlink() or entry in root.parents:
                pass
            elif entry.is_file() and entry.stat().st_size <= room:
                room -= Path(shutil.copy2(entry, likeness)).stat().st_size
            elif entry.is_dir() and len(pending) < MAX_ENTRIES:
                inside = list(itertools.islice(entry.iterdir(), MAX_ENTRIES))
                if len(pending) + len(inside) < MAX_ENTRIES:
                    likeness.mkdir()
                    pending += inside
        with contextlib.suppress(FileExistsError):
            likeness.symlink_to(entry)
    return _get_mirrored_path(directory, root)


def _get_mirrored_path(path: Path, root: Path) -> Path:
    return root / path.relative_to("/")

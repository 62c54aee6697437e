"""Local builds of TensorFlow: what a wheel says of itself, whatever its file is called."""

import contextlib
import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from email import message_from_bytes
from pathlib import Path
from typing import NamedTuple

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.environments import versions
from repro.errors import InvalidInputError


class Wheel(NamedTuple):
    path: Path
    name: str
    version: str
    filenames: tuple[str, ...]
    """The name that installers ask of it, for each kind of machine and Python that it serves."""
    digest: str
    """Of its files' checksums. Builds of different commits often share a name and a version."""

    def create_link(self, directory: Path) -> str:
        """A requirement for it, under a name that installers accept."""
        link = directory / self.filenames[0]
        link.unlink(missing_ok=True)
        link.symlink_to(self.path)
        return f"{self.name} @ {link.as_uri()}"


def is_wheel(tf: str) -> bool:
    return tf.lower().endswith(".whl")


@contextlib.contextmanager
def open_wheel(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError:
        raise InvalidInputError(f"{path} is not a wheel, or is damaged") from None


def read_wheel(path: Path) -> Wheel:
    path = path.expanduser().absolute()
    with open_wheel(path) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
        (info,) = (top for top in tops if top.endswith(".dist-info"))
        about, build = (
            message_from_bytes(archive.read(f"{info}/{f}")) for f in ("METADATA", "WHEEL")
        )
        name, version = canonicalize_name(about.get("Name", "")), Version(about.get("Version", ""))
        tags = sorted(str(tag) for line in build.get_all("Tag", [""]) for tag in parse_tag(line))
        sums = sorted(
            (member.filename, member.CRC, member.file_size) for member in archive.infolist()
        )
    if name not in versions.DISTRIBUTIONS:
        raise InvalidInputError(f"{path} is a wheel of {name}, not of TensorFlow")
    versions.parse_version(str(version))
    filenames = tuple(f"{name.replace('-', '_')}-{version}-{tag}.whl" for tag in tags)
    return Wheel(
        path, name, str(version), filenames, hashlib.sha256(repr(sums).encode()).hexdigest()
    )

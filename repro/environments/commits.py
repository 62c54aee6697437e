"""The commit that a build of TensorFlow records, read without importing it."""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from repro.sizes import MIB

# The libraries that may have `tf.__git_version__` in them, the quickest to search first.
_LIBRARIES = (
    "tensorflow/python/client/_pywrap_tf_session.so",
    "tensorflow/python/_pywrap_tf_session.so",
    "tensorflow/libtensorflow_framework.so.2",
    "tensorflow/python/_pywrap_tensorflow_internal.so",
    "tensorflow_core/python/_pywrap_tensorflow_internal.so",
)
_DESCRIBED = re.compile(rb"(v\d\.\d{1,3}\.\d{1,3}(?:-\w{1,16})?)-(\d{1,9})-g([0-9a-f]{7,40})\0")
_LONGEST = 128


class Commit(NamedTuple):
    """As `git describe --long` gives it."""

    tag: str
    distance: int
    hash: str


def read_commit(root: Path | zipfile.Path) -> Commit | None:
    """From a wheel or a site-packages folder. A build from outside a git checkout has none."""
    found = (_search_library(root / name) for name in _LIBRARIES if (root / name).exists())
    return next(filter(None, found), None)


def _search_library(library: Path | zipfile.Path) -> Commit | None:
    with library.open("rb") as stream:
        window = b""
        while more := stream.read(MIB):
            window = window[-_LONGEST:] + more
            if match := _DESCRIBED.search(window):
                return Commit(match[1].decode(), int(match[2]), match[3].decode())
    return None

"""What follows from a TensorFlow version alone, with no network."""

import platform
import re
import sys
from collections.abc import Mapping

from packaging.version import InvalidVersion, Version

from repro.errors import InvalidInputError

CURRENT = "2.22.1"
OLDEST = (1, 8)
FIRST_WITH_VIRTUAL_MEMORY = (2, 22)
"""From this series on, the pool comes from cuMemCreate, and no longer from cuMemAlloc."""
HAS_GPU_WHEELS = sys.platform == "linux" and platform.machine() == "x86_64"
GPU_WHEELS = ("tensorflow-gpu", "tensorflow", "tf-nightly")
"""The names under which the builds that we install are published."""
DISTRIBUTIONS = (
    *("nvidia-tensorflow", "tf-nightly-gpu", *GPU_WHEELS),
    *("tensorflow-cpu", "tf-nightly-cpu", "tensorflow-intel", "tensorflow-macos"),
    "tensorflow-aarch64",
)
"""Every name of the package `tensorflow`. Where several are installed, the first is the one."""

Pair = tuple[int, int]

# From each series on: the CUDA and cuDNN that its wheels were built against.
_BUILT_AGAINST = {
    (1, 8): ((9, 0), (7, 0)),
    (1, 11): ((9, 0), (7, 1)),
    (1, 13): ((10, 0), (7, 4)),
    (1, 15): ((10, 0), (7, 6)),
    (2, 1): ((10, 1), (7, 6)),
    (2, 4): ((11, 0), (8, 0)),
    (2, 5): ((11, 2), (8, 1)),
    (2, 12): ((11, 8), (8, 6)),
    (2, 14): ((11, 8), (8, 7)),
    (2, 15): ((12, 2), (8, 9)),
    (2, 16): ((12, 3), (8, 9)),
    (2, 18): ((12, 5), (9, 3)),
    (2, 22): ((12, 5), (9, 10)),
}


def parse_version(text: str) -> Version:
    try:
        version = Version(text)
    except InvalidVersion:
        raise InvalidInputError(
            f"{text!r} is not a TensorFlow version; write current, latest, nightly, 2.4 or 2.4.1"
        ) from None
    if (version.major, version.minor) < OLDEST:
        raise InvalidInputError(f"TensorFlow {text} is too old; the oldest supported is 1.8")
    return version


def get_sort_key(text: str) -> Version:
    """What is no version, such as an environment's name, comes first."""
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0")


def get_series(tensorflow: str) -> Pair:
    version = parse_version(tensorflow)
    return version.major, version.minor


def has_reached(tensorflow: str, first: Version) -> bool:
    version = Version(tensorflow)
    if version.dev == 0:  # A build from source bears no date, so it counts as its series' newest.
        version = Version(version.base_version)
    return first <= version


def is_release(tf: str) -> bool:
    """Whether `--tf` names a release, and not one of a case's environments."""
    return tf in ("latest", "nightly") or bool(re.fullmatch(r"\d+\.\d[\w.+-]*(?<!\.whl)", tf))


def strip_channel(package: str) -> str:
    """`keras` for `keras-nightly`, which installs the same files."""
    return package.removesuffix("-nightly")


def is_series(text: str) -> bool:
    return is_series_version(parse_version(text))


def is_series_version(version: Version) -> bool:
    """Such as 2.15, for a version of any package."""
    return len(version.release) < 3 and not version.is_prerelease


def get_distribution(tensorflow: str) -> str:
    """The name under which this version's GPU build is published."""
    if parse_version(tensorflow).is_devrelease:
        return "tf-nightly"
    return "tensorflow-gpu" if HAS_GPU_WHEELS and get_series(tensorflow) < (2, 1) else "tensorflow"


def get_default_python(tensorflow: str) -> str:
    """Three Pythons cover nearly all releases, so that neighbours rarely differ in it."""
    if get_series(tensorflow) < (1, 13):
        return "3.6"
    return "3.7" if get_series(tensorflow) < (2, 12) else "3.11"


def get_cuda_versions(tensorflow: str) -> tuple[Pair, Pair]:
    """The CUDA and cuDNN versions that a release was built against."""
    # NVIDIA's builds, such as 1.15.5+nv23.3, have the CUDA of the year and month in their name.
    nvidia = re.match(r"nv(\d+)\.(\d+)", parse_version(tensorflow).local or "")
    if nvidia and get_series(tensorflow) == (1, 15):
        month = int(nvidia[1]), int(nvidia[2])
        if month >= (20, 6):
            return (12 if month >= (23, 1) else 11, 0), (8, 0)
    return look_up_by_series(tensorflow, _BUILT_AGAINST)


def look_up_by_series[Value](tensorflow: str, changes: Mapping[Pair, Value]) -> Value:
    """What holds for a release, in a table of what holds from each series on."""
    return changes[max(first for first in changes if first <= get_series(tensorflow))]


def format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))

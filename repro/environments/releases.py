"""The versions that the package index really has."""

import contextlib
import hashlib
import platform
import sys
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from repro.environments import versions
from repro.environments.cache import get_cache_directory
from repro.environments.index import get_index_configuration
from repro.environments.uv_process import UvError
from repro.errors import InvalidInputError, ReproError, UnsupportedError
from repro.files import write_atomically
from repro.output import print_progress

if TYPE_CHECKING:
    from repro.environments.pylock import LockedPackage

FRESH_SECONDS = 3600
CHANNEL_DISTRIBUTIONS = {"latest": "tensorflow", "nightly": "tf-nightly"}


class Release(msgspec.Struct, frozen=True):
    version: str
    uploaded: datetime | None
    """Some mirrors do not say."""
    pythons: tuple[str, ...]
    """Those from 3.6 on that it has a wheel for, on this kind of machine; oldest first."""


class Listing(msgspec.Struct, frozen=True):
    file: Path
    releases: list[Release]
    stale_seconds: float | None = None
    """The age of the cached listing, if it is used because it could not be refreshed."""


_last_listings: dict[str, Listing] = {}


def resolve_version(version: str) -> str:
    """The exact version that a name or a series stands for."""
    if version == "current":
        return versions.CURRENT
    if version in CHANNEL_DISTRIBUTIONS:  # Retry an index that failed earlier in this process.
        _last_listings.pop(CHANNEL_DISTRIBUTIONS[version], None)
    if version == "nightly":
        releases = list_nightlies()
    elif version == "latest":
        releases = [
            release for release in list_releases() if not Version(release.version).is_prerelease
        ]
    elif versions.is_series(version):
        releases = [
            release for release in list_releases() if is_in_series(release.version, version)
        ]
        releases = [
            release for release in releases if not Version(release.version).is_prerelease
        ] or releases
    else:
        return str(versions.parse_version(version))
    if not releases:
        error = ReproError if version in CHANNEL_DISTRIBUTIONS else InvalidInputError
        raise error(f"the package index has no TensorFlow {version} for this machine")
    return releases[-1].version


def is_in_series(version: str, series: str) -> bool:
    wanted = Version(series).release
    return Version(version).release[: len(wanted)] == wanted


def list_releases() -> list[Release]:
    """Releases and candidates that can be installed here, oldest first."""
    return _list_installable("tensorflow")


def list_nightlies() -> list[Release]:
    return _list_installable("tf-nightly")


def find_nearest_upload(tensorflow: str) -> datetime | None:
    """When a local build's version came out, or else the last of its series did."""
    releases: list[Release] = []
    for name in versions.GPU_WHEELS:
        with contextlib.suppress(ReproError):
            releases += list_published(name)
        if same := [
            release for release in releases if release.version == Version(tensorflow).public
        ]:
            return same[0].uploaded
    series = versions.format_version(versions.get_series(tensorflow))
    dates = (release.uploaded for release in releases if is_in_series(release.version, series))
    return max(filter(None, dates), default=None)


def find_release(tensorflow: str) -> Release:
    name = versions.get_distribution(tensorflow)
    matches = (r for r in list_published(name) if Version(r.version) == Version(tensorflow))
    if not (release := next(matches, None) or _fetch_unlisted_release(name, tensorflow)):
        raise InvalidInputError(f"the package index has no {name} {tensorflow}")
    if not release.pythons:
        raise UnsupportedError(f"{name} {tensorflow} has no wheel for this kind of machine")
    return release


def list_published(name: str) -> list[Release]:
    """Every version of a distribution, oldest first. The cached listing is used when offline."""
    locations = "\n".join(get_index_configuration().locations)
    digest = hashlib.sha256(locations.encode()).hexdigest()[:8]
    file = get_cache_directory() / "index" / f"{name}-{digest}"
    listing = get_last_listing(name)
    # uv retries a failed request for seconds, so a process does not repeat a failed refresh.
    if not (listing and listing.file == file and listing.stale_seconds is not None):
        listing = _last_listings[name] = _load_listing(name, file)
    return listing.releases


def get_last_listing(name: str) -> Listing | None:
    """The listing that `list_published(name)` last used in this process."""
    return _last_listings.get(name)


def fetch_releases(name: str) -> list[Release]:
    """Query the indexes. Raise `UvError` if one cannot be read, or if none lists `name`."""
    from repro.environments.enumeration import enumerate_versions

    if packages := enumerate_versions(name):
        return list(map(_convert_package, packages))
    raise UvError(
        f"the package index ({', '.join(get_index_configuration().locations)}) did not list {name};"
        " check the name, the credentials, the network, and pip's or uv's configuration"
    )


def _load_listing(name: str, file: Path) -> Listing:
    cached, age_seconds = None, 0.0
    with contextlib.suppress(OSError, msgspec.DecodeError):
        age_seconds = time.time() - file.stat().st_mtime
        cached = msgspec.json.decode(file.read_bytes(), type=list[Release])
    if cached is not None and abs(age_seconds) < FRESH_SECONDS:
        return Listing(file, cached)
    try:
        fetched = fetch_releases(name)
    except UvError as error:
        if cached is None:
            raise
        print_progress(f"{error}\nUsing the cached listing of {name}")
        return Listing(file, cached, stale_seconds=max(age_seconds, 0.0))
    write_atomically(file, msgspec.json.encode(fetched))
    return Listing(file, fetched)


def _fetch_unlisted_release(name: str, version: str) -> Release | None:
    """A release that is yanked, or newer than the cached listing."""
    from repro.environments.enumeration import find_version

    package = find_version(name, version)
    return _convert_package(package) if package else None


def _convert_package(package: LockedPackage) -> Release:
    pythons = parse_wheel_pythons(wheel.filename for wheel in package.wheels)
    return Release(package.version, package.first_upload_time, pythons)


def _list_installable(name: str) -> list[Release]:
    return [
        release
        for release in list_published(name)
        if release.pythons and Version(release.version).release >= versions.OLDEST
    ]


def parse_wheel_pythons(filenames: Iterable[str]) -> tuple[str, ...]:
    system, machine = "macosx" if sys.platform == "darwin" else "linux", platform.machine().lower()
    minors = {
        int(tag.interpreter.removeprefix("cp3"))
        for name in filenames
        if name.endswith(".whl") and "-cp3" in name
        for tag in parse_wheel_filename(name)[3]
        if system in tag.platform and machine in tag.platform and tag.interpreter.startswith("cp3")
    }
    return tuple(f"3.{minor}" for minor in sorted(minors) if minor >= 6)

"""The versions that a bisection may try, and the Python for each."""

import contextlib
from collections import Counter
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from repro.environments import releases, versions
from repro.environments.releases import Release
from repro.errors import InvalidInputError


def list_releases_between(first: str, last: str) -> list[Release]:
    """Both ends and the final releases between them. A series is taken whole."""
    low, high = _resolve_endpoint(first, earliest=True), _resolve_endpoint(last, earliest=False)
    if Version(low.version) >= Version(high.version):
        raise InvalidInputError(f"--from ({low.version}) must be older than --to ({high.version})")
    inner = _filter_between(releases.list_releases(), low.version, high.version)
    return [
        low,
        *(release for release in inner if not Version(release.version).is_prerelease),
        high,
    ]


def list_previews_between(before: str, after: str) -> list[Release]:
    """The nightlies and candidates between two versions that are still published."""
    published = releases.list_releases()
    if Version(before).release[:2] != Version(after).release[:2] or Version(before).is_devrelease:
        published += releases.list_nightlies()
    inner = _filter_between(published, before, after)
    previews = (release for release in inner if Version(release.version).is_prerelease)
    return sorted(previews, key=lambda release: Version(release.version))


def rank_pythons(span: Sequence[Release]) -> list[str]:
    """Pythons by how much of the span each can run, so that few neighbours differ in theirs."""
    offered = Counter(python for release in span for python in release.pythons)
    usual = Counter(versions.get_default_python(release.version) for release in span)
    return sorted(offered, key=lambda p: (offered[p], usual[p], Version(p)), reverse=True)


def list_package_versions(name: str, first: str, last: str) -> list[str]:
    """As `list_releases_between`, for another package."""
    published = [release.version for release in releases.list_published(name)]
    finals = [each for each in published if not Version(each).is_prerelease] or published

    def named(end: str) -> list[str]:
        found = [each for each in published if is_named(each, end)]
        found = finals[-1:] if end == "latest" else [v for v in found if v in finals] or found
        if not found:
            raise InvalidInputError(f"the package index has no {name} {end}")
        return found

    low, high = named(first)[0], named(last)[-1]
    if Version(low) >= Version(high):
        raise InvalidInputError(f"--from ({low}) must be older than --to ({high})")
    return [
        low,
        *(final for final in finals if Version(low) < Version(final) < Version(high)),
        high,
    ]


def list_package_previews(name: str, before: str, after: str) -> list[str]:
    inner = _filter_between(releases.list_published(name), before, after)
    if all(Version(release.version).is_prerelease for release in releases.list_published(name)):
        return []  # They are the span itself.
    return [r.version for r in inner if Version(r.version).is_prerelease]


def is_named(version: str, name: str) -> bool:
    """Whether `name` is this version, or its series."""
    with contextlib.suppress(InvalidVersion):
        is_series = versions.is_series_version(Version(name))
        return (
            releases.is_in_series(version, name) if is_series else Version(version) == Version(name)
        )
    return False


def find_series_starts(span: Sequence[str]) -> list[int]:
    series = [Version(version).release[:2] for version in span]
    return sorted({series.index(sery) for sery in series})


def _resolve_endpoint(name: str, *, earliest: bool) -> Release:
    version = releases.resolve_version(name)
    if earliest and name[:1].isdigit() and versions.is_series(name):
        finals = (
            release
            for release in releases.list_releases()
            if not Version(release.version).is_prerelease
        )
        version = next(
            (r.version for r in finals if releases.is_in_series(r.version, name)), version
        )
    return releases.find_release(version)


def _filter_between(published: Sequence[Release], low: str, high: str) -> list[Release]:
    return [
        release for release in published if Version(low) < Version(release.version) < Version(high)
    ]

"""Whether the build that `latest` or `nightly` resolved to is out of date."""

from datetime import UTC, date, datetime

import msgspec
from packaging.version import Version

from repro.environments import releases

MAX_NIGHTLY_AGE_DAYS = 7
"""Longer than the usual gaps between nightlies. docs/environments.md gives the figures."""


class Staleness(msgspec.Struct, frozen=True, kw_only=True):
    channel: str
    version: str
    build_age_days: int | None
    """In UTC calendar days. None if neither the version nor the index gives a date."""
    listing_age_seconds: float | None
    """None unless the index's listing could not be refreshed."""

    def __str__(self) -> str:
        age = "of unknown age"
        if self.build_age_days is not None:
            age = f"{_format_count(self.build_age_days, 'day')} old"
        if self.listing_age_seconds is None:
            reason = f"over the limit of {MAX_NIGHTLY_AGE_DAYS} days"
        else:
            hours = int(self.listing_age_seconds // 3600)
            span = _format_count(hours, "hour") if hours < 48 else _format_count(hours // 24, "day")
            reason = f"and comes from a listing that is {span} old and could not be refreshed"
        return f"the {self.channel} build, TensorFlow {self.version}, is {age}, {reason}"


def find_staleness(channel: str, version: str) -> Staleness | None:
    """None if `version`, which `resolve(channel)` returned in this process, is current.

    This makes no request. Only the channels `latest` and `nightly` can be stale.
    """
    if channel not in releases.CHANNEL_DISTRIBUTIONS:
        return None
    listing = releases.get_last_listing(releases.CHANNEL_DISTRIBUTIONS[channel])
    built = _parse_build_date(version) or _find_upload_date(listing, version)
    age_days = max((datetime.now(UTC).date() - built).days, 0) if built else None
    listing_age = listing.stale_seconds if listing else None
    is_too_old = channel == "nightly" and (age_days or 0) > MAX_NIGHTLY_AGE_DAYS
    if listing_age is None and not is_too_old:
        return None
    return Staleness(
        channel=channel, version=version, build_age_days=age_days, listing_age_seconds=listing_age
    )


def _parse_build_date(version: str) -> date | None:
    """A nightly's development number starts with its date, as in 2.23.0.dev20261202."""
    try:
        return date.fromisoformat(str(Version(version).dev)[:8])
    except ValueError:
        return None


def _find_upload_date(listing: releases.Listing | None, version: str) -> date | None:
    for release in listing.releases if listing else ():
        if release.uploaded and Version(release.version) == Version(version):
            return release.uploaded.astimezone(UTC).date()
    return None


def _format_count(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"

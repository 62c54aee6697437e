"""When `latest` and `nightly` are out of date."""

import os
import time
from datetime import UTC, datetime

import pytest

from repro.environments import find_staleness, resolve_version, staleness
from repro.errors import ReproError

DAY_SECONDS = 24 * 3600


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    class FixedDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2022, 10, 12, 1, tzinfo=UTC)

    monkeypatch.setattr(staleness, "datetime", FixedDatetime)


def check_channel(channel):
    return find_staleness(channel, resolve_version(channel))


def expire_listings(cache_directory):
    for listing in cache_directory.glob("index/*"):
        os.utime(listing, (time.time() - 3 * DAY_SECONDS,) * 2)


@pytest.mark.parametrize(
    ("number", "uploaded", "expected_age_days"),
    [
        ("20221013", None, None),
        ("20221005", None, None),
        ("20221004", None, 8),
        ("20220906", "2022-10-12", 36),  # A mirror may give the day on which it copied the file.
        ("2022090603", None, 36),
        ("7", "2022-09-06", 36),
    ],
)
def test_a_nightly_is_stale_after_seven_days(index, number, uploaded, expected_age_days):
    index.publish("tf-nightly", f"2.11.0.dev{number}", uploaded)
    version = resolve_version("nightly")
    index.requests.clear()
    result = find_staleness("nightly", version)
    assert (result and result.build_age_days) == expected_age_days
    assert (result and result.listing_age_seconds, index.requests) == (None, [])
    assert not result or str(expected_age_days) in str(result)


def test_an_old_release_is_current_while_the_listing_is(index):
    assert check_channel("latest") is None
    index.down = True
    assert check_channel("latest") is None


@pytest.mark.parametrize("failure", ["missing", "denied", "offline"])
@pytest.mark.parametrize(("channel", "expected_age_days"), [("latest", 36), ("nightly", 1)])
def test_a_listing_that_cannot_be_refreshed_is_stale_until_it_can(
    index, own_cache, monkeypatch, channel, expected_age_days, failure
):
    index.publish("tf-nightly", "2.11.0.dev20221011", "2022-10-11")
    version = resolve_version(channel)
    expire_listings(own_cache)
    with monkeypatch.context() as patch:
        patch.setattr(index, "down", failure == "missing")
        patch.setattr(index, "admits", lambda _: failure != "denied")
        patch.setenv("UV_OFFLINE", str(int(failure == "offline")))
        result = check_channel(channel)
    assert (result.version, result.build_age_days) == (version, expected_age_days)
    assert result.listing_age_seconds // DAY_SECONDS == 3
    assert check_channel(channel) is None


def test_a_closed_port_is_stale_and_an_undated_release_has_no_age(index, own_cache):
    index.html = True
    resolve_version("latest")
    expire_listings(own_cache)
    index.shutdown()
    index.server_close()
    result = check_channel("latest")
    assert (result.build_age_days, result.listing_age_seconds // DAY_SECONDS) == (None, 3)
    assert result.version in str(result)
    assert check_channel("2.10") is None
    with pytest.raises(ReproError):
        resolve_version("nightly")


def test_a_failed_refresh_is_not_repeated_for_each_version(index, own_cache):
    resolve_version("2.10")
    expire_listings(own_cache)
    index.down = True
    resolve_version("2.10")
    index.requests.clear()
    assert (resolve_version("2.10"), index.requests) == ("2.10.0", [])

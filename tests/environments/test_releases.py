import pytest

from repro.environments import (
    CURRENT,
    Recipe,
    provide_environment,
    require_compatible,
    resolve_version,
    versions,
)
from repro.environments.releases import find_release, list_published
from repro.errors import InvalidInputError, ReproError, UnsupportedError
from repro.search.bisection import version_range


@pytest.fixture
def history(index):
    for version in ("2.9.0", "2.9.1", "2.10.0rc0", "2.10.1", "2.11.0rc0", "1.4.0"):
        index.publish("tensorflow", version, "2022-01-01")
    index.publish("tensorflow", "2.10.2", "2022-01-01", yanked=True)
    for version in ("2.10.0.dev20220701", "2.12.0.dev20221101"):
        index.publish("tf-nightly", version, "2022-01-01")
    return index


def listed(releases):
    return [release.version for release in releases]


def test_names_and_series_resolve_to_what_is_published(history):
    names = ("latest", "nightly", "2.9", "2.10", "2.11", "2", "v2.9.0", "current")
    assert [resolve_version(name) for name in names] == [
        *("2.10.1", "2.12.0.dev20221101", "2.9.1", "2.10.1", "2.11.0rc0", "2.10.1", "2.9.0"),
        CURRENT,
    ]


@pytest.mark.parametrize("name", ["2.1", "newest", "", "1.4", "../2.4"])
def test_what_is_no_version_is_refused(history, name):
    with pytest.raises(InvalidInputError):
        resolve_version(name)


def test_every_version_is_listed_whatever_its_form_and_python(index):
    expected = ["0.1", "1.0.dev1", "1.0a1", "1.0rc1", "1.0", "1.0.post1", "1.0.0.1", "1.0.1"]
    expected += [f"2.0.dev2022{month:02}{day:02}" for month in (1, 9, 12) for day in range(1, 29)]
    expected += ["2.0+local", "2.40", "2024.1", "1!0.1"]
    for position, version in enumerate(expected):
        link = index.publish("addon", version, "2022-01-01")
        link["requires-python"] = (">=2.7", ">=3.9", ">=3.7,<3.8", ">=3.15", None)[position % 5]
    assert listed(list_published("addon")) == expected
    assert index.requests.count("addon") < len(expected) / 4


@pytest.mark.parametrize("status", [401, 404, 503])
def test_an_index_that_fails_during_a_listing_gives_no_partial_list(history, own_cache, status):
    history.admits = lambda _: len(history.requests) < 2
    history.denial_status = status
    with pytest.raises(ReproError):
        resolve_version("latest")
    assert not list(own_cache.glob("index/*"))


def test_a_release_has_all_its_pythons_and_its_first_upload_time(index):
    for python, day in {"3.9": "2023-01-02", "3.11": "2023-01-01", "3.15": "2023-02-01"}.items():
        index.publish("tensorflow", "2.12.0", day, python=python)["requires-python"] = ">=3.9"
    index.publish("tensorflow", "2.12.0", "2023-01-03", python="3.10", platform="win_amd64")
    release = find_release("2.12.0")
    assert release.pythons == ("3.9", "3.11", "3.15")
    assert release.uploaded.isoformat() == "2023-01-01T12:00:00+00:00"


def test_an_exact_version_is_found_if_yanked_or_newer_than_the_cached_listing(history):
    assert "2.10.2" not in listed(list_published("tensorflow"))
    history.publish("tensorflow", "2.12.0", "2023-01-01")["requires-python"] = ">=3.9"
    assert listed(map(find_release, ["2.10.2", "2.12.0"])) == ["2.10.2", "2.12.0"]


def test_a_span_takes_whole_series_and_leaves_previews_for_later(history):
    assert listed(version_range.list_releases_between("2.9", "2.10")) == [
        "2.9.0",
        "2.9.1",
        "2.10.0",
        "2.10.1",
    ]
    assert listed(version_range.list_releases_between("2.10.1", "nightly")) == [
        "2.10.1",
        "2.12.0.dev20221101",
    ]
    assert listed(version_range.list_previews_between("2.9.1", "2.10.0")) == [
        "2.10.0.dev20220701",
        "2.10.0rc0",
    ]
    with pytest.raises(InvalidInputError, match="must be older"):
        version_range.list_releases_between("2.10", "2.9")


def test_a_span_keeps_one_python_where_it_can(history):
    for version, pythons in {"2.11.0": ("3.7", "3.9"), "2.12.0": ("3.9", "3.11")}.items():
        for python in pythons:
            history.publish("tensorflow", version, "2023-01-01", python=python)
    assert (
        version_range.rank_pythons(version_range.list_releases_between("2.11", "2.12"))[0] == "3.9"
    )


def test_each_release_has_its_distribution(monkeypatch):
    monkeypatch.setattr(versions, "HAS_GPU_WHEELS", True)
    names = map(versions.get_distribution, ("1.8.0", "2.0.4", "2.1.0rc0", "2.23.0.dev20261202"))
    assert list(names) == ["tensorflow-gpu", "tensorflow-gpu", "tensorflow", "tf-nightly"]


@pytest.mark.parametrize(
    ("tensorflow", "capability", "driver", "refusal"),
    [
        ("1.15.5", (7, 5), (12, 4), None),
        ("1.15.5", (8, 6), (12, 4), "this card is 8.6"),
        ("2.3.4", (7, 0), (10, 0), "needs a driver for CUDA 10.1"),
        ("2.10.1", (8, 9), (11, 0), None),
        ("2.22.1", (8, 9), (12, 0), None),
        ("2.22.1", (8, 9), (11, 8), "needs a driver for CUDA 12.0"),
        ("2.15.1", (9, 0), (12, 0), "needs a driver for CUDA 12.1"),
        ("2.16.2", (9, 0), (12, 0), None),
        ("2.17.1", (9, 0), (12, 2), "needs a driver for CUDA 12.3"),
        ("2.18.1", (9, 0), (12, 3), None),
        ("2.19.1", (9, 0), (12, 4), "needs a driver for CUDA 12.5"),
        ("2.22.1", (9, 0), (12, 5), None),
        ("2.15.1", (10, 0), (12, 8), "5.0 to 9.x"),
        ("2.16.2", (12, 0), (13, 0), "5.0 to 9.x"),
        ("2.20.0", (10, 0), (13, 0), "6.0 to 9.x"),
        ("2.21.0", (12, 0), (13, 0), None),
        ("2.22.1", (5, 0), (12, 8), "6.0 or higher"),
        ("2.16.2", (5, 0), (12, 8), None),
        ("2.17.0", (5, 0), (12, 8), "6.0 to 9.x"),
    ],
)
def test_cards_and_drivers_that_cannot_run_a_release(tensorflow, capability, driver, refusal):
    if refusal:
        with pytest.raises(UnsupportedError, match=refusal):
            require_compatible(tensorflow, capability, driver)
    else:
        require_compatible(tensorflow, capability, driver)


def test_unpublished_cuda_is_refused_before_any_download(index):
    with (
        pytest.raises(UnsupportedError),
        provide_environment(Recipe(tensorflow="1.8.0"), cuda=True),
    ):
        pass
    assert index.requests == []

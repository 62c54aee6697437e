import os
import subprocess
import sys

import pytest

from repro.environments import cache, installers
from repro.errors import InvalidInputError, ReproError

pytestmark = pytest.mark.usefixtures("own_cache")


def hold(name):
    return cache.acquire_entry(
        name, name, lambda folder: (folder / "data").write_bytes(bytes(1000))
    )


def use(*names):
    for name in names:
        with hold(name) as folder:
            later = max(entry.last_used for entry in cache.list_entries()) + 1
            os.utime(folder / cache.RECORD, (later, later))


def names():
    return [entry.name for entry in cache.list_entries()]


def test_the_least_recently_used_goes_when_the_limit_is_passed(monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "2500")
    use("a", "b", "a", "c")
    assert names() == ["a", "c"]


def test_using_an_entry_makes_it_recent():
    with hold("a") as folder:
        os.utime(folder / cache.RECORD, (1, 1))
    with hold("a"):
        assert cache.list_entries()[0].last_used > 1


def test_what_is_in_use_is_never_pruned():
    use("a", "b")
    with hold("a") as folder:
        subprocess.run([sys.executable, "-m", "repro", "cache", "prune", "--all"], check=True)
        assert cache.prune_cache(0) == []
        assert (folder / "data").exists()
    assert names() == ["a"]


def test_a_build_that_was_killed_is_never_used_and_is_cleared_away(own_cache):
    code = (
        "import os; from repro.environments import cache\n"
        "def build(folder): (folder / 'half').touch(); os._exit(9)\n"
        "with cache.acquire_entry('{}', '', build): pass"
    )
    for name in "ab":
        assert subprocess.run([sys.executable, "-c", code.format(name)]).returncode == 9
    assert names() == []
    with hold("a") as folder:
        assert {file.name for file in folder.iterdir()} == {"data", cache.RECORD, cache.MARK}
    assert not (own_cache / "environments/b").exists()


def test_downloads_count_towards_the_limit_unless_an_entry_shares_them():
    with cache.acquire_downloads() as downloads, hold("a") as folder:
        downloads.mkdir()
        os.link(folder / "data", downloads / "shared")
    cache.prune_cache(1500)
    assert downloads.exists()
    (downloads / "spare").write_bytes(bytes(1000))
    cache.prune_cache(1500)
    assert not downloads.exists()
    assert names() == ["a"]


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "lots")
    with pytest.raises(InvalidInputError, match="REPRO_CACHE_LIMIT"):
        use("a")


def test_a_cache_in_a_folder_of_the_users_removes_nothing_of_theirs(own_cache):
    theirs = {
        "environments/prod/config.yaml": "a: 1",
        "environments/other/entry.json": '{"name": "..", "description": "", "size_bytes": 9}',
        "environments/notes.txt": "notes",
        "downloads/pyproject.toml": "[project]",
        "downloads/uv/README.md": "a clone",
    }
    for name, text in theirs.items():
        (own_cache / name).parent.mkdir(parents=True, exist_ok=True)
        (own_cache / name).write_text(text)
    use("a")
    installers.uv("--version", purpose="run uv")
    assert [entry.name for entry in cache.prune_cache(0)] == ["a"]
    assert {name: (own_cache / name).read_text() for name in theirs} == theirs


def test_a_folder_of_the_users_is_not_built_over(own_cache):
    (theirs := own_cache / "environments/python-3.7").mkdir(parents=True)
    (theirs / "data").write_text("theirs")
    with pytest.raises(ReproError, match="move that folder away"):
        use("python-3.7")
    assert (theirs / "data").read_text() == "theirs"

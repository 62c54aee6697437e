import pytest

from repro.environments import releases
from repro.search.bisection import prefetch, runs


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """In an empty folder with an empty cache, replace measuring, building and the index."""

    def pretend(measure, provide, published):
        monkeypatch.setattr(runs, "measure_job", measure)
        monkeypatch.setattr(prefetch, "provide_environment", provide)
        # Left to the clock and the disk, these would decide which environments get built.
        monkeypatch.setattr(prefetch.Pace, "runs_outlast_builds", lambda _: False)
        monkeypatch.setattr(prefetch, "ROOM_FOR_A_BUILD", 1)
        monkeypatch.setattr(releases, "list_published", published)
        monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.chdir(tmp_path)

    return pretend

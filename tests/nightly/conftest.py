import socket

import pytest

from tests.plugin.conftest import project, reservations  # noqa: F401


@pytest.fixture(autouse=True)
def no_index(tmp_path, monkeypatch):
    """An empty cache, and a package index that refuses connections."""
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"http://me:secret@127.0.0.1:{refusing.getsockname()[1]}/simple"
        monkeypatch.setenv("UV_DEFAULT_INDEX", address)
        yield

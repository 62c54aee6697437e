"""A package index on loopback, whose tiny wheels go through the real installer."""

import contextlib
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from repro.environments import Recipe
from tests.environments.wheelwright import PYTHON, make_wheel


class Index(ThreadingHTTPServer):
    python = PYTHON

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/simple/"
        self.projects, self.files, self.requests = {}, {}, []
        self.down = self.html = False
        self.admits = lambda headers: True
        self.denial_status, self.redirect_url = 401, None

    def publish(self, name, version, day, requires=(), *, yanked=False, **options):
        filename, content = make_wheel(name, version, requires, **options)
        self.files[filename] = content
        link = {"filename": filename, "url": f"/files/{filename}", "yanked": yanked}
        link["hashes"] = {"sha256": hashlib.sha256(content).hexdigest()}
        link |= {"upload-time": f"{day}T12:00:00Z"} if day else {}
        self.projects.setdefault(name, []).append(link)
        return link

    def recipe(self, tensorflow="2.10.0", **fields):
        return Recipe(tensorflow=tensorflow, python=PYTHON, **fields)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, self.path.strip("/").rpartition("/")[2]
        index.requests.append(name)
        if index.redirect_url:
            self.send_response(302)
            self.send_header("Location", index.redirect_url.removesuffix("/simple/") + self.path)
            self.send_header("Content-Length", "0")
            return self.end_headers()
        if not index.admits(self.headers):
            return self.send_error(index.denial_status)
        if index.down or name not in index.files | index.projects:
            return self.send_error(404)
        if name in index.files:
            kind, body = "application/zip", index.files[name]
        elif index.html:
            links = (
                f'<a href="{f["url"]}" {"data-yanked" * f["yanked"]}>{f["filename"]}</a>'
                for f in index.projects[name]
            )
            kind, body = "text/html", "".join(links).encode()
        else:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": index.projects[name]}
            kind, body = "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET  # noqa: N815 - http.server requires this name

    def log_message(self, *_):
        pass


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_", "REPRO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "the cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    return tmp_path / "the cache"


@pytest.fixture
def start_server():
    """Serve in a thread until the test ends."""
    with contextlib.ExitStack() as stack:

        def start(server):
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def index(own_cache, start_server, monkeypatch):
    server = start_server(Index())
    monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
    server.publish("tensorflow", "2.10.0", "2022-09-06", ["keras"])
    server.publish("keras", "2.10.0", "2022-09-02")
    server.publish("keras", "2.11.0", "2022-11-14")
    server.publish("nvidia-cuda-nvcc-cu11", "11.8.89", "2022-10-03")
    return server


@pytest.fixture
def second_index(start_server):
    return start_server(Index())

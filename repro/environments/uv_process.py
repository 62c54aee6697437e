"""Run uv with the cache's directory, and without the settings of the caller's project."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from repro.environments import cache
from repro.environments.redaction import redact_credentials
from repro.errors import ReproError
from repro.files import write_atomically

SHOWN_LINES = 25
CANCELLATION_POLL_SECONDS = 0.2
# Old source distributions use parts of setuptools that version 46 removed.
BUILD_CONSTRAINTS = "setuptools<46; python_version < '3.8'"
# uv takes settings from the nearest project, and a cache may lie inside the user's.
OWN_PROJECT = "[tool.uv.workspace]\nmembers = []\n"
# These would change an environment's packages, though not its name in the cache.
VERSION_VARIABLES = (
    "UV_CONSTRAINT",
    "UV_OVERRIDE",
    "UV_EXCLUDE",
    "UV_EXCLUDE_NEWER",
    "UV_RESOLUTION",
    "UV_PRERELEASE",
)


class UvError(ReproError):
    """uv exited with a nonzero status."""


class NoSolutionError(UvError):
    """uv exited with status 1: it read the indexes, and no version satisfies the requirements."""


class CancelledError(ReproError):
    """The caller's `cancelled` event was set."""


def run_uv(
    arguments: Sequence[str | Path],
    variables: Mapping[str, str],
    *,
    purpose: str,
    lines: Sequence[str] = (),
    cancelled: threading.Event | None = None,
) -> str:
    """Return uv's standard output, which may contain credentials. `lines` is its standard input.

    uv keeps the caller's working directory, so relative paths in `variables` stay valid.
    """
    from uv import find_uv_bin

    with cache.acquire_downloads() as downloads:
        constraints = downloads / "build-constraints.txt"
        write_atomically(constraints, BUILD_CONSTRAINTS.encode())
        write_atomically(downloads / "pyproject.toml", OWN_PROJECT.encode())
        inherited = {name: variables[name] for name in variables.keys() - VERSION_VARIABLES}
        own_variables = {
            "UV_PROJECT": str(downloads),
            "UV_CACHE_DIR": str(downloads / "uv"),
            "UV_BUILD_CONSTRAINT": constraints.as_uri(),  # uv splits this value at spaces.
            # uv's usual 50 connections at once can stall the request for TensorFlow by 5 s.
            "UV_CONCURRENT_DOWNLOADS": os.getenv("UV_CONCURRENT_DOWNLOADS", "8"),
            "UV_LINK_MODE": "hardlink",
            "UV_PYTHON_DOWNLOADS": "never",
            "NO_COLOR": "1",
            "UV_NO_WRAP": "1",  # A URL that is split across lines could not be redacted.
        }
        with subprocess.Popen(
            [find_uv_bin(), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=inherited | own_variables,
        ) as process:
            try:
                stdout, stderr = _wait_for_output(process, "\n".join(lines), cancelled, purpose)
            finally:
                process.kill()
    if process.returncode:
        details = "\n".join(redact_credentials(stderr).splitlines()[-SHOWN_LINES:])
        error_type = NoSolutionError if process.returncode == 1 else UvError
        raise error_type(f"could not {purpose}:\n{details}")
    return stdout


def _wait_for_output(
    process: subprocess.Popen[str],
    stdin: str | None,
    cancelled: threading.Event | None,
    purpose: str,
) -> tuple[str, str]:
    while not (cancelled and cancelled.is_set()):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(
                stdin, timeout=CANCELLATION_POLL_SECONDS if cancelled else None
            )
        stdin = None  # `communicate` accepts input only on its first call.
    raise CancelledError(f"the request to {purpose} was cancelled")

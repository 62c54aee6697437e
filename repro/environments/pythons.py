"""A Python of a given version: the machine's own, or else conda-forge's."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

from repro.environments import cache
from repro.environments.versions import format_version
from repro.errors import ReproError
from repro.output import print_progress


@contextlib.contextmanager
def provide_python(version: str) -> Iterator[Path]:
    if installed := _find_installed_python(version):
        yield installed
    else:
        with fetch_python(version) as python:
            yield python


@contextlib.contextmanager
def fetch_python(version: str) -> Iterator[Path]:
    def fetch(directory: Path) -> None:
        from repro.environments.installers import install_from_conda_forge

        print_progress(f"Fetching Python {version} from conda-forge")
        install_from_conda_forge([f"python {version}.* *_cp*"], directory)

    with cache.acquire_entry(f"python-{version}", f"Python {version}", fetch) as directory:
        yield directory / "bin/python"


@functools.cache  # The search can take half a second, and a bisection asks for each build.
def _find_installed_python(version: str) -> Path | None:
    from repro.environments.installers import uv

    if version == format_version(sys.version_info[:2]):
        return Path(sys.executable)
    with contextlib.suppress(ReproError):
        arguments = ("--system", "--no-project", f"cpython@{version}")
        return Path(uv("python", "find", *arguments, purpose="find Python").strip())
    return None

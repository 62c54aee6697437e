"""Enumerate a package's versions through uv, so that every index that uv can read is supported.

uv has no command that lists versions, but it can resolve the lowest version above a bound. Each
version that is found gives the next bound. A universal resolution answers a batch of bounds in
one request, because requirements with disjoint markers are resolved independently.
"""

import contextlib
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.environments.pylock import LockedPackage, lock_requirements
from repro.environments.uv_process import NoSolutionError, UvError

# uv's time grows faster than linearly with the number of requirements.
BATCH_SIZE = 64
_ANY_VERSION = ">=0.dev0"
_MAX_VERSION = "9999!0"
_PYTHON_VERSIONS = [f"3.{minor}" for minor in range(6, sys.version_info.minor + 2)]
_RESOLVER_OPTIONS = (
    *("--universal", "--fork-strategy=requires-python"),
    *("--no-deps", "--prerelease=allow"),
    # In the other modes, uv prefers a version that it has chosen for another requirement.
    "--resolution=lowest-direct",
)


def enumerate_versions(name: str) -> list[LockedPackage]:
    """Every version that supports some Python from 3.6 on and is not yanked, oldest first."""
    packages: dict[Version, LockedPackage] = {}
    pending, guesses = [_ANY_VERSION], dict[str, None]()
    queried: set[str] = set()
    with _open_resolver(name, _MAX_VERSION) as resolver:
        while pending:
            required, pending = pending[:BATCH_SIZE], pending[BATCH_SIZE:]
            unused_guesses = (guess for guess in reversed(guesses) if guess not in queried)
            optional = list(itertools.islice(unused_guesses, BATCH_SIZE - len(required)))
            queried.update(optional)
            # `_ANY_VERSION` always matches, so an empty answer is a failure, not the list's end.
            resolved = resolver.resolve_lowest([*required, _ANY_VERSION], optional)
            if packages and not resolved:
                raise UvError(f"the package index stopped listing {name} between two requests")
            for package in resolved:
                if (version := Version(package.version)) not in packages:
                    packages[version] = package
                    pending.append(_get_successor_specifier(version))
                    guesses |= dict.fromkeys(_guess_specifiers(version))
    return [packages[version] for version in sorted(packages)]


def find_version(name: str, version: str) -> LockedPackage | None:
    """One version, even if it is yanked."""
    with _open_resolver(name, f"{Version(version).public}+9999") as resolver:
        packages = resolver.resolve_lowest([f"=={version}"])
    return next((p for p in packages if Version(p.version) == Version(version)), None)


def is_on_first_index(name: str) -> bool:
    """False if no index has `name`, or if one denies access before another lists it."""
    with _open_resolver(name, _MAX_VERSION, "first-index") as resolver:
        return bool(resolver.resolve_lowest([_ANY_VERSION]))


def _get_successor_specifier(version: Version) -> str:
    # `>2.4` would exclude 2.4.post1. Of the local versions of 2.4, only the lowest is listed.
    return f">={version.public},!={version.public}"


def _guess_specifiers(version: Version) -> Iterator[str]:
    """Bounds further ahead. They only reduce the number of requests, and never change the list."""
    for position, (number, count) in enumerate(zip(version.release, (1, 12, 2), strict=False)):
        for step in range(1, count + 1):
            yield f">={'.'.join(map(str, (*version.release[:position], number + step)))}.dev0"
    if version.dev:  # A nightly's is a date, so round it up at each digit after the century.
        for unit in (10**digit for digit in range(len(str(version.dev)) - 3)):
            for step in (1, 2, 3):
                yield f">={version.base_version}.dev{(version.dev // unit + step) * unit}"


@contextlib.contextmanager
def _open_resolver(
    name: str, sentinel_version: str, pip_index_strategy: str = "unsafe-best-match"
) -> Iterator[_Resolver]:
    name = canonicalize_name(name)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, f"{name.replace('-', '_')}-{sentinel_version}-py3-none-any.whl").touch()
        yield _Resolver(name, Version(sentinel_version), Path(directory), pip_index_strategy)


class _Resolver(NamedTuple):
    name: str
    sentinel_version: Version
    """Of an empty wheel that matches when nothing else does, so that the whole batch resolves."""
    directory: Path
    """Holds that wheel and uv's cache, so no response from an earlier listing is reused."""
    pip_index_strategy: str

    def resolve_lowest(
        self, required: Sequence[str], optional: Sequence[str] = ()
    ) -> list[LockedPackage]:
        """The lowest match of each specifier, for each Python. `optional` may be skipped."""
        try:
            return self._resolve_batch([*required, *optional], _PYTHON_VERSIONS[0])
        except NoSolutionError:  # An index with `format = "flat"` hides the sentinel.
            return [package for specifier in required for package in self._resolve_one(specifier)]

    def _resolve_one(self, specifier: str) -> list[LockedPackage]:
        for oldest_python in _PYTHON_VERSIONS:
            with contextlib.suppress(NoSolutionError):
                return self._resolve_batch([specifier], oldest_python)
        return []

    def _resolve_batch(self, specifiers: Sequence[str], oldest_python: str) -> list[LockedPackage]:
        requirements = (
            f"{self.name}{specifier}; platform_version == 'fork{number}'"
            for number, specifier in enumerate(specifiers)
        )
        packages = lock_requirements(
            # As a command-line option, this would replace the user's UV_FIND_LINKS.
            [f"--find-links {self.directory.as_uri()}", *requirements],
            *("--python", sys.executable, "--python-version", oldest_python, *_RESOLVER_OPTIONS),
            *("--cache-dir", self.directory / "cache"),
            f"--exclude-newer-package={self.name}=false",
            purpose=f"list the versions of {self.name}",
            pip_index_strategy=self.pip_index_strategy,
        )
        return [p for p in packages if Version(p.version) != self.sentinel_version]

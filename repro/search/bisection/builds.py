"""A folder of TensorFlow's wheels, put in the order of their history."""

import re
import zipfile
from collections import Counter
from pathlib import Path

from packaging.version import Version

from repro.environments.commits import Commit, read_commit
from repro.environments.wheels import Wheel, open_wheel, read_wheel
from repro.errors import InvalidInputError
from repro.output import print_progress
from repro.search.bisection.version_range import is_named


def list_builds(directory: Path, first: str | None, last: str | None) -> dict[str, Wheel]:
    """Oldest first, each under its version; or under its path, if another has that version too."""
    if not directory.is_dir():
        raise InvalidInputError(f"--wheels {directory}: no such folder")
    directory = directory.absolute()
    wheels = sort_wheels(_read_all(directory))
    if len(wheels) < 2:
        raise InvalidInputError(
            f"--wheels {directory}: it needs two wheels of TensorFlow, and has {len(wheels)}"
        )
    count = Counter(wheel.version for wheel in wheels)
    low = _find_indexes(wheels, directory, first, "--from")[0]
    high = _find_indexes(wheels, directory, last, "--to")[-1]
    if low >= high:
        raise InvalidInputError(
            f"--from ({wheels[low].path}) must be older than --to ({wheels[high].path})"
        )
    return {
        wheel.version
        if count[wheel.version] == 1
        else str(wheel.path.relative_to(directory)): wheel
        for wheel in wheels[low : high + 1]
    }


def sort_wheels(commits: dict[Wheel, Commit | None]) -> list[Wheel]:
    """Distances from one tag give the true order. Versions and then paths have to do otherwise."""

    def version(wheel: Wheel) -> Version:
        return Version(Version(wheel.version).public)

    def distances(wheels: list[Wheel]) -> dict[Wheel, int]:
        known = {wheel: commit for wheel in wheels if (commit := commits[wheel])}
        comparable = (
            len(known) == len(wheels) and len({commit.tag for commit in known.values()}) == 1
        )
        return {wheel: known[wheel].distance if comparable else 0 for wheel in wheels}

    def place(wheel: Wheel) -> tuple[int, Version, int, list[str | int]]:
        alike = [other for other in commits if version(other) == version(wheel)]
        parts = re.split(r"([0-9]+)", str(wheel.path))
        numbered = [int(part) if index % 2 else part for index, part in enumerate(parts)]
        return overall[wheel], version(wheel), distances(alike)[wheel], numbered

    overall = distances(list(commits))
    return sorted(commits, key=place)


def _read_all(directory: Path) -> dict[Wheel, Commit | None]:
    found = {}
    for path in sorted(directory.rglob("*.whl")):
        try:
            wheel = read_wheel(path)
            with open_wheel(path) as archive:
                found[wheel] = read_commit(zipfile.Path(archive))
        except InvalidInputError as error:
            print_progress(f"Passed over: {error}")
    return found


def _find_indexes(wheels: list[Wheel], directory: Path, name: str | None, option: str) -> list[int]:
    found = [
        position
        for position, wheel in enumerate(wheels)
        if name is None
        or wheel.path in (directory / name, Path(name).absolute())
        or is_named(wheel.version, name)
    ]
    if not found:
        raise InvalidInputError(
            f"{option} {name}: no wheel in {directory} has that version or path"
        )
    return found

"""Resolve a recipe's requirements with uv, as of the date of its release."""

import contextlib
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.requirements import Requirement

from repro.environments import versions
from repro.environments.enumeration import is_on_first_index
from repro.environments.index import get_index_configuration
from repro.environments.installers import uv
from repro.environments.pylock import LockedPackage, lock_requirements
from repro.environments.recipe import Recipe
from repro.environments.releases import find_nearest_upload, find_release
from repro.environments.uv_process import NoSolutionError
from repro.environments.wheels import read_wheel
from repro.errors import ReproError
from repro.output import print_progress

# A release's companions, such as Keras and the estimator, may reach the index hours after it.
GRACE = timedelta(days=1)
# Earlier build tools lack the interface that uv builds source distributions through.
OLDEST_BUILD_TOOLS = datetime(2020, 1, 1, tzinfo=UTC)
# It came out after most releases for CUDA 11, and serves them all.
OLDEST_NVCC = Requirement("nvidia-cuda-nvcc-cu11==11.8.*")
_NO_CUTOFF = "so dependencies are the newest allowed"
# The user's uv.toml may ask for more output, and the index URLs in it may contain credentials.
_PLAIN_OUTPUT_OPTIONS = (
    *("--no-header", "--no-annotate", "--no-generate-hashes"),
    *("--no-emit-index-url", "--no-emit-find-links", "--no-emit-build-options"),
)


def compile_requirements(
    recipe: Recipe, additions: list[Requirement], python: Path, preferred_lines: list[str]
) -> str:
    """Return `name==version` lines for TensorFlow, `additions` and their dependencies."""
    tensorflow = f"{versions.get_distribution(recipe.tensorflow)}=={recipe.tensorflow}"
    lines = [tensorflow, *map(str, additions)]
    purpose = f"resolve {', '.join(lines)}"
    lines += _get_companions(recipe.tensorflow)
    _require_index_access(additions)
    released = _find_release_date(recipe)
    oldest = [p for a in additions for p in _resolve_oldest_match(a, python)] if released else []
    options, output_options = ["--python", str(python)], list(_PLAIN_OUTPUT_OPTIONS)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        if recipe.wheel:
            lines[0] = read_wheel(recipe.wheel).create_link(directory)
            options += [f"--no-emit-package={package}" for package in versions.DISTRIBUTIONS]
        if recipe.swap:
            (override := directory / "override.txt").write_text(recipe.swap)
            options.append(f"--override={override.as_uri()}")
            # uv keeps what it can of the versions that its output file has already.
            (output := directory / "output.txt").write_text("\n".join(preferred_lines))
            output_options.append(f"--output-file={output}")

        def compile_lines(requirements: list[str], *date_options: str) -> str:
            arguments = (*options, *output_options, *date_options)
            return uv("pip", "compile", "-", *arguments, lines=requirements, purpose=purpose)

        if not released:
            print_progress(f"The package index gives no upload dates, {_NO_CUTOFF}")
            return compile_lines(lines)
        cutoff = max([released, *filter(None, (p.first_upload_time for p in oldest))]) + GRACE
        date_options = _get_date_options(recipe, cutoff)
        has_undated_addition = not all(package.first_upload_time for package in oldest)
        dated_error = None
        if not has_undated_addition:
            try:
                return compile_lines(lines, *date_options)
            except NoSolutionError as error:
                dated_error = error
        # A cutoff excludes every file without a date, as on many private indexes. Those packages
        # are resolved without it and then pinned, so that it cannot select a public namesake.
        packages = lock_requirements(lines, *options, purpose=purpose)
        undated = [package for package in packages if not package.first_upload_time]
        if dated_error and not undated:
            raise dated_error
        lines += [f"{package.name}=={package.version}" for package in undated]
        try:
            return compile_lines(lines, *date_options, *(_exempt(p.name) for p in undated))
        except NoSolutionError:
            if not has_undated_addition:
                raise
        # The addition needs later dependencies, and has no date to move the cutoff to.
        print_progress(f"No solution exists as of {cutoff:%Y-%m-%d}, {_NO_CUTOFF}")
        return compile_lines(lines)


def _require_index_access(requirements: list[Requirement]) -> None:
    """With pip's strategy, uv would skip a private index that answers 401 or 403."""
    if get_index_configuration().uses_pip_strategy:
        for requirement in requirements:
            if not is_on_first_index(requirement.name):
                raise ReproError(
                    f"no package index lists {requirement.name}, or one of pip's extra indexes"
                    " denied access; check the name and the credentials"
                )


def _find_release_date(recipe: Recipe) -> datetime | None:
    version = recipe.tensorflow
    return find_nearest_upload(version) if recipe.wheel else find_release(version).uploaded


def _resolve_oldest_match(requirement: Requirement, python: Path) -> list[LockedPackage]:
    """The list is empty if the requirement's marker is false for `python`."""

    def resolve_oldest(line: str, *options: str) -> list[LockedPackage]:
        options += ("--python", str(python), "--no-deps", "--resolution=lowest")
        return lock_requirements([line], *options, purpose=f"resolve {requirement}")

    packages = resolve_oldest(str(requirement))
    for package in packages:
        if not package.first_upload_time and get_index_configuration().uses_pip_strategy:
            # An extra index may hold a mere copy of a public package, whose dates then apply.
            only_dated = f"--exclude-newer={datetime.now(UTC).isoformat()}"
            pin = f"{package.name}=={package.version}"
            # A copy's listing may omit the requires-python that rules the original out.
            for target in ((), ("--python-version", versions.format_version(sys.version_info[:2]))):
                with contextlib.suppress(NoSolutionError):
                    (dated,) = resolve_oldest(pin, only_dated, *target)
                    if dated.digests & package.digests:
                        return resolve_oldest(str(requirement), only_dated)
    return packages


def _get_date_options(recipe: Recipe, cutoff: datetime) -> list[str]:
    tools_date = max(cutoff, OLDEST_BUILD_TOOLS).isoformat()
    return [
        f"--exclude-newer={cutoff.isoformat()}",
        *(f"--exclude-newer-package={tool}={tools_date}" for tool in ("setuptools", "wheel")),
        # The wheel for one Python may come days after the release's first, as 1.9.0's did.
        _exempt(versions.get_distribution(recipe.tensorflow)),
        _exempt(OLDEST_NVCC.name),
    ]


def _exempt(name: str) -> str:
    return f"--exclude-newer-package={name}=false"


def _get_companions(tensorflow: str) -> list[str]:
    """What a release needs and does not declare."""
    series, (cuda, _) = versions.get_series(tensorflow), versions.get_cuda_versions(tensorflow)
    needs = ["protobuf<3.21"] if series < (2, 10) else []
    if versions.HAS_GPU_WHEELS and cuda >= (11, 0):
        # XLA compiles with its ptxas and libdevice. From 2.20 on, any later minor version serves.
        match = f"=={versions.format_version(cuda)}.*" if series < (2, 20) else ""
        needs.append(str(OLDEST_NVCC) if cuda[0] == 11 else f"nvidia-cuda-nvcc-cu{cuda[0]}{match}")
    return needs

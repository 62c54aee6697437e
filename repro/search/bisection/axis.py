"""What a bisection runs along: TensorFlow's releases, another package's, or local builds."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from repro.environments import Recipe
from repro.environments.releases import find_release
from repro.environments.requirements import is_tensorflow, parse_requirement
from repro.environments.wheels import Wheel
from repro.errors import InvalidInputError
from repro.search.bisection import version_range as spans

TENSORFLOW = "TensorFlow"


class Axis(Struct, frozen=True, kw_only=True):
    subject: str = TENSORFLOW
    span: Sequence[str]
    """The versions to search, oldest first."""
    series_starts: Sequence[int]
    recipe: Callable[[str], Recipe]
    previews: Callable[[str, str], Sequence[str]] = lambda before, after: ()
    """What else lies between two neighbours of the span."""


def create_release_axis(first: str, last: str, packages: tuple[str, ...]) -> Axis:
    releases = spans.list_releases_between(first, last)
    pythons = spans.rank_pythons(releases)

    def recipe(version: str) -> Recipe:
        offered = find_release(version).pythons
        python = next((python for python in pythons if python in offered), offered[0])
        return Recipe(tensorflow=version, python=python, packages=packages)

    def previews(before: str, after: str) -> list[str]:
        return [release.version for release in spans.list_previews_between(before, after)]

    span = [release.version for release in releases]
    return Axis(
        span=span, series_starts=spans.find_series_starts(span), recipe=recipe, previews=previews
    )


def create_package_axis(package: str, first: str, last: str, still: Recipe) -> Axis:
    wanted = parse_requirement(package, "--package")
    if wanted.specifier or wanted.marker:
        raise InvalidInputError(
            f"--package {package}: give its name alone; --from and --to choose versions"
        )
    if is_tensorflow(wanted):
        raise InvalidInputError(
            "--package is for other packages; leave it out to search TensorFlow"
        )
    name = str(canonicalize_name(wanted.name))
    span = spans.list_package_versions(name, first, last)
    return Axis(
        subject=name,
        span=span,
        series_starts=spans.find_series_starts(span),
        recipe=lambda version: pin_package(still, package, version),
        previews=lambda before, after: spans.list_package_previews(name, before, after),
    )


def create_wheel_axis(wheels: dict[str, Wheel], packages: tuple[str, ...]) -> Axis:
    def recipe(name: str) -> Recipe:
        return Recipe(tensorflow=wheels[name].version, wheel=wheels[name].path, packages=packages)

    # Whoever made the builds chose each of them, so a scan runs them all.
    return Axis(span=list(wheels), series_starts=range(len(wheels)), recipe=recipe)


def pin_package(recipe: Recipe, package: str, version: str) -> Recipe:
    """This version of the package, in place of any that the recipe asks for."""
    swap, others = parse_requirement(f"{package}=={version}"), []
    for text in recipe.packages:
        asked = parse_requirement(text)
        if canonicalize_name(asked.name) == canonicalize_name(swap.name):
            swap.extras |= asked.extras
        else:
            others.append(text)
    return replace(recipe, packages=tuple(others), swap=str(swap))

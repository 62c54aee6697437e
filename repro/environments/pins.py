"""A recipe's packages as exact versions: read from its pin file, or resolved as of its time."""

from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.environments import versions
from repro.environments.recipe import Recipe
from repro.environments.requirements import get_exact_version, parse_requirement
from repro.errors import InvalidInputError
from repro.files import read_text

CURRENT_PINS = Path(__file__).with_name("current.txt")


def get_pins(recipe: Recipe, python: Path) -> dict[str, str]:
    """What to install from the index."""
    unswapped = replace(recipe, swap=None)
    pins = read_fixed_pins(unswapped) or resolve_pins(unswapped, python)
    return resolve_pins(recipe, python, preferred=pins) if recipe.swap else pins


def read_fixed_pins(recipe: Recipe) -> dict[str, str] | None:
    """The versions that the recipe fixes, or None if they are still to be resolved."""
    file = recipe.pins
    usual = recipe.python in (None, versions.get_default_python(recipe.tensorflow))
    plain = usual and not recipe.packages and not recipe.wheel
    if file is None and recipe.tensorflow == versions.CURRENT and plain:
        file = CURRENT_PINS
    if file is None:
        return None
    pins = parse_pins(read_text(file), str(file))
    pins = {_get_platform_name(name, recipe): version for name, version in pins.items()}
    for wanted in [_get_tensorflow_requirement(recipe), *parse_recipe_requirements(recipe)]:
        pinned = pins.get(_get_platform_name(canonicalize_name(wanted.name), recipe))
        if pinned is None or not wanted.specifier.contains(pinned, prereleases=True):
            raise InvalidInputError(
                f"{file} does not pin {wanted}; write it again with `repro cache pin`"
            )
    return {
        name: version
        for name, version in pins.items()
        if versions.HAS_GPU_WHEELS or not name.startswith("nvidia-")
    }


def parse_pins(text: str, source: str = "uv's answer") -> dict[str, str]:
    pins = {}
    for number, line in enumerate(text.splitlines(), start=1):
        if content := line.partition("#")[0].strip():
            pin = parse_requirement(content, place := f"{source}: line {number}")
            if pin.extras or pin.marker or not (version := get_exact_version(pin)):
                raise InvalidInputError(
                    f"{place}: {content[:60]!r} is not of the form name==version"
                )
            pins[str(canonicalize_name(pin.name))] = version
    return pins


def pin_lines(pins: dict[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def parse_recipe_requirements(recipe: Recipe) -> list[Requirement]:
    return [parse_requirement(package) for package in recipe.packages]


def resolve_pins(
    recipe: Recipe, python: Path, preferred: dict[str, str] | None = None
) -> dict[str, str]:
    from repro.environments.resolution import compile_requirements

    swap = [parse_requirement(recipe.swap)] if recipe.swap else []
    additions = [*parse_recipe_requirements(recipe), *swap]
    resolved = compile_requirements(recipe, additions, python, pin_lines(preferred or {}))
    return _drop_conflicting_channels(
        parse_pins(resolved), {canonicalize_name(requirement.name) for requirement in swap}
    )


def _drop_conflicting_channels(pins: dict[str, str], names: set[str]) -> dict[str, str]:
    """A package and its nightly would overwrite each other."""
    taken = set(map(versions.strip_channel, names))
    return {n: v for n, v in pins.items() if n in names or versions.strip_channel(n) not in taken}


def _get_tensorflow_requirement(recipe: Recipe) -> Requirement:
    return Requirement(f"{versions.get_distribution(recipe.tensorflow)}=={recipe.tensorflow}")


def _get_platform_name(name: str, recipe: Recipe) -> str:
    return versions.get_distribution(recipe.tensorflow) if name in versions.GPU_WHEELS else name

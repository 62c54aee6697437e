"""From a recipe to an environment that is ready to run."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from repro.environments import cache, versions
from repro.environments.cuda import provide_cuda, require_published
from repro.environments.inspection import (
    Built,
    describe_recipe,
    get_venv_python,
    inspect_interpreter,
)
from repro.environments.pins import parse_recipe_requirements, read_fixed_pins
from repro.environments.pythons import fetch_python
from repro.environments.recipe import Environment, Recipe
from repro.environments.releases import resolve_version
from repro.environments.wheels import is_wheel, read_wheel

# Raise this when a change to building would give a recipe other packages or another layout.
LAYOUT = 2


def create_recipe(tf: str, packages: tuple[str, ...] = ()) -> Recipe:
    """For what `--tf` names: a release, or a local wheel."""
    if is_wheel(tf):
        wheel = read_wheel(Path(tf))
        return Recipe(tensorflow=wheel.version, wheel=wheel.path, packages=packages)
    return Recipe(tensorflow=resolve_version(tf), packages=packages)


def compute_recipe_key(recipe: Recipe) -> str:
    """Its name in the cache. Recipes that share one give the same environment."""
    wanted = read_fixed_pins(recipe) or sorted(map(str, parse_recipe_requirements(recipe)))
    python = recipe.python or versions.get_default_python(recipe.tensorflow)
    extras = filter(None, [recipe.wheel and read_wheel(recipe.wheel).digest, recipe.swap])
    # A virtual environment cannot move, so its place is part of its identity.
    identity = (LAYOUT, str(cache.get_cache_directory()), python, wanted, *extras)
    return cache.compute_entry_name(f"tensorflow-{recipe.tensorflow}", *identity)


@contextlib.contextmanager
def provide_environment(
    environment: Recipe | Path, *, cuda: bool = False, unwanted: threading.Event | None = None
) -> Iterator[Environment]:
    """A recipe's environment, safe from pruning while this is open, or the user's own as it is.

    Another thread may set `unwanted`, to cancel the installation with `CancelledError`.
    """
    if isinstance(environment, Path):
        yield inspect_interpreter(environment.absolute())
        return
    recipe = environment
    if cuda:
        require_published(recipe.tensorflow)
    name = compute_recipe_key(recipe)

    def build(directory: Path) -> None:
        from repro.environments import building

        building.build_environment(recipe, directory, unwanted)

    def intact(directory: Path) -> bool:
        return bool(Built.read(directory).fetched_python) or get_venv_python(directory).exists()

    with contextlib.ExitStack() as held:
        built = Built.read(
            held.enter_context(cache.acquire_entry(name, describe_recipe(recipe), build, intact))
        )
        if built.fetched_python:
            held.enter_context(fetch_python(built.fetched_python))
        yield held.enter_context(provide_cuda(built.environment)) if cuda else built.environment

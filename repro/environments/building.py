"""Build a recipe's environment in a folder."""

import threading
import time
from pathlib import Path

from repro.environments import versions
from repro.environments.bytecode import compile_under
from repro.environments.inspection import (
    Built,
    describe_recipe,
    get_venv_python,
    inspect_interpreter,
)
from repro.environments.installers import uv
from repro.environments.pins import get_pins, pin_lines
from repro.environments.pythons import provide_python
from repro.environments.recipe import Recipe
from repro.environments.releases import find_release, parse_wheel_pythons
from repro.environments.wheels import read_wheel
from repro.errors import InvalidInputError, UnsupportedError
from repro.output import print_progress


def build_environment(
    recipe: Recipe, directory: Path, cancelled: threading.Event | None = None
) -> None:
    started = time.monotonic()
    print_progress(f"Building {describe_recipe(recipe)}")
    version = choose_python(recipe)
    with provide_python(version) as base:
        uv(
            "venv",
            "--no-project",
            "--python",
            base,
            directory / "venv",
            purpose="make an environment",
        )
        python = get_venv_python(directory)
        _install_packages(recipe, python, version, cancelled)
        fetched = version if base.is_relative_to(directory.parent) else None
        # Without -E, what is on today's PYTHONPATH would be recorded as its packages for good.
        Built(inspect_interpreter(python, "-E"), fetched).write(directory)
    print_progress(f"  built {describe_recipe(recipe)} in {time.monotonic() - started:.0f} s")


def list_supported_pythons(recipe: Recipe) -> tuple[str, ...]:
    if not recipe.wheel:
        return find_release(recipe.tensorflow).pythons
    filenames = read_wheel(recipe.wheel).filenames
    if any(name.endswith("py3-none-any.whl") for name in filenames):
        return (versions.get_default_python(recipe.tensorflow),)
    if offered := parse_wheel_pythons(filenames):
        return offered
    raise UnsupportedError(f"{recipe.wheel} is for another kind of machine: it is {filenames[0]}")


def choose_python(recipe: Recipe) -> str:
    offered = list_supported_pythons(recipe)
    if recipe.python is None:
        usual = versions.get_default_python(recipe.tensorflow)
        return usual if usual in offered else offered[0]
    if recipe.python not in offered:
        raise InvalidInputError(
            f"TensorFlow {recipe.tensorflow} has no wheel for Python {recipe.python}; "
            f"choose from {', '.join(offered)}"
        )
    return recipe.python


def _install_packages(
    recipe: Recipe, python: Path, version: str, cancelled: threading.Event | None
) -> None:
    venv, name = python.parent.parent, versions.get_distribution(recipe.tensorflow)
    pins = get_pins(recipe, python)
    dependencies = pin_lines({package: pin for package, pin in pins.items() if package != name})
    tensorflow = f"{name}=={recipe.tensorflow}"
    if recipe.wheel:
        tensorflow = read_wheel(recipe.wheel).create_link(venv)
    print_progress(
        f"  installing {recipe.tensorflow} and {len(dependencies)} packages on Python {version}"
    )
    # An added package may overwrite TensorFlow's files, so TensorFlow is then installed last.
    has_additions = recipe.packages or recipe.pins or recipe.swap
    for lines in [dependencies, [tensorflow]] if has_additions else [[tensorflow, *dependencies]]:
        uv(
            *("pip", "install", "--python", python, "--no-deps", "-r", "-"),
            lines=lines,
            purpose=f"install {describe_recipe(recipe)}",
            cancelled=cancelled,
        )
    (site_packages,) = venv.glob("lib/*/site-packages")
    compile_under(site_packages, python)

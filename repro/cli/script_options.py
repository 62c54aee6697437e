"""The options that turn a user's script into a job."""

import argparse
import math
import re
from pathlib import Path
from typing import get_args

from packaging.specifiers import SpecifierSet

from repro import environments
from repro.environments import Recipe
from repro.environments.inspection import find_interpreter
from repro.environments.releases import list_releases
from repro.environments.requirements import parse_requirements
from repro.errors import InvalidInputError
from repro.measuring.cards import compute_default_pool, find_card
from repro.measuring.devices.choice import choose_device
from repro.measuring.job import DEFAULT_TIMEOUT_SECONDS, DeviceName, Form, Job
from repro.measuring.notebooks import read_code_cells
from repro.output import print_progress
from repro.sizes import parse_cap

DEFAULT_CARD = "T4"
PROGRAM = "a Python script, a notebook, a shell script, or a command of the environment"
_COMMAND = re.compile(r"\w[\w-]*")


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cap", metavar="SIZE", help="the virtual device limit, such as 8GiB")
    add(
        "--card",
        help="a name such as 'RTX 3090', a size and compute capability such as 48GiB,8.6, "
        f"or a FILE.json (default on sim: {DEFAULT_CARD})",
    )
    add("--device", choices=("auto", *get_args(DeviceName)), default="auto")
    add(
        "--with",
        dest="packages",
        metavar="PACKAGE",
        action="append",
        default=[],
        help="another requirement, or a requirements file; may be repeated",
    )
    add(
        "--timeout",
        metavar="SECONDS",
        type=_parse_seconds,
        help=f"for each run (default: {DEFAULT_TIMEOUT_SECONDS:g})",
    )
    add("--network", action="store_true", help="let a confined script reach the network")
    parser.epilog = "What follows -- is the script's arguments."
    parser.set_defaults(args=[])


def add_environment_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--tf", metavar="VERSION", help="current (the default), latest, nightly, 2.15.1 or FILE.whl"
    )
    add("--python", metavar="PATH", help="use this interpreter's environment as it is")


def add_program(parser: argparse.ArgumentParser, meaning: str, metavar: str = "PROGRAM") -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("program", metavar=metavar, nargs="?", help=meaning)
    add("-m", "--module", help="run this module, as python -m does")


def resolve_program(options: argparse.Namespace) -> tuple[Path, Form]:
    if options.module is not None:
        if not all(part.isidentifier() for part in options.module.split(".")):
            raise InvalidInputError(f"-m {options.module}: name a module, such as package.train")
        return Path(options.module), "module"
    file = Path(options.program)
    if file.is_file():
        if file.suffix == ".ipynb":
            read_code_cells(file)
        return file.absolute(), "file"
    if _COMMAND.fullmatch(options.program) and not file.exists():
        return file, "command"
    raise InvalidInputError(f"{options.program}: no such script")


def create_script_job(
    options: argparse.Namespace, environment: Recipe | Path, *, any_pool: bool = False
) -> Job:
    """The program as its user would run it: in this directory, with these variables."""
    script, form = resolve_program(options)
    cap = None if options.cap is None else parse_cap(options.cap)
    card = None if options.card is None else find_card(options.card)
    device = choose_device(options.device)
    if card and device == "cpu":
        raise InvalidInputError("device cpu has no card; give --cap")
    if card and device == "gpu" and cap is None:
        cap = compute_default_pool(card)  # Or the answer would be about the card that is installed.
    if device == "sim" and not card and cap is None and not any_pool:
        card = find_card(DEFAULT_CARD)
        print_progress(f"No --cap or --card was given, so the card is a {card.name}")
    return Job(
        script=script,
        form=form,
        args=tuple(options.args),
        environment=environment,
        device=device,
        card=card,
        cap_bytes=cap,
        # Without bytecode of its own, a cached environment would compile TensorFlow on every run.
        variables={"PYTHONDONTWRITEBYTECODE": ""} if isinstance(environment, Recipe) else {},
        inherit_variables=True,
        directory=get_working_directory(script),
        network=options.network,
        timeout_seconds=options.timeout or DEFAULT_TIMEOUT_SECONDS,
    )


def resolve_environment(options: argparse.Namespace) -> Recipe | Path:
    if options.python is not None:
        if options.packages:
            raise InvalidInputError(
                "--with would change the environment of --python; install it there"
            )
        return find_interpreter(options.python)
    if options.tf == "reported":
        raise InvalidInputError(
            "only a case has a reported release; give a version, such as --tf 1.15"
        )
    packages, wanted = parse_requirements(options.packages)
    recipe = environments.create_recipe(
        _find_newest_release(wanted) if options.tf is None else options.tf, packages
    )
    if staleness := environments.find_staleness(options.tf, recipe.tensorflow):
        print_progress(f"Warning: {staleness}")
    if not wanted.contains(recipe.tensorflow, prereleases=True):
        print_progress(f"--tf {options.tf} takes the place of tensorflow{wanted}")
    return recipe


def _find_newest_release(wanted: SpecifierSet) -> str:
    if environments.CURRENT in wanted:
        return environments.CURRENT
    matching = list(wanted.filter(release.version for release in list_releases()))
    if not matching:
        raise InvalidInputError(
            f"no release that can run here is tensorflow{wanted}; choose one with --tf"
        )
    return matching[-1]


def get_working_directory(script: Path) -> Path:
    """Jupyter runs a notebook in its own folder."""
    return script.parent if script.suffix == ".ipynb" else Path.cwd()


def _parse_seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")

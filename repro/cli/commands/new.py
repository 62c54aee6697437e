"""`repro new`: turn a script into a case folder."""

import argparse
import math
import os
import re
import shlex
import tempfile
from pathlib import Path

from msgspec.structs import replace

from repro.cli import scaffold, script_options
from repro.cli.environment_filter import select_variables
from repro.environments import CURRENT, Recipe
from repro.errors import InvalidInputError, ReproError
from repro.logs import Diagnosis, diagnose, render
from repro.measuring import inputs
from repro.measuring.cards import find_card, parse_card_path
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.measuring.sources import list_source_files
from repro.measuring.temporary_directory import create_temporary_directory
from repro.output import print_progress, sanitize_text
from repro.sizes import GIB, MIB, format_size, parse_cap
from repro.suite import runner, selection
from repro.suite.case import MANIFEST, Case, parse_case
from repro.suite.manifest import require_name
from repro.suite.verdict import NO_GPU_VERDICT

POOL_CAUSES = ("capacity", "oversized", "fragmentation", "workspace")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    script_options.add_program(parser, f"{script_options.PROGRAM}; the case points to it")
    add("--name", help="the case's name (default: the script's)")
    add("--into", metavar="DIR", type=Path, default=Path("cases"), help="default: ./cases")
    add("--log", type=Path, help="expect the failure in this log, under its pool; run nothing now")
    add("--tf", metavar="VERSION", help="the release to pin (default: follow current)")
    add(
        "--variable",
        metavar="NAME",
        action="append",
        default=[],
        help="store this variable's value in the manifest; may be repeated",
    )
    script_options.add_job_options(parser)
    parser.set_defaults(python=None)


def run(options: argparse.Namespace) -> int:
    script, form = script_options.resolve_program(options)
    if options.device == "cpu":
        raise InvalidInputError(NO_GPU_VERDICT)
    name = options.name or re.sub(
        r"[^A-Za-z0-9_]+", "_", script.stem if form == "file" else script.name
    )
    require_name(name)
    directory = options.into / name
    if os.path.lexists(directory):
        raise InvalidInputError(f"{directory} exists already; choose another --name")
    reported = _read_diagnosis(options.log) if options.log else None
    if unset := set(options.variable) - os.environ.keys():
        raise InvalidInputError(f"--variable {min(unset)}: it is not set")
    paths = [Path(each) for each in os.getenv("PYTHONPATH", "").split(os.pathsep) if each]
    paths = [path for path in paths if path.is_dir()]
    asked = inputs.find_string_literals(list_source_files(script, [*paths, Path.cwd()], form))

    top = {
        "title": f"GPU memory of {script.name}",
        "workload": form == "file" and _get_relative_path(directory, script),
        "module": form == "module" and script.name,
        "command": form == "command" and script.name,
        "directory": _get_relative_path(directory, script_options.get_working_directory(script)),
        "import_paths": [_get_relative_path(directory, path) for path in paths],
        "card": options.card and _format_card(options.card, directory),
        "cap": _format_cap(options.cap, reported),
        "timeout": options.timeout,
        "network": options.network,
    }
    environment = {"packages": _list_packages(options)}
    variables = select_variables(asked, options.variable)

    def format_manifest(variant: str) -> str:
        names = {"variables": variables.stored, "inherited_variables": variables.inherited}
        return scaffold.format_settings(top | names, environment) + variant

    if reported:
        variant, symptom = scaffold.format_failing_variant(options.args, reported), render(reported)
    else:
        while True:  # Until the script asks for no variable that is set here and that it lacks.
            draft = parse_case(
                directory, format_manifest(scaffold.format_draft_variant(options.args))
            )
            measurement, read = _measure_case(draft, options.device)
            asked.update(read)
            previous, variables = variables, select_variables(asked, options.variable)
            if variables == previous:
                break
        top["host_memory"] = f"{math.ceil(1.25 * (measurement.host_peak_bytes or GIB) / GIB)} GiB"
        variant, symptom = _create_variant(options.args, measurement)
    case = parse_case(directory, manifest := format_manifest(variant))
    _write_directory(
        directory, {MANIFEST: manifest, "README.md": scaffold.format_readme(name, symptom)}
    )
    if variables.stored:
        print_progress(f"The case sets {', '.join(variables.stored)} as in this shell")
    if variables.inherited:
        print_progress(
            f"Set {', '.join(variables.inherited)} whenever you run the case. The values may be"
            " secrets, so only the names are stored; --variable NAME stores a value"
        )
    print(f"{sanitize_text(symptom.splitlines()[0])}\nWrote {directory / MANIFEST}. Run it with:")
    print(f"  repro run {shlex.quote(selection.format_address(case))}")
    return 0


def _get_relative_path(directory: Path, path: Path) -> str:
    return os.path.relpath(path.resolve(), directory.resolve())


def _format_card(given: str, directory: Path) -> str:
    card, file = find_card(given), parse_card_path(given)
    return _get_relative_path(directory, file) if file else card.name


def _read_diagnosis(log: Path) -> Diagnosis:
    if not log.is_file():
        raise InvalidInputError(f"{log}: no such log")
    diagnosis = diagnose(log)
    if diagnosis.cause not in POOL_CAUSES:
        raise InvalidInputError(
            f"{log} shows no failure that a cap can reproduce (cause: {diagnosis.cause});"
            " see `repro explain`, or leave out --log to measure the script"
        )
    return diagnosis


def _format_cap(given: str | None, reported: Diagnosis | None) -> str:
    size = parse_cap(given) if given else reported and reported.limit_bytes
    if not size:
        raise InvalidInputError(
            "give --cap, such as --cap 8GiB; or --log, with the allocator's dump"
        )
    return f"{size // GIB} GiB" if size % GIB == 0 else f"{size // MIB} MiB"


def _list_packages(options: argparse.Namespace) -> list[str]:
    """The release is pinned too, unless nothing asks for one."""
    recipe = script_options.resolve_environment(options)
    assert isinstance(recipe, Recipe)
    if recipe.wheel:
        raise InvalidInputError(
            "a case cannot pin a local wheel; give the wheel to `repro run --tf`"
        )
    follows = options.tf in (None, "current") and recipe.tensorflow == CURRENT
    return [*([] if follows else [f"tensorflow=={recipe.tensorflow}"]), *recipe.packages]


def _write_directory(directory: Path, files: dict[str, str]) -> None:
    """Create it whole or not at all. Searches for cases pass over the hidden draft."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory.parent) as parent:
        (draft := Path(parent, directory.name)).mkdir()
        for name, text in files.items():
            (draft / name).write_text(text, "utf-8")
        draft.rename(directory)


def _measure_case(case: Case, device: str) -> tuple[Measurement, list[str]]:
    """The measurement, and the variables that the script asked for."""
    (trial,) = case.trials
    job = runner.create_job(trial, runner.resolve_device(device))
    print_progress(f"Measuring {trial.workload.name} on {job.device}")
    with create_temporary_directory() as scratch:
        job = replace(job, inputs_record=scratch / "inputs", fills_pool=True)
        measurement = measure_job(job, scratch / "log")
        return measurement, inputs.read_record(scratch / "inputs").variables


def _create_variant(args: list[str], measurement: Measurement) -> tuple[str, str]:
    where = f"On {measurement.device}, with TensorFlow {measurement.tensorflow}"
    diagnosis = measurement.diagnosis
    if measurement.outcome == "fits":
        peak, cap = format_size(measurement.peak_bytes), format_size(measurement.cap_bytes)
        return scaffold.format_fitting_variant(
            args, measurement
        ), f"{where}: it fits, in {peak} of {cap}."
    if measurement.outcome == "oom" and diagnosis and diagnosis.cause in POOL_CAUSES:
        return scaffold.format_failing_variant(args, diagnosis), f"{where}: {render(diagnosis)}"
    reason = measurement.reason or f"the cause is {diagnosis and diagnosis.cause}"
    raise ReproError(f"no case was made ({measurement.outcome}): {reason}; see `repro measure`")

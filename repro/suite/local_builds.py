"""Trials moved to a build of the user's own: a wheel, or an interpreter."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.version import Version

from repro.environments.inspection import find_interpreter, inspect_interpreter
from repro.environments.versions import is_release
from repro.environments.wheels import is_wheel, read_wheel
from repro.errors import InvalidInputError
from repro.suite.case import Trial

_MARK = "+local"


def retarget_to_wheel(trials: Iterable[Trial], path: Path) -> list[Trial]:
    wheel = read_wheel(path)
    return [_retarget_trial(trial, wheel.version, wheel=wheel.path) for trial in trials]


def retarget_to_interpreter(trials: Iterable[Trial], python: str, environment: str) -> list[Trial]:
    if is_release(environment) or is_wheel(environment):
        raise InvalidInputError(
            f"--python and --tf {environment} each bring a TensorFlow; give one"
        )
    interpreter = find_interpreter(python)
    version = inspect_interpreter(interpreter).tensorflow
    chosen = (trial for trial in trials if trial.environment == environment)
    return [_retarget_trial(trial, version, interpreter=interpreter) for trial in chosen]


def list_build_options(trial: Trial) -> list[str]:
    """How a command line names the trial's own build, if it has one."""
    if trial.interpreter:
        workload = [] if trial.environment.endswith(_MARK) else ["--tf", trial.environment]
        return [*workload, "--python", str(trial.interpreter)]
    return ["--tf", str(trial.wheel)] if trial.wheel else []


def _retarget_trial(trial: Trial, version: str, **build: Any) -> Trial:
    """`current` is named as a release, so it keeps that baseline but has a history of its own."""
    name = Version(version).public + _MARK if trial.environment == "current" else trial.environment
    control = trial.control and _retarget_trial(trial.control, version, **build)
    moved = replace(trial, environment=name, tensorflow=version, python=None, pins=None, **build)
    return replace(moved, control=control)

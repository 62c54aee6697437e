"""Committed figures: one file for each kind of device. Only `repro accept` writes them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.version import Version

from repro.environments.versions import is_release
from repro.errors import InvalidInputError
from repro.files import decode_json, read_text, write_atomically
from repro.measuring.measurement import Measurement
from repro.results.records import Baseline, format_trial_name, get_device_kind
from repro.suite import selection
from repro.suite.case import Trial

FORMAT = 1
_HOLDER = re.compile(rb'\{\s+"bytes":[^}]*\}')
_FILE_NAME = re.compile(r"(sim|gpu.*)\.json", re.IGNORECASE)


class _File(Struct):
    format: int
    device: str
    baselines: dict[str, Baseline]


class Baselines(Struct, frozen=True):
    by_file: dict[str, dict[str, Baseline]]

    def on(self, kind: str) -> dict[str, Baseline]:
        """Each test's baseline on this kind of device, however the file spells the kind."""
        return self.by_file.get(_get_file_name(kind), {})


def list_baseline_directories(case: Path, chosen: Path | None = None) -> list[Path]:
    """Beside a case, or a test's file. A later folder overrides, and the last takes new figures."""
    if chosen:
        return [chosen]
    if case.parent != selection.BUNDLED:
        return [case.parent / "baselines"]
    if selection.INSTALLED:
        return [selection.PACKAGE / "baselines", Path("results", "baselines")]
    return [selection.PACKAGE.parent / "results" / "baselines"]


def load_baselines(directories: Sequence[Path]) -> Baselines:
    baselines = Baselines({})
    for directory in directories:
        for path in _list_files(directory):
            file = _read_file(path)
            baselines.by_file.setdefault(_get_file_name(file.device), {}).update(file.baselines)
    return baselines


def find_baseline(baselines: Baselines, trial: Trial, measurement: Measurement) -> Baseline | None:
    """The test's own baseline; or that of `current`, for a release that is no older."""
    known = baselines.on(get_device_kind(measurement))
    if trial.name in known or not is_release(trial.environment):
        return known.get(trial.name)
    current = known.get(format_trial_name(trial.case, trial.variant, "current"))
    if current and current.tensorflow and measurement.tensorflow:
        return current if Version(measurement.tensorflow) >= Version(current.tensorflow) else None
    return None


def update_baselines(directory: Path, kind: str, accepted: Mapping[str, Baseline]) -> Path:
    name = _get_file_name(kind)
    path = next(
        (path for path in _list_files(directory) if path.name.lower() == name), directory / name
    )
    kept = _read_file(path).baselines if path.exists() else {}
    file = _File(FORMAT, kind, dict(sorted({**kept, **accepted}.items())))
    text = msgspec.json.format(msgspec.json.encode(file))
    text = _HOLDER.sub(lambda holder: re.sub(rb"\n *", b" ", holder[0]), text)  # A line each.
    write_atomically(path, text + b"\n")
    return path


def _list_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*") if _FILE_NAME.fullmatch(path.name))


def _get_file_name(kind: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", kind.lower()).strip("-") + ".json"


def _read_file(path: Path) -> _File:
    try:
        file = decode_json(read_text(path), _File)
    except msgspec.DecodeError as error:
        raise InvalidInputError(
            f"{path}: {error}; restore it, or delete it and `repro accept`"
        ) from None
    if file.format > FORMAT:
        raise InvalidInputError(f"{path}: format {file.format} needs a later release")
    if path.name.lower() != _get_file_name(file.device):
        raise InvalidInputError(
            f"{path}: holds figures from {file.device}, which no other device can use"
        )
    return file

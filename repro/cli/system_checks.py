"""What this machine can run, and what stands in the way. Nothing is built or measured."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from repro import host
from repro.environments import cache, releases
from repro.environments.cuda import require_published
from repro.environments.index import get_index_configuration
from repro.environments.uv_process import UvError
from repro.environments.versions import FIRST_WITH_VIRTUAL_MEMORY, format_version
from repro.errors import ReproError, UnsupportedError
from repro.logs.records import WSL_REFUSED_BYTES
from repro.measuring.devices import gpu, nvml, standin
from repro.measuring.job import DeviceName
from repro.measuring.variables import TENSORFLOW_SETTINGS
from repro.sizes import GIB, format_size
from repro.suite import baselines
from repro.suite.case import Case, Trial
from repro.suite.runner import create_job

MIN_CACHE_FREE_BYTES = 8 * GIB
"""One environment with its CUDA libraries."""
MIN_RESULTS_FREE_BYTES = GIB // 4


class Finding(Struct, frozen=True):
    subject: str
    state: Literal["ok", "note", "problem"]
    """A problem keeps a run from giving an answer; a note only limits it."""
    detail: str
    fix: str | None = None


class DeviceCoverage(Struct, frozen=True):
    """What one device can do with the tests."""

    runs: list[str]
    skips: dict[str, list[str]]
    """The tests' names, by reason."""


def run_checks(cases: Sequence[Case], results: Path, device: str) -> Iterator[Finding]:
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "gpu": lambda: _check_cards(needed=device == "gpu"),
        "sim": lambda: _check_simulator(needed=device == "sim"),
        "host": lambda: _check_host(cases),
        "cache": _check_cache,
        "results": lambda: _check_directory(
            "results", results, MIN_RESULTS_FREE_BYTES, "`repro prune`"
        ),
        "index": _check_index,
        "baselines": lambda: _check_baselines(cases),
        "variables": _check_variables,
    }
    for subject, check in checks.items():
        try:
            yield from check()
        except (ReproError, OSError) as error:
            yield Finding(subject, "problem", str(error))


def check_device_coverage(trials: Sequence[Trial], device: DeviceName) -> DeviceCoverage:
    device_coverage = DeviceCoverage([], {})
    for trial in trials:
        try:
            _require_runnable(trial, device)
        except ReproError as error:
            device_coverage.skips.setdefault(str(error), []).append(trial.name)
        else:
            device_coverage.runs.append(trial.name)
    return device_coverage


def _require_runnable(trial: Trial, device: DeviceName) -> None:
    if device == "gpu":
        gpu.select_gpu(create_job(trial, device))
        require_published(releases.resolve_version(trial.tensorflow))
    else:
        standin.require_standin()
    host.require_host_memory(trial.host_memory_bytes)


def _check_cards(*, needed: bool) -> Iterator[Finding]:
    try:
        cards = nvml.list_visible_gpus()
    except ReproError as error:
        fix = (
            "For device gpu, nvidia-smi must list a card. Give a container --device "
            "nvidia.com/gpu=all: with --gpus alone, it loses the card when systemd reloads."
        )
        yield Finding("gpu", "problem" if needed else "note", str(error), fix)
        return
    for card in cards:
        yield Finding(
            "gpu",
            "ok",
            f"{card.name}, {format_size(card.total_bytes)}, compute capability"
            f" {format_version(card.capability)}, driver {card.driver or 'unknown'}"
            f" for CUDA {format_version(card.cuda)}",
        )
        later = f"TensorFlow {format_version(FIRST_WITH_VIRTUAL_MEMORY)} and later"
        if not card.has_virtual_memory:
            detail = f"the {card.name} lacks virtual memory management, which 2.22 needs"
            yield Finding("gpu", "note", detail, "Use a whole card, or TensorFlow 2.23 or later.")
        elif card.under_wsl:
            detail = f"under WSL2, {later} need a cap below {format_size(WSL_REFUSED_BYTES)}"
            yield Finding("gpu", "note", detail, "For larger caps, use Linux itself.")
        if card.free_bytes is None:
            fix = "Keep other programs off it: their memory cannot be seen."
            yield Finding("gpu", "note", f"NVML does not say what is free on {card.name}", fix)
        elif (held := card.total_bytes - card.free_bytes) > gpu.CONTEXT_BYTES:
            fix = "Tests wait for room. Stop what nvidia-smi lists, or set CUDA_VISIBLE_DEVICES."
            yield Finding("gpu", "note", f"{format_size(held)} of the {card.name} is in use", fix)


def _check_simulator(*, needed: bool) -> Iterator[Finding]:
    try:
        standin.require_standin()
    except UnsupportedError as error:
        yield Finding("sim", "problem" if needed else "note", str(error))
    else:
        yield Finding("sim", "ok", "the stand-in driver is installed")


def _check_host(cases: Sequence[Case]) -> Iterator[Finding]:
    total, free = host.read_memory()
    detail = f"{format_size(free)} free of {format_size(total)}; cores: {host.count_cores()}"
    needs = [trial.host_memory_bytes for case in cases for trial in case.trials]
    if (most := max((need for need in needs if need <= total), default=0)) > free:
        fix = f"The largest test waits for {format_size(most)}; stop other programs."
        yield Finding("host", "note", detail, fix)
    else:
        yield Finding("host", "ok", detail)


def _check_cache() -> Iterator[Finding]:
    directory, limit = cache.get_cache_directory(), cache.get_limit_bytes()
    yield from _check_directory("cache", directory, MIN_CACHE_FREE_BYTES, "`repro cache prune`")
    if (
        sys.platform == "linux"
        and os.statvfs(_find_existing_ancestor(directory)).f_flag & os.ST_NOEXEC
    ):
        fix = "Set REPRO_CACHE_DIR to a folder on another disk."
        yield Finding("cache", "problem", "its disk is mounted noexec", fix)
    if limit < MIN_CACHE_FREE_BYTES:
        detail = f"a limit of {format_size(limit)} will have environments rebuilt often"
        yield Finding("cache", "note", detail, "Raise REPRO_CACHE_LIMIT.")


def _check_directory(subject: str, directory: Path, room: int, cleaner: str) -> Iterator[Finding]:
    existing = _find_existing_ancestor(directory)
    setting = "REPRO_CACHE_DIR" if subject == "cache" else "--results"
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        fix = f"Make {existing} a writable folder, or choose another with {setting}."
        yield Finding(subject, "problem", f"{directory} cannot be written", fix)
        return
    free = shutil.disk_usage(existing).free
    detail = f"{directory}, with {format_size(free)} free"
    if free < room:
        fix = f"Free {format_size(room - free)} more, with {cleaner}, or move it with {setting}."
        yield Finding(subject, "problem" if free < MIN_RESULTS_FREE_BYTES else "note", detail, fix)
    else:
        yield Finding(subject, "ok", detail)


def _find_existing_ancestor(directory: Path) -> Path:
    return next(
        path for path in (directory, *directory.absolute().parents) if os.path.lexists(path)
    )


def _check_index() -> Iterator[Finding]:
    locations = ", ".join(get_index_configuration().locations)
    try:
        listed = releases.fetch_releases("tensorflow")
    except UvError as error:
        warm = bool(cache.list_entries())
        effect = "only cached environments can run" if warm else "no environment can be built"
        fix = "Check the network, the credentials, and uv's or pip's index configuration."
        yield Finding("index", "note" if warm else "problem", f"{effect}: {error}", fix)
        return
    yield Finding("index", "ok", f"TensorFlow up to {listed[-1].version}, from {locations}")
    if not any(release.uploaded for release in listed):
        detail = "it gives no upload dates, so old releases get dependencies that are too new"
        yield Finding("index", "note", detail, "To bisect old releases, use another index.")


def _check_baselines(cases: Sequence[Case]) -> Iterator[Finding]:
    try:
        kinds = list(dict.fromkeys(f"gpu {card.name}" for card in nvml.list_visible_gpus()))
    except ReproError:
        kinds = ["sim"]
    lacking: Counter[str] = Counter()
    for case in cases:
        known = baselines.load_baselines(baselines.list_baseline_directories(case.folder))
        names = {trial.name for trial in case.trials if "fits" in trial.expect.outcome}
        lacking.update({kind: len(names - known.on(kind).keys()) for kind in kinds})
    for kind in kinds:
        if lacking[kind]:
            detail = f"{lacking[kind]} tests have none on {kind}, and are held to budgets only"
            yield Finding("baselines", "note", detail, "After a good run, `repro accept`.")
        else:
            yield Finding("baselines", "ok", f"every test that fits has one on {kind}")


def _check_variables() -> Iterator[Finding]:
    if names := sorted(TENSORFLOW_SETTINGS & os.environ.keys()):
        detail = f"cases run without {', '.join(names)}; `repro measure` passes them on"
        yield Finding("variables", "note", detail)

"""Running one trial: reserve room, measure, judge, and confirm growth with reruns alone."""

import os
import shlex
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from repro import environments
from repro.environments.versions import is_release
from repro.errors import ReproError, UnsupportedError
from repro.measuring.devices import gpu, nvml
from repro.measuring.devices.choice import choose_device
from repro.measuring.job import DEFAULT_TIMEOUT_SECONDS, DeviceName, Job
from repro.measuring.measure import measure_job
from repro.measuring.measurement import Measurement
from repro.measuring.temporary_directory import create_temporary_directory
from repro.results import Result
from repro.results.expectation import Control
from repro.results.records import Baseline, Sample
from repro.suite import baselines, local_builds, selection
from repro.suite.case import OWN, Case, Trial
from repro.suite.fingerprint import hash_workload
from repro.suite.reservations import Claim, Memory, reserve_memory
from repro.suite.sampling import JudgedRun, decide_verdict
from repro.suite.verdict import NO_GPU_VERDICT, Judgement, judge_measurement
from repro.traces.grouping import find_largest_changes
from repro.traces.records import HolderChange


class Options(Struct, frozen=True, kw_only=True):
    device: str
    resolve: Callable[[str], str]
    """Gives the exact version for `latest`, `nightly` or a series."""
    stale_builds: Mapping[str, str]
    """For a name that `resolve` has been given, why its build is not current."""
    baselines: Path | None
    share_cards: bool
    patience_seconds: float


def create_job(trial: Trial, device: DeviceName, tensorflow: str | None = None) -> Job:
    return Job(
        script=trial.workload,
        form=trial.form,
        args=trial.args,
        environment=trial.interpreter
        or environments.Recipe(
            tensorflow=tensorflow or environments.resolve_version(trial.tensorflow),
            python=trial.python,
            packages=trial.packages,
            pins=trial.pins,
            wheel=trial.wheel,
        ),
        device=device,
        card=trial.card,
        cap_bytes=trial.cap_bytes,
        exact_cap=trial.exact_cap,
        fills_pool=trial.fills_pool,
        variables=_read_inherited_variables(trial) | trial.variables,
        import_paths=trial.import_paths,
        directory=trial.directory,
        inherit_variables=trial.environment == OWN,
        trusted=selection.is_bundled(trial),
        network=trial.network,
        timeout_seconds=trial.timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
    )


def _read_inherited_variables(trial: Trial) -> dict[str, str]:
    """Without one of them, the workload would silently be another."""
    if unset := sorted({*trial.inherited_variables} - os.environ.keys() - trial.variables.keys()):
        raise ReproError(f"{', '.join(unset)} must be set: the case has it in inherited_variables")
    return {name: os.environ[name] for name in trial.inherited_variables if name in os.environ}


@cache
def resolve_device(name: str) -> DeviceName:
    return choose_device(name)  # type: ignore[arg-type]


def get_device_name(name: str) -> DeviceName:
    """The device to name in a result, even if it cannot be had."""
    try:
        return resolve_device(name)
    except ReproError:
        return "gpu" if name == "gpu" else "sim"


def run_trial(case: Case, trial: Trial, options: Options) -> tuple[Result, bytes | None]:
    """The result and the log. Whatever goes wrong ends this trial alone, as its verdict."""
    device = get_device_name(options.device)
    tensorflow = fingerprint = baseline = deciding = None
    runs: list[JudgedRun] = []
    with create_temporary_directory() as scratch:
        log = scratch / "log"
        try:
            if resolve_device(options.device) == "cpu":
                raise UnsupportedError(NO_GPU_VERDICT)
            tensorflow = None if trial.interpreter else options.resolve(trial.tensorflow)
            trial.require_features_of(tensorflow or trial.tensorflow)
            trial = trial.apply_overrides(tensorflow or trial.tensorflow)
            expectation, fingerprint = trial.expectation(device), hash_workload(trial)
            known = baselines.load_baselines(
                baselines.list_baseline_directories(case.folder, options.baselines)
            )
            while not deciding:
                alone = device == "gpu" and not options.share_cards
                alone |= any(run.only_grew for run in runs)
                if control := trial.control:
                    job = create_job(control, device, tensorflow)
                    found = _measure_trial(control, job, log, options, alone=alone)
                    expectation = replace(expectation, control=_create_control(control, found))
                job = create_job(trial, device, tensorflow)
                measurement = _measure_trial(trial, job, log, options, alone=alone)
                baseline = baselines.find_baseline(known, trial, measurement) or baseline
                judgement = judge_measurement(measurement, expectation, baseline)
                runs.append(JudgedRun(measurement, expectation, judgement, _read_log(log)))
                deciding = decide_verdict(runs, trial.attempts)
        except (ReproError, OSError) as error:
            skipped = isinstance(error, UnsupportedError) and not runs
            judgement = Judgement("skipped" if skipped else "error", (str(error),))
            measurement = Measurement(
                outcome="unknown",
                reason=str(error),
                reason_code="not_run",
                device=device,
                tensorflow=tensorflow,
                cap_bytes=trial.cap_bytes,
            )
            runs.append(
                JudgedRun(measurement, trial.expectation(device), judgement, _read_log(log))
            )
            deciding = decide_verdict(runs, trial.attempts) or runs[-1]
    measurement, expectation, judgement, text = deciding
    if (staleness := options.stale_builds.get(trial.tensorflow)) and judgement.verdict != "skipped":
        verdict = "error" if judgement.verdict == "passed" else judgement.verdict
        judgement = judgement._replace(verdict=verdict, reasons=(*judgement.reasons, staleness))
    first_growth = next((index for index, run in enumerate(runs) if run.only_grew), None)
    result = Result(
        **asdict(measurement),
        **judgement._asdict(),
        case=trial.case,
        variant=trial.variant,
        role=trial.role,
        environment=trial.environment,
        title=case.title,
        source=case.source,
        summary=trial.summary,
        cost=trial.cost,
        not_reproduced=trial.not_reproduced,
        scaled=trial.scaled,
        expectation=expectation,
        attempts=len(runs) if first_growth is None else first_growth + 1,
        samples=tuple(Sample.from_measurement(run.measurement) for run in runs),
        baseline=baseline and replace(baseline, holders=()),
        changes=_list_holder_changes(measurement, baseline, judgement),
        first_peak_bytes=None
        if first_growth is None
        else runs[first_growth].measurement.peak_bytes,
        workload_hash=fingerprint,
        address=selection.format_address(case),
        rerun=_format_rerun_command(case, trial, device, tensorflow, options),
    )
    return result, text


def _measure_trial(
    trial: Trial, job: Job, log: Path, options: Options, *, alone: bool
) -> Measurement:
    log.unlink(missing_ok=True)
    claim = Claim(host_bytes=trial.host_memory_bytes, alone=alone)
    if job.device == "gpu":
        claim = replace(
            claim, card_bytes=trial.cap_bytes + gpu.CONTEXT_BYTES, cards=_list_compatible_cards(job)
        )
    with reserve_memory(
        claim, _read_cards, name=trial.name, patience=options.patience_seconds
    ) as uuid:
        return measure_job(replace(job, gpu_uuid=uuid), log)


def _read_log(log: Path) -> bytes | None:
    return log.read_bytes() if log.exists() else None


def _list_holder_changes(
    measurement: Measurement, baseline: Baseline | None, judgement: Judgement
) -> tuple[HolderChange, ...]:
    moved = judgement.verdict == "failed" or judgement.comparison == "improved"
    if not (moved and baseline):
        return ()
    return tuple(find_largest_changes(baseline.holders, measurement.all_holders))


def _create_control(control: Trial, measurement: Measurement) -> Control:
    if measurement.outcome != "fits" or not measurement.peak_bytes:
        why = measurement.reason or measurement.outcome
        raise ReproError(f"variant {control.variant} gave no peak to compare with: {why}")
    return Control(control.variant, measurement.peak_bytes)


def _list_compatible_cards(job: Job) -> tuple[str, ...]:
    """The visible cards that could run the job, were they idle."""
    able, refusals = [], []
    for card in nvml.list_visible_gpus():
        try:
            able.append(gpu.select_gpu(replace(job, gpu_uuid=card.uuid)).uuid)
        except UnsupportedError as refusal:
            refusals.append(str(refusal))
    if not able:
        raise UnsupportedError("; ".join(dict.fromkeys(refusals)))
    return tuple(able)


def _read_cards() -> dict[str, Memory]:
    """Where NVML will not say what is free, only claims can be counted."""
    return {
        card.uuid: Memory(
            card.total_bytes, card.total_bytes if card.free_bytes is None else card.free_bytes
        )
        for card in nvml.list_visible_gpus()
    }


def _format_rerun_command(
    case: Case, trial: Trial, device: str, tensorflow: str | None, options: Options
) -> str:
    if trial.environment == OWN:
        return shlex.join(["pytest", trial.summary or "", "--repro-device", device])
    # Tomorrow `nightly` is another build, so a release is named exactly.
    where = (is_release(trial.environment) and tensorflow) or trial.environment
    words = ["repro", "run", f"{selection.format_address(case)}:{trial.variant}"]
    words += [*(local_builds.list_build_options(trial) or ["--tf", where]), "--device", device]
    if options.baselines:
        words += ["--baselines", str(options.baselines)]
    return shlex.join(words)

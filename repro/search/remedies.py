"""The remedies that need no change of code, chosen by a run's cause and holders."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from repro.environments.versions import get_series
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.measuring.variables import BATCH_SIZE_PATTERN
from repro.traces.records import AUTOTUNER

MAX_HALVINGS = 4
_MIXED = 'keras.mixed_precision.set_global_policy("mixed_float16")'
_COMPILE = """
def compile(self, *args, _compile=keras.Model.compile, **options):
    return _compile(self, *args, **{{**options, "jit_compile": {0}}})
def predict(self, *args, _predict=keras.Model.predict, **options):
    self.jit_compile = {0}  # A model can predict without having been compiled.
    return _predict(self, *args, **options)
keras.Model.compile, keras.Model.predict = compile, predict
"""


class Remedy(NamedTuple):
    name: str
    cost: str
    line: str
    """What the user would add to keep it."""
    job: Job


class Tried(NamedTuple):
    remedy: Remedy
    found: Measurement


def try_remedies(
    job: Job, measurement: Measurement, run: Callable[[Remedy], Measurement]
) -> Iterator[Tried]:
    for remedy in _list_setting_remedies(job, measurement):
        yield Tried(remedy, run(remedy))
    if _is_state_oom(measurement):
        return
    for _ in range(MAX_HALVINGS):
        if not (halved := halve_batch(job)):
            return
        yield Tried(halved, result := run(halved))
        if result.outcome not in ("oom", "close"):
            return
        job = halved.job


def halve_batch(job: Job) -> Remedy | None:
    """Where an argument or a variable names it."""
    cost = "Noisier steps, unless gradients are accumulated"
    joined = "\0".join(job.args)
    named = re.search(rf"(?:^|(?<=[\0,=]))({BATCH_SIZE_PATTERN}[\0=])(\d+)(?=$|[\0,])", joined)
    if named and (half := int(named[2]) // 2):
        args = f"{joined[: named.start(2)]}{half}{joined[named.end(2) :]}".split("\0")
        line = f"{named[1]}{half}".replace("\0", " ")
        return Remedy(f"batch of {half}", cost, line, replace(job, args=tuple(args)))
    for name, value in job.variables.items():
        if re.fullmatch(BATCH_SIZE_PATTERN, name) and value.isdigit() and (half := int(value) // 2):
            return _create_variable_remedy(job, f"batch of {half}", cost, name, str(half))
    return None


def _list_setting_remedies(job: Job, measurement: Measurement) -> Iterator[Remedy]:
    holders, cause = measurement.all_holders, measurement.diagnosis and measurement.diagnosis.cause
    release = get_series(measurement.tensorflow or "0.0")
    in_keras = release >= (2, 9) and measurement.ran_keras_loop
    has_layers = release >= (2, 9) and any(holder.kind == "weights" for holder in holders)
    compiled = any(holder.in_xla or "XLA" in (holder.op or "") for holder in holders)
    if not _is_state_oom(measurement):
        if has_layers and any(holder.dtype == "float32" for holder in holders):
            cost = "Less precision, in the last layer too"
            yield Remedy("mixed precision", cost, _MIXED, _add_keras_prelude(job, _MIXED))
        if in_keras:
            name, cost = ("XLA off", "Slower steps") if compiled else ("XLA on", "Compiling time")
            line = f"model.compile(..., jit_compile={not compiled})"
            yield Remedy(name, cost, line, _add_keras_prelude(job, _COMPILE.format(not compiled)))
        elif release >= (2, 1) and not compiled and any(holder.layer for holder in holders):
            yield _create_variable_remedy(
                job, "XLA on", "Compiling time", "TF_XLA_FLAGS", "--tf_xla_auto_jit=2"
            )
    slower = "Perhaps slower kernels"
    if any(holder.op == AUTOTUNER for holder in holders):
        yield _create_variable_remedy(
            job, "no XLA autotuning", slower, "XLA_FLAGS", "--xla_gpu_autotune_level=0"
        )
    elif cause == "workspace" or any(holder.kind == "workspace" for holder in holders):
        yield _create_variable_remedy(
            job, "workspace limit", slower, "TF_CUDNN_WORKSPACE_LIMIT_IN_MB", "64"
        )
    if cause == "fragmentation" and release >= (2, 5):
        cost = "TensorFlow no longer enforces a limit"
        yield _create_variable_remedy(
            job, "cuda_malloc_async", cost, "TF_GPU_ALLOCATOR", "cuda_malloc_async"
        )


def _is_state_oom(measurement: Measurement) -> bool:
    """It ran out while it made weights and optimizer state, which no batch or precision changes."""
    refused = [holder.kind for holder in measurement.holders if holder.refused]
    state = sum(
        holder.bytes for holder in measurement.holders if holder.kind in ("weights", "optimizer")
    )
    return bool(refused) and state > 0.9 * sum(holder.bytes for holder in measurement.holders)


def _add_keras_prelude(job: Job, code: str) -> Job:
    return replace(job, preludes={"keras": code, "tf_keras": code})


def _create_variable_remedy(job: Job, remedy: str, cost: str, name: str, value: str) -> Remedy:
    if name.endswith("FLAGS") and name in job.variables:
        value = f"{job.variables[name]} {value}"
    changed = replace(job, variables=job.variables | {name: value})
    return Remedy(remedy, cost, f"export {name}={shlex.quote(value)}", changed)

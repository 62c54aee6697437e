"""Device `gpu`: TensorFlow on an NVIDIA card."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from repro.child.children import LAUNCHER
from repro.environments import Recipe, get_cache_directory, provide_environment, require_compatible
from repro.environments.inspection import inspect_interpreter, is_published
from repro.environments.versions import FIRST_WITH_VIRTUAL_MEMORY, get_series, has_reached
from repro.errors import ReproError, UnsupportedError
from repro.logs.records import WSL_REFUSED_BYTES
from repro.measuring import process
from repro.measuring.confinement import discards_writes, prepare_confinement
from repro.measuring.devices import nvml
from repro.measuring.devices.device_context import DeviceContext, join_search_path
from repro.measuring.job import Job
from repro.measuring.temporary_directory import create_temporary_directory
from repro.output import print_progress
from repro.sizes import MIB, format_size

CONTEXT_BYTES = 768 * MIB
"""An allowance for what a process holds beside its pool: the context, kernels and libraries."""

_NO_VIRTUAL_MEMORY_FLAG = "--xla_gpu_experimental_vmm_disabled"
_FIRST_BUILD_WITH_FLAG = Version("2.23.0.dev20261002")  # After openxla/xla a5ce502843.
# On a card newer than the release, the driver first compiles every kernel, for many minutes.
_SMOKE_TEST_TIMEOUT_SECONDS = 1800


def select_gpu(job: Job) -> nvml.Gpu:
    """The first card that can run the job. Raises Unsupported, before any download, if none can."""
    refusal = UnsupportedError(f"no visible card has the UUID {job.gpu_uuid}")
    for gpu in nvml.list_visible_gpus():
        if job.gpu_uuid in (None, gpu.uuid):
            try:
                _require_fit(job, gpu)
            except UnsupportedError as error:
                refusal = error
            else:
                return gpu
    raise refusal


@contextlib.contextmanager
def open_device(job: Job, scratch: Path) -> Iterator[DeviceContext]:
    gpu = select_gpu(job)
    with provide_environment(job.environment, cuda=True) as environment:
        # A container's driver is found through the caller's path.
        libraries = join_search_path(*environment.library_paths, os.environ.get("LD_LIBRARY_PATH"))
        flags = dict(environment.variables)
        if not gpu.has_virtual_memory and has_reached(
            environment.tensorflow, _FIRST_BUILD_WITH_FLAG
        ):
            flags["XLA_FLAGS"] = f"{flags.get('XLA_FLAGS', '')} {_NO_VIRTUAL_MEMORY_FLAG}".strip()
        ready = DeviceContext(
            environment=environment,
            variables={"CUDA_VISIBLE_DEVICES": gpu.uuid, "LD_LIBRARY_PATH": libraries},
            card_uuid=gpu.uuid,
            card_name=gpu.name,
            card_bytes=job.card.memory_bytes if job.card else gpu.total_bytes,
            driver=gpu.driver,
            flags=flags,
        )
        run_smoke_test(ready, job)
        yield ready


def run_smoke_test(device_context: DeviceContext, job: Job) -> None:
    """With a wrong or missing library, TensorFlow quietly leaves the GPU out or computes junk."""
    environment = device_context.environment
    subject = repr(
        (environment, device_context.variables, device_context.driver, discards_writes(job))
    ).encode()
    proof = get_cache_directory() / "proofs" / hashlib.sha256(subject).hexdigest()
    if proof.exists():
        return
    print_progress(
        f"Checking that TensorFlow {environment.tensorflow} computes on the "
        f"{device_context.card_name}"
    )
    with create_temporary_directory() as scratch, prepare_confinement(job, scratch) as confinement:
        log, settings = scratch / "log", scratch / "confinement.json"
        settings.write_text(json.dumps(confinement))
        process_result = process.run_process(
            [environment.python, "-I", LAUNCHER, "known_answers", settings],
            variables={
                **os.environ,
                **device_context.flags,
                **device_context.variables,
                "PATH": join_search_path(
                    *device_context.list_tool_directories(), os.environ.get("PATH")
                ),
                "TMPDIR": str(scratch),
            },
            directory=scratch,
            log=log,
            timeout_seconds=_SMOKE_TEST_TIMEOUT_SECONDS,
            descriptors=list(filter(None, [confinement.network_gate])),
        )
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
    if process_result.status:
        hint = " under confinement (REPRO_UNCONFINED=1 turns that off)" * discards_writes(job)
        raise ReproError(
            f"TensorFlow {environment.tensorflow} failed a known-answer computation "
            f"on the {device_context.card_name}{hint}:\n{ending}"
        )
    proof.parent.mkdir(parents=True, exist_ok=True)
    proof.touch()


def _require_fit(job: Job, gpu: nvml.Gpu) -> None:
    if isinstance(job.environment, Recipe):
        tensorflow = job.environment.tensorflow
        if not job.environment.wheel:
            require_compatible(tensorflow, gpu.capability, gpu.cuda)
    else:
        own = inspect_interpreter(job.environment.absolute())
        tensorflow = own.tensorflow
        if is_published(own):  # Only the proof can tell of another build.
            require_compatible(tensorflow, gpu.capability, gpu.cuda, own_libraries=True)
    if get_series(tensorflow) >= FIRST_WITH_VIRTUAL_MEMORY:
        _require_virtual_memory(tensorflow, job.cap_bytes or gpu.total_bytes, gpu)
    if job.cap_bytes and job.cap_bytes + CONTEXT_BYTES > gpu.total_bytes:
        raise UnsupportedError(
            f"it needs {format_size(job.cap_bytes + CONTEXT_BYTES)} (the cap and the CUDA "
            f"context), and the {gpu.name} has {format_size(gpu.total_bytes)}"
        )


def _require_virtual_memory(tensorflow: str, pool_bytes: int, gpu: nvml.Gpu) -> None:
    if not gpu.has_virtual_memory:
        if has_reached(tensorflow, _FIRST_BUILD_WITH_FLAG):
            return
        raise UnsupportedError(
            f"TensorFlow {tensorflow} needs virtual memory management, which the {gpu.name} "
            "lacks (openxla/xla#49252); use 2.23 or later, or --device sim"
        )
    # It would go on with a pool in pieces, which fails where a whole one does not.
    if gpu.under_wsl and pool_bytes >= WSL_REFUSED_BYTES:
        raise UnsupportedError(
            f"under WSL2, TensorFlow {tensorflow} cannot get a pool of "
            f"{format_size(WSL_REFUSED_BYTES)} or more in one piece (openxla/xla#48979); "
            "use a smaller cap, or --device sim"
        )

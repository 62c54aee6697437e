"""Device `cpu`: real values, and nothing about GPU memory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from repro.environments import get_cuda_versions, provide_environment
from repro.environments.versions import get_series
from repro.measuring.devices import standin
from repro.measuring.devices.device_context import DeviceContext
from repro.measuring.job import Job
from repro.sizes import MIB


@contextlib.contextmanager
def open_device(job: Job, scratch: Path) -> Iterator[DeviceContext]:
    variables = {"CUDA_VISIBLE_DEVICES": "-1"}
    if job.cap_bytes:
        variables["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
        variables["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(job.cap_bytes // MIB)
    with provide_environment(job.environment) as environment:
        if get_series(environment.tensorflow) < (1, 13) and standin.LIBRARY.exists():
            # These releases link to CUDA, and cannot even be imported without it.
            versions = get_cuda_versions(environment.tensorflow)
            variables |= standin.install_driver(scratch / "standin", [], *versions)
            standin.create_library_aliases(
                scratch / "standin", standin.list_toolkit_names(*versions)
            )
        yield DeviceContext(
            environment=environment, variables=variables, flags=environment.variables
        )

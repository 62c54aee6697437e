"""Start the probe in the job's environment, with its variables and its request."""

import contextlib
import json
import os
from pathlib import Path

from repro.child.children import LAUNCHER
from repro.child.request import Confinement, Request
from repro.child.scenarios import Scenario
from repro.measuring import inputs, meter, process, ring
from repro.measuring.devices.device_context import DeviceContext, join_search_path
from repro.measuring.job import Job
from repro.measuring.read_monitor import ReadMonitor

_ALWAYS_INHERITED = (
    "PATH",
    "HOME",
    "CUDA_CACHE_PATH",
    "CUDA_CACHE_MAXSIZE",
    "CUDA_MPS_PIPE_DIRECTORY",
)
_KEPT = ("CUDA_VISIBLE_DEVICES", "TF_CPP_MIN_LOG_LEVEL")


def build_variables(job: Job, device_context: DeviceContext, scratch: Path) -> dict[str, str]:
    if job.inherit_variables:
        variables = dict(os.environ)
    else:
        variables = {name: os.environ[name] for name in _ALWAYS_INHERITED if name in os.environ}
        variables |= {"LANG": "C.UTF-8", "PYTHONHASHSEED": "0", "KERAS_HOME": str(scratch)}
    (scratch / "tmp").mkdir()
    variables |= {"TMPDIR": str(scratch / "tmp"), "PYTHONUNBUFFERED": "1", **job.variables}
    variables["PATH"] = join_search_path(
        *device_context.list_tool_directories(), variables.get("PATH")
    )
    return variables | device_context.variables | {"TF_CPP_MIN_LOG_LEVEL": "0"}


def run_probe(
    job: Job,
    device_context: DeviceContext,
    confinement: Confinement,
    variables: dict[str, str],
    scratch: Path,
    log: Path,
    scenario: Scenario,
    watch: ReadMonitor,
) -> tuple[process.ProcessResult, meter.Reading]:
    with contextlib.ExitStack() as stack:
        watcher = None
        if device_context.card_uuid:
            libraries = {"LD_LIBRARY_PATH": variables["LD_LIBRARY_PATH"]}
            watcher = stack.enter_context(meter.start_meter(device_context.card_uuid, libraries))
        descriptors = watcher.descriptors if watcher else ()
        request = Request(
            device=job.device,
            script=str(job.script.absolute() if job.form == "file" else job.script),
            form=job.form,
            preludes=job.preludes,
            kept={name: variables[name] for name in _KEPT},
            args=list(job.args),
            import_paths=[str(path.absolute()) for path in job.import_paths],
            cap_bytes=job.cap_bytes,
            card_bytes=device_context.card_bytes,
            flags=device_context.flags,
            meter=descriptors,
            scratch=str(scratch),
            records_inputs=bool(job.inputs_record),
            ring_bytes=ring.FILE_BYTES * device_context.traced,
            confinement=confinement,
            standin=str(device_context.standin) if device_context.standin else None,
            scenario=scenario,
            static_runtime=device_context.static_runtime,
        )
        (scratch / "request.json").write_text(json.dumps(request._asdict()))
        (scratch / "work").mkdir()
        watch.file = scratch / "reads"
        process_result = process.run_process(
            [device_context.environment.python, LAUNCHER, "probe", scratch / "request.json"],
            variables=variables,
            directory=job.directory or scratch / "work",
            log=log,
            timeout_seconds=job.timeout_seconds,
            descriptors=(*descriptors, *filter(None, [confinement.network_gate])),
            should_stop=watch.should_stop,
        )
        if job.inputs_record:
            inputs.save_record(job.inputs_record, scratch, device_context.environment, confinement)
        return process_result, watcher.read() if watcher else meter.Reading()

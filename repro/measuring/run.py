"""Run a job once, in a process of its own, and collect the evidence."""

import contextlib
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from repro.child.request import MAIN, PROCESSES
from repro.child.scenarios import Scenario
from repro.logs import diagnose
from repro.measuring import (
    downloads,
    launching,
    network_gate,
    ring,
    tracing,
)
from repro.measuring.classifier import classify_run
from repro.measuring.confinement import prepare_confinement
from repro.measuring.devices import cpu, gpu, sim, standin
from repro.measuring.evidence import ProbeReport, ProcessEvidence, RunEvidence
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement, Setup
from repro.measuring.read_monitor import ReadMonitor
from repro.measuring.temporary_directory import create_temporary_directory
from repro.measuring.variables import TENSORFLOW_SETTINGS, redact_variables
from repro.sizes import MIB

_DEVICE_OPENERS = {"gpu": gpu.open_device, "sim": sim.open_device, "cpu": cpu.open_device}
_WORK_LINE = re.compile(rb"(?:^|\r)work:((?: \w+=\d{1,18})+)\r?$", re.MULTILINE)


def run_once(job: Job, log: Path, scenario: Scenario, watch: ReadMonitor) -> Measurement:
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(create_temporary_directory())
        device_context = stack.enter_context(_DEVICE_OPENERS[job.device](job, scratch))
        confinement = stack.enter_context(prepare_confinement(job, scratch))
        needs_hooks = job.device != "cpu" or confinement.discards_writes or job.inputs_record
        if needs_hooks and tracing.HOOKS.exists():
            device_context = tracing.attach_hooks(device_context, job, scratch)
        variables = launching.build_variables(job, device_context, scratch)
        variables |= stack.enter_context(downloads.attach_download_cache(job, variables, scratch))
        processes = scratch / PROCESSES
        (processes / MAIN).mkdir(parents=True)
        with (
            ring.start_reader(processes)
            if device_context.traced
            else contextlib.nullcontext() as reader
        ):
            process_result, reading = launching.run_probe(
                job, device_context, confinement, variables, scratch, log, scenario, watch
            )
        watch.read_new_lines()
        traces = reader.result() if reader else {}
        by_process = {
            directory.name: _read_process(job, scratch, directory, traces.get(directory))
            for directory in sorted(processes.iterdir())
        }
        output = log.read_bytes()
        errors = " ".join(report.error or "" for report, _ in by_process.values())
        ending = errors + output[-MIB:].decode(errors="replace")
        is_closed = confinement.network_gate is not None
        evidence = RunEvidence(
            process_result=process_result,
            main=by_process.pop(MAIN),
            children=tuple(by_process.values()),
            log_diagnosis=diagnose(log),
            reading=reading,
            is_traced=device_context.traced,
            region_bytes=max((trace.region_bytes for trace in traces.values()), default=0),
            unmodelled_calls=standin.read_refused_calls(device_context.standin)
            if device_context.standin
            else (),
            estimates=standin.read_estimates(device_context.standin)
            if device_context.standin
            else (),
            has_network_error=is_closed and network_gate.has_network_error(ending),
            cancellation=watch.stopped,
        )
    return replace(
        classify_run(job, evidence),
        values_read=watch.reads,
        last_read=watch.latest or None,
        tensorflow=device_context.environment.tensorflow,
        work=_parse_work(output),
        setup=Setup(
            card=device_context.card_name,
            driver=device_context.driver,
            confined=confinement.discards_writes,
            python=device_context.environment.python_version,
            packages=device_context.environment.packages,
            variables=redact_variables(
                {
                    name: value
                    for name, value in variables.items()
                    if name in job.variables or name in TENSORFLOW_SETTINGS
                }
            ),
        ),
    )


def _read_process(
    job: Job, scratch: Path, directory: Path, trace: ring.Trace | None
) -> ProcessEvidence:
    file = directory / "report.json"
    report = msgspec.json.decode((file.exists() and file.read_bytes()) or b"{}", type=ProbeReport)
    return ProcessEvidence(report, trace and tracing.summarize_trace(trace, job, scratch, report))


def _parse_work(output: bytes) -> dict[str, int]:
    pairs = b"".join(_WORK_LINE.findall(output)).decode().split()
    return {name: int(count) for name, count in (pair.split("=") for pair in pairs)}

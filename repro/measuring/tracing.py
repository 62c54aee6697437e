"""Give a run the allocator's hooks and a place for XLA's dumps, and read what they left."""

import os
from pathlib import Path

from msgspec.structs import replace

from repro.child.request import MAIN, PROCESSES
from repro.environments.versions import get_series
from repro.measuring.devices.device_context import DeviceContext, join_search_path
from repro.measuring.evidence import ProbeReport
from repro.measuring.job import Job
from repro.measuring.ring import DUMPS, Trace
from repro.traces.records import Summary

HOOKS = Path(__file__).parents[1] / "hooks" / "libhooks.so"
MAX_DUMPS = 64
_FIRST_WITH_DUMPS = (2, 5)


def attach_hooks(device_context: DeviceContext, job: Job, scratch: Path) -> DeviceContext:
    # LD_PRELOAD cannot quote a path, so the library is named alone and found on the search path.
    (directory := scratch / "hooks").mkdir()
    (directory / HOOKS.name).symlink_to(HOOKS)
    given = {
        **(os.environ if job.inherit_variables else {}),
        **job.variables,
        **device_context.variables,
    }
    variables = {
        "LD_LIBRARY_PATH": join_search_path(given.get("LD_LIBRARY_PATH"), directory),
        "LD_PRELOAD": join_search_path(HOOKS.name, given.get("LD_PRELOAD")),
    }
    if job.device == "cpu":  # There, they only record files and provide shared memory.
        return replace(device_context, variables=device_context.variables | variables)
    flags = dict(device_context.flags)
    if get_series(device_context.environment.tensorflow) >= _FIRST_WITH_DUMPS:
        dumps = scratch / PROCESSES / MAIN / DUMPS
        dump = f"--xla_dump_to='{dumps}' --xla_dump_max_hlo_modules={MAX_DUMPS}"
        flags["XLA_FLAGS"] = f"{dump} {flags.get('XLA_FLAGS', '')}".strip()
    return replace(
        device_context, variables=device_context.variables | variables, flags=flags, traced=True
    )


def summarize_trace(trace: Trace, job: Job, scratch: Path, report: ProbeReport) -> Summary | None:
    """None if the hooks missed some of what the allocator did, as they do in some builds."""
    if trace.replay.peak_bytes < (report.peak_bytes or 0):
        return None
    from repro.traces.names import Names
    from repro.traces.summary import summarize_replay

    roots = [job.directory or job.script.parent, job.script.parent, *job.import_paths]
    directories = [
        f"{path}{os.sep}" for root in roots for path in (root.absolute(), root.resolve())
    ]

    mirror = f"{scratch.resolve()}/mirror"

    def shorten(source: str) -> str:
        source = source.removeprefix(mirror)
        return next(
            (source[len(each) :] for each in directories if source.startswith(each)), source
        )

    names = Names(trace.kernels, trace.notes, shorten)
    failed = bool(report.error) or not report.complete
    pool_bytes = report.pool_bytes or job.cap_bytes
    return summarize_replay(trace.replay, names, trace.programs, pool_bytes, failed)

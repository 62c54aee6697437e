"""Fill in the fields that 0.1 stored only inside other text."""

import shlex
from contextlib import suppress

from msgspec.structs import replace

from repro.results.records import Run


def migrate_run(run: Run) -> Run:
    if run.kind == "bisect" and not run.by and run.results:
        run = replace(run, by=(run.results[0].summary or "by peak").removeprefix("by "))
    results = list(run.results)
    for index, result in enumerate(results):
        if result.is_red and result.rerun and not result.address:  # Only these are bisected.
            with suppress(ValueError, IndexError):
                address = shlex.split(result.rerun)[2].rpartition(":")[0]
                results[index] = replace(result, address=address)
    return replace(run, results=tuple(results))

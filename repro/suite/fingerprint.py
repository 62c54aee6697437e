"""A hash of what a trial runs, which tells a changed workload from a changed TensorFlow."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from repro.measuring.sources import list_source_files
from repro.suite.case import OWN, Trial


def hash_workload(trial: Trial) -> str:
    """Covers the workload, the local modules that it imports, its arguments, variables and cap."""
    if trial.environment == OWN:  # Its arguments are places on this machine.
        trial = replace(trial, workload=Path(trial.args[0]), form="file", args=trial.args[1:2])
    settings = (trial.args, sorted(trial.variables.items()), trial.cap_bytes)
    digest = hashlib.sha256(repr(settings).encode())
    roots = [*trial.import_paths]
    if trial.form != "file":
        digest.update(trial.workload.name.encode())
        roots += filter(None, [trial.directory])
    for file in list_source_files(trial.workload, roots, trial.form):
        digest.update(hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()[:16]

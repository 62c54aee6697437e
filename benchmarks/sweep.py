"""Check the cap, the peak and the trace on the last patch of every minor release."""

import argparse
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from repro.environments.versions import get_series
from repro.errors import ReproError
from repro.measuring.measure import measure_job
from repro.search.bisection.version_range import list_releases_between
from repro.sizes import format_size
from repro.suite import selection
from repro.suite.runner import create_job
from repro.suite.verdict import judge_measurement

# A graph that must be refused, the same made to fit, and a Keras `fit`.
VARIANTS = ("t2t_imdb_eval:reported", "t2t_imdb_eval:truncate", "keras_fit_numpy:small_array")


def check(selector: str, version: str, log: Path) -> tuple[bool, str]:
    trial = selection.retarget_to_version(selection.find_trial(selector), version)
    try:
        found = measure_job(create_job(trial, "sim"), log)
    except ReproError as error:
        return False, f"**{str(error).splitlines()[0]}**"
    # Releases differ in an OOM's shape and operation, and in whether `fit` copies the array.
    wanted = trial.expectation("sim")
    figures = {name: bound for name, bound in wanted.figures.items() if name != "peak_bytes"}
    wanted = replace(wanted, shape=None, op=(), holders=(), figures=figures)
    if reasons := judge_measurement(found, wanted).reasons:
        return False, f"**{reasons[0].splitlines()[0]}**"
    replayed = found.timeline and found.timeline.peak_bytes
    if replayed != found.peak_bytes:
        return False, f"**the trace's peak is {replayed}, and the allocator's {found.peak_bytes}**"
    named = sum(each.bytes for each in found.holders if each.op)
    if named < 0.95 * sum(each.bytes for each in found.holders):
        return False, "**under 95% of the memory has a name**"
    need = f", needs {format_size(found.needed_bytes)}" * bool(found.needed_bytes)
    return True, f"{found.outcome}, {format_size(found.peak_bytes)}{need}"


def main() -> int:
    parser = argparse.ArgumentParser("nox -s sweep --", description=__doc__)
    parser.add_argument("--from", dest="first", default="1.8", metavar="VERSION")
    parser.add_argument("--to", dest="last", default="latest", metavar="VERSION")
    options = parser.parse_args()
    span = list_releases_between(options.first, options.last)
    print("| TensorFlow |", " | ".join(f"`{each}`" for each in VARIANTS), "|\n|---|---|---|---|")
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for version in {get_series(each.version): each.version for each in span}.values():
            checks = [check(each, version, Path(folder, "log")) for each in VARIANTS]
            passed &= all(ok for ok, _ in checks)
            print(f"| {version} |", " | ".join(text for _, text in checks), "|", flush=True)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())

"""Hold each example's need against pools just above and below it, and print a table."""

import argparse
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.sizes import GIB, format_size
from repro.suite.selection import EXAMPLES

ABOVE, BELOW = 1.3, 0.8
COLUMNS = ("Example", "Peak", "Need", "Named", f"{BELOW} x", f"{ABOVE} x", "Need moves by")


def example_job(name: str) -> Job:
    return Job(
        script=EXAMPLES / f"{name}.py",
        environment=Recipe(tensorflow="2.15.1" if name == "estimator" else CURRENT),
        device="sim",
        cap_bytes=14 * GIB,
        contrasts=False,
        timeout_seconds=300,
    )


def row(name: str, log: Path) -> list[str]:
    job = example_job(name)
    free = measure_job(job, log)
    if not (need := free.needed_bytes):
        return [name, f"**{free.outcome}**"]
    named = sum(each.bytes for each in free.holders if each.op and (each.layer or each.source))
    below, above = (measure_job(replace(job, cap_bytes=int(need * n)), log) for n in (BELOW, ABOVE))
    moved = "-"
    if above.needed_bytes and above.cap_bytes:
        roomy = measure_job(replace(job, cap_bytes=4 * above.cap_bytes), log)
        moved = f"{abs((roomy.needed_bytes or 0) / above.needed_bytes - 1):.1%}"
    sizes = format_size(free.peak_bytes), format_size(need)
    return [name, *sizes, f"{named / need:.1%}", below.outcome, above.outcome, moved]


def print_table(module, description, columns, row) -> int:
    parser = argparse.ArgumentParser(f"python -m {module}", description=description)
    parser.add_argument("names", nargs="*", metavar="EXAMPLE")
    names = parser.parse_args().names or sorted(each.stem for each in EXAMPLES.glob("*.py"))
    print("|", " | ".join(columns), "|\n|" + "---|" * len(columns))
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            print("|", " | ".join(row(name, Path(folder, "log"))), "|", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(print_table("benchmarks.need", __doc__, COLUMNS, row))

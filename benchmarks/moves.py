"""Measure each example's need with the simulator's moves to the host on and off."""

import sys

from benchmarks.need import example_job, print_table
from repro.child.scenarios import HEALTHY, UNMOVED
from repro.measuring.read_monitor import ReadMonitor
from repro.measuring.run import run_once
from repro.sizes import format_size

COLUMNS = ("Example", "Need, with moves", "Without", "Difference")


def row(name, log):
    on, off = (run_once(example_job(name), log, each, ReadMonitor()) for each in (HEALTHY, UNMOVED))
    needs = [
        format_size(each.needed_bytes) if each.needed_bytes else each.outcome for each in (on, off)
    ]
    both = on.needed_bytes and off.needed_bytes
    return [name, *needs, f"{on.needed_bytes / off.needed_bytes - 1:+.2%}" if both else "-"]


if __name__ == "__main__":
    sys.exit(print_table("benchmarks.moves", __doc__, COLUMNS, row))

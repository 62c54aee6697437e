"""From a trace to its holders and its page, beside a plain loop that only finds its peak."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, best_of
from repro.sizes import MIB, align_size
from repro.traces.events import ALLOCATION, EVENT, RELEASE, STEP

PLAIN = """
import struct, sys
alive, in_use, peak = {}, 0, 0
with open(sys.argv[1], "rb") as trace:
    while piece := trace.read(2**22):
        for kind, address, size in struct.iter_unpack("B15xQ8xq24x", piece):
            if kind == 1:
                alive[address] = size
                in_use += size
                if in_use > peak:
                    peak = in_use
            elif kind == 2:
                in_use -= alive.pop(address)
open(sys.argv[1] + ".plain", "w").write(str(peak))
"""
# What `repro measure --out` does with the events that it takes from the ring.
OURS = """
import sys
from pathlib import Path
import numpy as np
from repro.child.peak import read_host_peak
from repro.measuring import measurement, ring
from repro.reporters import answer, pages
from repro.traces import events, names, replay, summary, xla

trace, replayed = Path(sys.argv[1]), replay.Replay()
with trace.open("rb") as file:
    while len(batch := np.fromfile(file, events.EVENT, ring.BATCH)):
        xla.mark_spare(batch, [])
        replayed.add(batch)
words = names.Names(trace.with_suffix(".names").read_bytes(), b"", str)
seen = summary.summarize_replay(replayed, words, [], None, False)
peak = seen.timeline.peak_bytes
found = measurement.Measurement(
    outcome="fits", device="sim", peak_bytes=peak, holders=seen.holders, timeline=seen.timeline
)
page = pages.render_measurement_html(found, answer.describe_measurement("trace", found, trace))
trace.with_suffix(".html").write_text(page)
trace.with_suffix(".ours").write_text(f"{peak} {read_host_peak()}")
"""
OPS, NAME_BYTES, STEP_LENGTH = 2000, 32, 200
"""How many kernels there are, the room for each one's name, and the allocations in a step."""
SHAPES = {
    # For how many further allocations each one lasts.
    "churn": lambda chance, count: chance.integers(1, 300, count),
    "all alive at once": lambda chance, count: count + chance.integers(count, size=count),
    "steady growth": lambda chance, count: np.where(chance.random(count) < 0.3, 9 * count, 20),
}


def write(file: Path, shape: str, count: int) -> None:
    chance = np.random.default_rng(count)
    born = np.arange(count)
    lives = SHAPES[shape](chance, count)
    ops, rows = chance.integers(OPS, size=count), 8 * chance.integers(1, 4, count)
    # As in a real pool, the short-lived keep coming back to the same addresses.
    addresses = 256 * np.where(lives < 512, 1 + born % 512, 513 + chance.permutation(count))
    freed, steps = born[lives < 9 * count], born[::STEP_LENGTH]
    order = np.concatenate([born, freed + lives[freed], steps]).argsort(kind="stable")
    kinds = np.repeat([ALLOCATION, RELEASE, STEP], [count, len(freed), len(steps)])
    subjects = np.concatenate([born, freed, steps])
    with file.open("wb") as trace:
        for part in np.array_split(order, 100):
            events, which = np.zeros(len(part), EVENT), subjects[part]
            events["kind"], made = kinds[part], kinds[part] == ALLOCATION
            events["address"] = addresses[which] * (kinds[part] != STEP)
            events["op"] = 1 + NAME_BYTES * ops[which] * made
            events["dtype"], events["rank"] = 1, 2
            events["shape"][:, 0], events["shape"][:, 1] = rows[which], 16 << ops[which] % 13
            events["requested"] = 4 * events["shape"][:, :2].prod(axis=1) * made
            events["allocated"] = align_size(events["requested"])
            events.tofile(trace)
    types = ("MatMul", "Relu", "AddV2", "Softmax", "Mul")
    names = (f"block_{op // 50}/part_{op % 50}/op:{types[op % 5]}" for op in range(OPS))
    file.with_suffix(".names").write_text("\0" + "".join(n.ljust(NAME_BYTES, "\0") for n in names))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        for shape in SHAPES:
            for count, repeats in ((10**6, 3), (10**7, 1)):
                write(trace, shape, count)
                times = best_of(repeats, *([sys.executable, "-c", e, trace] for e in (PLAIN, OURS)))
                peak, resident = trace.with_suffix(".ours").read_text().split()
                assert peak == trace.with_suffix(".plain").read_text()
                work = f"Holders and page, {count:,} allocations, {shape}"
                yield f"{work} ({int(resident) // MIB} MiB resident)", "a loop for the peak", *times

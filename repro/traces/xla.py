"""What lies inside the blocks that an XLA program allocates, from the program's own dump."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from repro.sizes import ALIGNMENT, align_size
from repro.traces.events import ALLOCATION, FOR_AUTOTUNER, NO_SHAPE, Events
from repro.traces.names import COMPILING_OPS, UPDATE, parse_kernel
from repro.traces.packing import Buffer, apportion_block, repack_buffers

ASSIGNMENT, LIVE_RANGES = "-buffer-assignment.txt", "-live-range.txt"

_ALLOCATION = re.compile(
    r"^allocation \d+: [^\n]*?size (\d+),([^\n]*)\n((?: value:[^\n]*\n)*)", re.M
)
_VALUE = re.compile(
    r"<\d+ ([\w.-]+)(\{[\d,]*\})?[^>\n]*> \(size=(\d+),offset=(\d+)\): ([a-z]\w*)\[([\d,]*)\]"
)
_WORKSPACE = re.compile(r"\{[1-9]\} @\d+> \(size=(\d+),offset=\d+\): [us]8\[\d+\]")
_LIFE = re.compile(r"^ +([\w.-]+\{[\d,]*\}):(\d+)-(\d+)$", re.M)
_METADATA = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = [^\n]*?metadata=\{([^}\n]*)", re.M)
_DTYPES = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "c": "complex", "pred": "bool"}


class Program:
    """`read` gives the text of one of the dump's files, by the end of its name."""

    def __init__(self, name: str, read: Callable[[str], str]) -> None:
        self.name, self._read = name, read
        self._lean: dict[int, list[Buffer]] = {}

    def parts(self, size: int, *, lean: bool, kept: bool) -> list[tuple[Buffer, int]]:
        """The buffers in its block of this size, each with the bytes that it accounts for.

        A result that is `kept` from an earlier call has only the last buffer to use its block.
        """
        if size not in self.blocks:
            return []
        if kept and size in self._results:
            return apportion_block(
                sorted(self._parse_buffers(size), key=lambda buffer: buffer.last)[-1:]
            )
        return apportion_block(self._repack_block(size) if lean else self._parse_buffers(size))

    def compute_spare_bytes(self, size: int) -> int:
        """How much smaller that block would be, had the autotuner chosen no workspaces."""
        lean = self._repack_block(size)
        return (
            max(0, align_size(size) - align_size(max(buffer.end for buffer in lean))) if lean else 0
        )

    def origin(self, buffer: Buffer) -> tuple[str, str]:
        """The name and the type of the TensorFlow op that it comes from."""
        fields = dict(re.findall(r'(\w+)="([^"]*)"', self._metadata.get(buffer.instruction, "")))
        own_name = re.sub(r"[._]\d+", "", buffer.instruction)
        if re.fullmatch(r"arg\d*", own_name, re.IGNORECASE):
            return "", UPDATE
        if "op_type" not in fields:
            return "", own_name
        return fields.get("op_name", ""), fields["op_type"]

    @cached_property
    def blocks(self) -> dict[int, str]:
        """By size, the text about the block of temporaries and about each result."""
        blocks: dict[int, str] = {}
        for size, use, values in self._allocations:
            if "parameter" in use and "maybe-live-out" in use:  # A variable, usually not copied.
                blocks.setdefault(int(size), values)
            elif "preallocated-temp" in use or "maybe-live-out" in use:
                blocks[int(size)] = values
        return blocks

    @cached_property
    def _results(self) -> set[int]:
        uses = self._allocations
        return {int(n) for n, use, _ in uses if "maybe-live-out" in use and "parameter" not in use}

    @cached_property
    def _allocations(self) -> list[tuple[str, str, str]]:
        return _ALLOCATION.findall(self._read(ASSIGNMENT))

    def _repack_block(self, size: int) -> list[Buffer]:
        """The block packed again without its workspaces. Empty if they are next to nothing."""
        if size not in self._lean:
            workspaces = map(int, _WORKSPACE.findall(self.blocks[size]))
            matter = 200 * max(workspaces, default=0) > size and self._lives
            self._lean[size] = (
                repack_buffers(self._parse_buffers(size, _WORKSPACE)) if matter else []
            )
        return self._lean[size]

    def _parse_buffers(self, size: int, without: re.Pattern[str] | None = None) -> list[Buffer]:
        text, found = without.sub("", self.blocks[size]) if without else self.blocks[size], []
        for name, output, length, offset, dtype, shape in _VALUE.findall(text):
            letters, *bits = re.split(r"(?=\d)", dtype, maxsplit=1)
            dtype = _DTYPES.get(letters, letters) + "".join(bits)
            sides = tuple(map(int, filter(None, shape.split(","))))
            life = self._lives.get(name + (output or "{}"), (0, 0))
            found.append(Buffer(name, int(length), int(offset), dtype, sides, *life))
        return found

    @cached_property
    def _lives(self) -> dict[str, tuple[int, int]]:
        text = self._read(LIVE_RANGES) or self._read(ASSIGNMENT)
        return {name: (int(first), int(last)) for name, first, last in _LIFE.findall(text)}

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(_METADATA.findall(self._read(".txt")))


def mark_spare(events: Events, programs: Sequence[Program]) -> None:
    """Note in each allocation of a program's block how much of it is not needed."""
    raw = (events["kind"] == ALLOCATION) & (events["rank"] == NO_SHAPE)
    sizes = set(np.unique(events["requested"][raw]).tolist())
    for program in programs:
        for size in sizes & program.blocks.keys():
            if spare := program.compute_spare_bytes(size):
                events["spare"][raw & (events["requested"] == size)] = spare // ALIGNMENT


def mark_autotuner(events: Events, kernels: bytes) -> None:
    """Tell the requests of XLA's autotuner from other optional ones. `kernels` is the ring's."""
    optional = (events["kind"] == ALLOCATION) & (events["optional"] > 0)
    offsets = np.unique(events["op"][optional]).tolist()
    compiling = [offset for offset in offsets if parse_kernel(kernels, offset)[1] in COMPILING_OPS]
    events["optional"][optional & np.isin(events["op"], compiling)] = FOR_AUTOTUNER

"""The workspaces of cuFFT's plans, made as TensorFlow makes them."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from ctypes import c_int, c_int64, c_size_t

from repro.calibration.library import Library, LibraryCallError, create_array

_TRANSFORMS = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C, "Z2Z": 0x69, "D2Z": 0x6A, "Z2D": 0x6C}
# Powers of two, products of small primes, and primes, for which cuFFT has different algorithms.
_LENGTHS = (127, 256, 400, 1000, 1009, 2048, 4096, 4099, 16000, 2**14, 2**15, 44100, 65537, 2**20)
_SHAPES = (
    *((length,) for length in _LENGTHS),
    *((side,) * 2 for side in (64, 224, 257, 1000, 1024, 4096)),
    *((side,) * 3 for side in (64, 100, 256)),
)
_BATCH_SIZES = (1, 64, 4096)
_MAX_ELEMENTS = 2**30


class Cufft(Library):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.version = int(self("cufftGetVersion", c_int))

    def list_workspaces(self) -> Iterator[tuple[str, int]]:
        """Yield a description of each plan, with its workspace in bytes."""
        for transform, shape, batch_size in itertools.product(_TRANSFORMS, _SHAPES, _BATCH_SIZES):
            if batch_size * math.prod(shape) <= _MAX_ELEMENTS:
                with contextlib.suppress(LibraryCallError):
                    size = self._query_workspace(transform, shape, batch_size)
                    yield f"{transform} {'x'.join(map(str, shape))}, batch {batch_size}", size

    def _query_workspace(self, transform: str, shape: Sequence[int], batch_size: int) -> int:
        half_shape = (*shape[:-1], shape[-1] // 2 + 1)
        input_shape = half_shape if transform[-1] in "RD" else shape
        output_shape = half_shape if transform[0] in "RD" else shape
        layouts = [
            argument
            for sizes in (input_shape, output_shape)
            for argument in (create_array(c_int64, *sizes), c_int64(1), c_int64(math.prod(sizes)))
        ]
        plan = self("cufftCreate", c_int)
        try:
            self("cufftSetAutoAllocation", plan, 0)
            arguments = len(shape), create_array(c_int64, *shape), *layouts, _TRANSFORMS[transform]
            return int(self("cufftMakePlanMany64", plan, *arguments, c_int64(batch_size), c_size_t))
        finally:
            self("cufftDestroy", plan)

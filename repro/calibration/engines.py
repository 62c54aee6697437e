"""A convolution's engines, asked for and timed as TensorFlow's autotuner does."""

import contextlib
import math
from ctypes import c_float, c_int, c_int64, c_void_p
from typing import Any

from repro.calibration.cudnn import CROSS_CORRELATION, Cudnn
from repro.calibration.driver import Driver
from repro.calibration.library import LibraryCallError, create_array
from repro.calibration.records import Engine, Layout, Pass
from repro.calibration.shapes import DATA_TYPES, Convolution

# The kinds of descriptor, and the types of attribute.
_WINDOW, _ENGINE, _CONFIGURATION, _HEURISTICS, _PLAN = 1, 2, 3, 4, 5
_GRAPH, _POINTERS, _TENSOR = 15, 16, 17
_HANDLE, _DATA_TYPE, _INTEGER, _FLOAT, _POINTER, _MODE, _HEURISTIC = 0, 1, 3, 4, 6, 7, 8
_NOTE, _DESCRIPTOR = 11, 15
# A pass's kind of descriptor and its first attribute. cudnn_graph.h names each attribute's number.
_PASSES = {"forward": (10, 700), "backward_data": (12, 706), "backward_filter": (11, 712)}
_DOWN_CONVERTS, _FFT, _WINOGRAD = 1, 3, 5
_MAX_ENGINES = 256
_MODE_B = 1

Setting = tuple[int, Any]


class Engines(contextlib.ExitStack):
    """Holds the descriptors of one pass of one convolution."""

    def __init__(
        self, cudnn: Cudnn, layer: Convolution, dtype: str, layout: Layout, direction: Pass
    ) -> None:
        super().__init__()
        self._cudnn = cudnn
        self._tensors = dict(zip("xwy", layer.tensors, strict=True))
        self._handle = _HANDLE, create_array(c_void_p, cudnn.handle)
        self._plans = self._create_plans(self._create_graph(layer, dtype, layout, direction))

    def list_offered(self) -> tuple[Engine, ...]:
        return tuple(engine for engine, _ in self._plans)

    def find_fastest(self, driver: Driver) -> Engine | None:
        """Of those whose workspace the card can hold."""
        times: dict[Engine, float] = {}
        with contextlib.ExitStack() as held, contextlib.suppress(LibraryCallError):
            sizes = (4 * math.prod(each) for each in self._tensors.values())
            addresses = [held.enter_context(driver.allocate_memory(size)) for size in sizes]
            for engine, plan in self._plans:
                with (
                    contextlib.suppress(LibraryCallError),
                    driver.allocate_memory(engine.workspace_bytes) as room,
                ):
                    took = self._time_plan(driver, plan, addresses, room)
                    times[engine] = min(took, times.get(engine, took))
        return min(times, key=times.__getitem__, default=None)

    def _time_plan(
        self, driver: Driver, plan: Any, addresses: list[c_void_p], room: c_void_p
    ) -> float:
        pointers = self._finalize_descriptor(
            _POINTERS,
            {
                1000: _pack_integers(*map(ord, self._tensors)),
                1001: (_POINTER, create_array(c_void_p, *addresses)),
                1003: (_POINTER, create_array(c_void_p, room)),
            },
        )
        cudnn = self._cudnn
        return driver.time_milliseconds(
            lambda: cudnn("cudnnBackendExecute", cudnn.handle, plan, pointers)
        )

    def _create_graph(
        self, layer: Convolution, dtype: str, layout: Layout, direction: Pass
    ) -> c_void_p:
        window = self._finalize_descriptor(
            _WINDOW,
            {
                100: (_DATA_TYPE, create_array(c_int, DATA_TYPES["float32"])),
                101: (_MODE, create_array(c_int, CROSS_CORRELATION)),
                106: _pack_integers(2),
                102: _pack_integers(1, 1),
                103: _pack_integers(layer.stride, layer.stride),
                104: _pack_integers(*layer.padding),
                105: _pack_integers(*layer.padding),
            },
        )
        kind, first = _PASSES[direction]
        parts = [window, *(self._create_tensor(name, dtype, layout) for name in "wxy")]
        settings = [
            (_FLOAT, create_array(c_float, 1)),
            (_FLOAT, create_array(c_float, 0)),
            *map(_pack_descriptor, parts),
        ]
        operation = self._finalize_descriptor(kind, dict(enumerate(settings, first)))
        return self._finalize_descriptor(
            _GRAPH, {800: self._handle, 801: _pack_descriptor(operation)}
        )

    def _create_tensor(self, name: str, dtype: str, layout: Layout) -> c_void_p:
        sizes = self._tensors[name]
        stored = [sizes["NCHW".index(axis)] for axis in layout]
        strides = [math.prod(stored[layout.index(axis) + 1 :]) for axis in "NCHW"]
        return self._finalize_descriptor(
            _TENSOR,
            {
                900: _pack_integers(32),
                901: (_DATA_TYPE, create_array(c_int, DATA_TYPES[dtype])),
                902: _pack_integers(*sizes),
                903: _pack_integers(*strides),
                906: _pack_integers(ord(name)),
            },
        )

    def _create_plans(self, graph: c_void_p) -> list[tuple[Engine, c_void_p]]:
        mode = _HEURISTIC, create_array(c_int, _MODE_B)
        heuristics = self._finalize_descriptor(
            _HEURISTICS, {200: mode, 201: _pack_descriptor(graph)}
        )
        blanks = create_array(
            c_void_p, *(self._create_descriptor(_CONFIGURATION) for _ in range(_MAX_ENGINES))
        )
        plans = []
        for configuration in map(c_void_p, self._get(heuristics, 202, _DESCRIPTOR, blanks)):
            engine = self._create_descriptor(_ENGINE)
            self._get(configuration, 300, _DESCRIPTOR, create_array(c_void_p, engine))
            notes = self._get(engine, 1303, _NOTE, (c_int * 16)())
            if _DOWN_CONVERTS in notes:  # TensorFlow leaves these out.
                continue
            with contextlib.suppress(LibraryCallError):
                plan = self._finalize_descriptor(
                    _PLAN, {400: self._handle, 401: _pack_descriptor(configuration)}
                )
                [number] = self._get(engine, 1301, *_pack_integers(0))
                [size] = self._get(plan, 402, *_pack_integers(0))
                family: Any = "fft" if _FFT in notes else "winograd" if _WINOGRAD in notes else None
                plans.append((Engine(number, size, family or "other"), plan))
        return plans

    def _create_descriptor(self, kind: int) -> c_void_p:
        made: c_void_p = self._cudnn("cudnnBackendCreateDescriptor", kind, c_void_p)
        self.callback(self._cudnn, "cudnnBackendDestroyDescriptor", made)
        return made

    def _finalize_descriptor(self, kind: int, settings: dict[int, Setting]) -> c_void_p:
        made = self._create_descriptor(kind)
        for name, (of, values) in settings.items():
            self._cudnn("cudnnBackendSetAttribute", made, name, of, c_int64(len(values)), values)
        self._cudnn("cudnnBackendFinalize", made)
        return made

    def _get(self, descriptor: c_void_p, name: int, of: int, room: Any) -> list[int]:
        asked = descriptor, name, of, c_int64(len(room)), c_int64, room
        return list(room[: self._cudnn("cudnnBackendGetAttribute", *asked)])


def _pack_integers(*values: int) -> Setting:
    return _INTEGER, create_array(c_int64, *values)


def _pack_descriptor(descriptor: c_void_p) -> Setting:
    return _DESCRIPTOR, create_array(c_void_p, descriptor)

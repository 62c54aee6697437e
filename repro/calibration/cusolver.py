"""The workspaces that cuSOLVER asks for, in the dense routines that TensorFlow and XLA call."""

import contextlib
import itertools
from collections.abc import Iterator
from ctypes import c_int, c_int64, c_size_t, c_void_p

from repro.calibration.library import Library, LibraryCallError, create_array

_TYPES = {"float32": ("S", 4, 0), "float64": ("D", 8, 1)}
"""The letter in a routine's name, the bytes of an element, and the cudaDataType."""
_ORDERS = (3, 16, 32, 50, 128, 512, 1000, 2048, 4096, 16384)
_TALL_SHAPES = ((256, 16), (4096, 64), (10000, 512), (100000, 128))
_BATCH_SIZES = (1, 64, 4096)
_MAX_JACOBI_ORDER, _MAX_BATCHED_ORDER = 32, 2048
_LOWER, _LEFT, _TRANSPOSE, _VECTORS, _ECONOMY = 0, 0, 1, 1, 1


class Cusolver(Library):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.version = int(self("cusolverGetVersion", c_int))
        self._handle = self("cusolverDnCreate", c_void_p)
        self._eigen_options = self("cusolverDnCreateSyevjInfo", c_void_p)
        self._svd_options = self("cusolverDnCreateGesvdjInfo", c_void_p)
        self._generic_options = self("cusolverDnCreateParams", c_void_p)

    def list_workspaces(self) -> Iterator[tuple[str, int]]:
        """Yield a description of each call, with its workspace in bytes."""
        for dtype, (letter, item_bytes, data_type) in _TYPES.items():
            for routine, shape, arguments in self._list_calls():
                with contextlib.suppress(LibraryCallError):
                    count = self(
                        f"cusolverDn{letter}{routine}_bufferSize", self._handle, *arguments
                    )
                    yield f"{routine} {dtype} {shape}", count * item_bytes
            for order, batch_size in itertools.product(_ORDERS, _BATCH_SIZES):
                # Releases before 11.7.1 lack the routine.
                with contextlib.suppress(LibraryCallError, AttributeError):
                    if order <= _MAX_BATCHED_ORDER:
                        size = self._query_batched_eigh(order, data_type, batch_size)
                        yield f"XsyevBatched {dtype} {order}x{order}, batch {batch_size}", size

    def _list_calls(self) -> Iterator[tuple[str, str, tuple[object, ...]]]:
        """Yield the routine, the shape and the arguments. No query reads a matrix."""
        for m, n in (*((order, order) for order in _ORDERS), *_TALL_SHAPES):
            shape, matrix = f"{m}x{n}", (m, n, None, m)
            svd = *matrix, None, None, m, None, n, c_int, self._svd_options
            yield "geqrf", shape, (*matrix, c_int)
            yield "orgqr", shape, (m, n, n, None, m, None, c_int)
            yield "ormqr", shape, (_LEFT, _TRANSPOSE, m, n, n, None, m, None, None, m, c_int)
            yield "gesvd", shape, (m, n, c_int)
            yield "gesvdj", shape, (_VECTORS, _ECONOMY, *svd)
            if m != n:
                continue
            eigh = _VECTORS, _LOWER, n, None, n, None, c_int
            yield "getrf", shape, (*matrix, c_int)
            yield "potrf", shape, (_LOWER, n, None, n, c_int)
            yield "syevd", shape, eigh
            yield "syevj", shape, (*eigh, self._eigen_options)
            for batch_size in _BATCH_SIZES if n <= _MAX_JACOBI_ORDER else ():
                batched_shape = f"{shape}, batch {batch_size}"
                yield "syevjBatched", batched_shape, (*eigh, self._eigen_options, batch_size)
                yield "gesvdjBatched", batched_shape, (_VECTORS, *svd, batch_size)

    def _query_batched_eigh(self, order: int, data_type: int, batch_size: int) -> int:
        matrix = c_int64(order), data_type, None, c_int64(order), data_type, None, data_type
        sizes = c_size_t, create_array(c_size_t, 0)  # On the device, and on the host.
        arguments = self._generic_options, _VECTORS, _LOWER, *matrix, *sizes, c_int64(batch_size)
        return int(self("cusolverDnXsyevBatched_bufferSize", self._handle, *arguments))

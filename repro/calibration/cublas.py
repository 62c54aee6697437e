"""The workspaces that cuBLASLt offers for a matrix product."""

from ctypes import c_int, c_size_t, c_uint64, c_void_p

from repro.calibration.library import Library, create_array
from repro.calibration.shapes import DATA_TYPES
from repro.sizes import GIB

_COMPUTE_TYPES = {"float32": 77, "float16": 68}  # TensorFloat-32 where there is any, and float.
_MAX_WORKSPACE = 1
_MOST_RESULTS = 128
_RESULT_WORDS, _WORKSPACE_WORD = 12, 8  # HeuristicResult in the stand-in's cuda_abi.h.


class CublasLt(Library):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.version = int(self.raw.cublasLtGetVersion())
        self._handle = self("cublasLtCreate", c_void_p)

    def list_workspaces(self, rows: int, depth: int, columns: int, dtype: str) -> list[int]:
        """Within the limit that TensorFlow gives by default."""
        product = self("cublasLtMatmulDescCreate", c_void_p, _COMPUTE_TYPES[dtype], 0)
        a, b, c = (
            self("cublasLtMatrixLayoutCreate", c_void_p, DATA_TYPES[dtype], *map(c_uint64, sizes))
            for sizes in ((columns, depth, columns), (depth, rows, depth), (columns, rows, columns))
        )
        wish = self("cublasLtMatmulPreferenceCreate", c_void_p)
        limit = create_array(c_uint64, 4 * GIB)
        self("cublasLtMatmulPreferenceSetAttribute", wish, _MAX_WORKSPACE, limit, c_size_t(8))
        results = (c_uint64 * _RESULT_WORDS * _MOST_RESULTS)()
        asked = self._handle, product, a, b, c, c, wish, _MOST_RESULTS, results
        count = self("cublasLtMatmulAlgoGetHeuristic", *asked, c_int)
        return [result[_WORKSPACE_WORD] for result in results[:count]]

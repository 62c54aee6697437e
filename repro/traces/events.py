"""The events of a trace, as repro/hooks/hooks.h lays them out."""

from typing import Any

import numpy as np

ALLOCATION, RELEASE, REFUSAL, HOST_REFUSAL, STEP, VARIABLE, VARIABLE_GONE, SHAPE = range(1, 9)
NO_SHAPE = 255
FOR_AUTOTUNER = 2
"""The value of `optional` in a request of XLA's autotuner. Other optional requests have 1."""

EVENT = np.dtype(
    [
        *((name, "u1") for name in ("kind", "optional", "dtype", "rank")),
        ("op", "u4"),
        ("site", "u4"),
        ("spare", "u4"),
        ("address", "u8"),
        ("requested", "i8"),
        ("allocated", "i8"),
        ("shape", "u4", 6),
    ]
)
"""For a step, `op` is the number of its loop's note. For a variable, it is that of its own.
`spare` is the part of an XLA program's block that holds workspaces, in units of 256 bytes."""

Events = np.ndarray[Any, np.dtype[np.void]]
Numbers = np.ndarray[Any, np.dtype[np.int64]]


def argsort_words(words: np.ndarray) -> Numbers:
    """A stable `argsort` of unsigned 64-bit words. On 16 bits, NumPy uses its quick radix sort."""
    return np.lexsort(words.view("<u2").reshape(-1, 4).T)

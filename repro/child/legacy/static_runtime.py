"""Send the CUDA runtime that 1.13 to 2.2 link statically to the stand-in.

The real runtime would ask the driver for private tables, which the stand-in cannot give.
"""

import ctypes
import mmap
import struct
from typing import Dict, List, Tuple

_names: List["ctypes.Array[ctypes.c_char]"] = []  # The patched code points at these.


def redirect_entry_points(entry_points: Dict[str, List[Tuple[str, int]]]) -> None:
    process = ctypes.CDLL(None)
    for path, entries in entry_points.items():
        # The loader's record of a library starts with the address that it was loaded at.
        base = ctypes.c_size_t.from_address(ctypes.CDLL(path)._handle).value
        for name, offset in entries:
            if hasattr(process, name):
                code = _encode_jump(process[name])
            else:
                _names.append(ctypes.create_string_buffer(name.encode()))
                first_argument = b"\x48\xbf" + struct.pack("<Q", ctypes.addressof(_names[-1]))
                code = first_argument + _encode_jump(process["refuse"])
            _overwrite_code(process, base + offset, code)


def _encode_jump(function: "ctypes._NamedFuncPointer") -> bytes:
    return b"\xff\x25\0\0\0\0" + struct.pack("<Q", ctypes.cast(function, ctypes.c_void_p).value)


def _overwrite_code(process: ctypes.CDLL, address: int, code: bytes) -> None:
    page = address - address % mmap.PAGESIZE
    access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    if process.mprotect(ctypes.c_void_p(page), address + len(code) - page, access):
        raise OSError("this system does not let the simulator patch TensorFlow's code")
    ctypes.memmove(address, code, len(code))

"""Find the CUDA runtime that TensorFlow 1.13 to 2.2 links statically, for the probe to redirect."""

import re
import struct
from pathlib import Path

_ENTRY_POINT = re.compile(rb"(?=((?:cuda[A-Z]|__cudaP)\w+)\0)")
_SYMBOL = struct.Struct("<IBxHQQ")  # Elf64_Sym: name, kind, section, address, size
_LOCAL_FUNCTION = 2


def find_entry_points(site_packages: Path) -> dict[str, list[tuple[str, int]]]:
    """For each library, the names and addresses of the runtime's functions in it."""
    patterns = ("python/_pywrap_tensorflow_internal.so", "libtensorflow_framework.so*")
    return {
        str(library.resolve()): _read_entry_points(library)
        for pattern in patterns
        for library in site_packages.glob(f"tensorflow*/{pattern}")
    }


def _read_entry_points(library: Path) -> list[tuple[str, int]]:
    from elftools.elf.elffile import ELFFile  # Slow to import, and only these releases need it.

    with library.open("rb") as file:
        elf = ELFFile(file)
        symbols, strings = (elf.get_section_by_name(name) for name in (".symtab", ".strtab"))
        if not symbols or not strings:
            return []
        # Half a million symbols: pyelftools would take half a minute to parse them one by one.
        text = strings.data()
        starts = (
            match.start() + shift for match in re.finditer(b"cuda", text) for shift in (0, -2)
        )
        names = {at: match[1].decode() for at in starts if (match := _ENTRY_POINT.match(text, at))}
        return [
            (names[name], address)
            for name, kind, _, address, _ in _SYMBOL.iter_unpack(symbols.data())
            if name in names and kind == _LOCAL_FUNCTION
        ]

"""The files that make up a script, found by reading its imports."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from repro.measuring.job import Form


def list_source_files(
    script: Path, import_paths: Sequence[Path], form: Form = "file"
) -> list[Path]:
    """A script, and the modules beside it or on `import_paths` that it imports, at any depth."""
    files = [script] if form == "file" else []
    if form == "module":
        files += _find_module_files(f"{script}.__main__", import_paths)
    for file in files:
        for imported in _find_imports(file, (script.parent, *import_paths)):
            if imported not in files:
                files.append(imported)
    return files


def _find_imports(file: Path, roots: Sequence[Path]) -> Iterator[Path]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return  # Written for another Python; its own text is still in the hash.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, bases = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            bases = file.parents[node.level - 1 : node.level] if node.level else roots
        else:
            continue
        for name in names:
            yield from _find_module_files(name, bases)


def _find_module_files(module: str, bases: Sequence[Path]) -> Iterator[Path]:
    for path in bases:
        for part in module.split("."):
            path /= part
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))

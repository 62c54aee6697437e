"""Run a notebook's cells in IPython, as its kernel would."""

import json
import re
from pathlib import Path
from typing import Any, List, Optional, Tuple

_NUMBER = r"-?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def run_notebook(file: Path, args: List[str]) -> None:
    cells = json.loads(file.read_text("utf-8-sig"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    shell = _create_shell()
    for number, source in enumerate(apply_arguments(sources, args)[0], 1):
        shell.compile.name = f"{file} cell {number}"
        shell.run_cell(source, store_history=True).raise_error()


def apply_arguments(sources: List[str], args: List[str]) -> Tuple[List[str], List[str]]:
    """Return the cells' new sources, and the arguments that the notebook does not take.

    `--batch_size 64` replaces the number in a line such as `batch_size = 16`. A notebook may also
    read its arguments itself: an option whose name it quotes, or any other word through `argv`.
    """
    text, unused = "\n".join(sources), []
    words = [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
    while words:
        group = [words.pop(0)]
        is_option = _is_option(group[0])
        if is_option and words and not _is_option(words[0]):
            group.append(words.pop(0))
        replaced = _replace_number(sources, *group) if len(group) == 2 else None
        sources = replaced or sources
        reader = f"[\"']{re.escape(group[0])}[\"'=]" if is_option else r"\b(argv|add_argument)\b"
        if not (replaced or re.search(reader, text)):
            unused += group
    return sources, unused


def _is_option(word: str) -> bool:
    return word.startswith("-") and not re.fullmatch(_NUMBER, word)


def _replace_number(sources: List[str], option: str, value: str) -> Optional[List[str]]:
    """Prefer the name as it is spelled, and else ignore its case. None if no line sets it."""
    name = re.escape(option.lstrip("-").replace("-", "_"))
    pattern = rf"^({name} *(?:: *\w+ *)?= *){_NUMBER}(?=[ \t;]*(#|\r?$))"
    for flags in (re.M, re.M | re.I) if re.fullmatch(_NUMBER, value) else ():
        setting = re.compile(pattern, flags)
        if any(map(setting.search, sources)):
            return [setting.sub(rf"\g<1>{value}", source) for source in sources]
    return None


def _create_shell() -> Any:
    from IPython.core.compilerop import CachingCompiler
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Compiler(CachingCompiler):  # type: ignore[misc]
        name = ""

        def get_code_name(self, source: str, *_: Any) -> str:
            return self.name

    class Shell(InteractiveShell):  # type: ignore[misc]
        def enable_gui(self, gui: Any = None) -> None:
            """For `%matplotlib inline`."""

        def showtraceback(self, *args: Any, **options: Any) -> None:
            """The probe shows it."""

    config = Config({"HistoryManager": {"enabled": False}})
    return Shell.instance(config=config, compiler_class=Compiler)

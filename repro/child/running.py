"""Run a script to its end as Python would: its threads and its exit functions too."""

import atexit
import os
import runpy
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Tuple

from .patching import wrap_attribute

_NOT_SHOWN = (str(Path(__file__).parent), runpy.run_path.__code__.co_filename)


def run_script(start: Callable[[], Any]) -> Tuple[Dict[str, Any], Any]:
    """Return the error that ended the script or one of its threads, and its exit code."""
    errors: List[BaseException] = []
    _note_errors_of_threads(errors)
    ended: Dict[str, Any] = {}
    exit_code: Any = 0
    try:
        start()
    except SystemExit as ending:
        ended, exit_code = describe_exit(ending.code), ending.code
    except BaseException as error:
        ended, exit_code = _describe_error(error), 1
        os.write(2, ended["traceback"].encode(errors="backslashreplace"))
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    return ended or (_describe_error(errors[0]) if errors else {}), exit_code


def watch_errors() -> Callable[[], Dict[str, Any]]:
    """For a script that Python runs itself. The function returned tells how it has ended."""
    errors: List[BaseException] = []
    _note_errors_of_threads(errors)

    @wrap_attribute(sys, "excepthook")
    def note(original: Any, kind: Any, error: BaseException, trace: Any) -> None:
        errors.insert(0, error)
        original(kind, error, trace)

    return lambda: _describe_error(errors[0]) if errors else {}


def describe_exit(status: Any) -> Dict[str, Any]:
    return {"error": f"the script exited with {status!r}", "exited": True} if status else {}


def _note_errors_of_threads(errors: List[BaseException]) -> None:
    @wrap_attribute(threading.Thread, "start")
    def start(original: Any, thread: Any) -> None:
        work = thread.run

        def noting() -> None:
            try:
                work()
            except Exception as error:
                errors.append(error)
                raise
            finally:
                del thread.run  # Or the thread would keep itself, and its tensors, alive.

        thread.run = noting
        original(thread)


def _is_shown(file: str) -> bool:
    return not (file.startswith(_NOT_SHOWN) or "/IPython/core/" in file)


def _describe_error(error: BaseException) -> Dict[str, Any]:
    told = traceback.TracebackException(type(error), error, error.__traceback__)
    link: Optional[traceback.TracebackException] = told
    while link:
        link.stack[:] = [each for each in link.stack if _is_shown(each.filename)]
        link = link.__cause__ or link.__context__
    return {
        "error": "".join(told.format_exception_only()).strip(),
        "error_type": type(error).__name__,
        "skip_reason": getattr(error, "repro_skip_reason", None),
        "traceback": "".join(told.format()),
    }

"""Helpers for patching Python and TensorFlow, on any release."""

import contextlib
import functools
import sys
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any, Callable, Optional, Tuple


@functools.lru_cache(maxsize=None)
def get_release() -> Tuple[int, int]:
    major, minor = import_internal("framework.versions").VERSION.split(".")[:2]
    return int(major), int(minor)


@functools.lru_cache(maxsize=None)
def import_internal(*names: str) -> Any:
    """The first of these modules of `tensorflow.python` that this release has."""
    for name in names:
        # As `from package import module`: 1.15 and 2.0 hold a second copy under the dotted name.
        package, _, module = ("tensorflow.python." + name).rpartition(".")
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(__import__(package, fromlist=[module]), module)
    raise ImportError(f"this TensorFlow has no tensorflow.python.{names[0]}")


def wrap_attribute(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` with the decorated function, which gets the original first."""

    def install(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return install


def get_attached(owner: Any, name: str, make: Callable[[], Any]) -> Any:
    """A value of ours that lives and dies with one of TensorFlow's objects."""
    if not hasattr(owner, "_repro_" + name):
        setattr(owner, "_repro_" + name, make())
    return getattr(owner, "_repro_" + name)


class AfterImport:
    """Calls back once a package is imported, whenever the program gets round to it."""

    def __init__(self, package: str, then: Callable[[], None], *, on_error: bool = False):
        """With `on_error`, call back even if the package cannot import what it needs."""
        self.package, self.then, self.on_error = package, then, on_error
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any, target: Optional[ModuleType] = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name == self.package else None
        if spec and spec.loader:
            wrap_attribute(spec.loader, "exec_module")(self._execute)
        return spec

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        sys.meta_path.remove(self)
        try:
            execute(module)
        except ImportError:
            if self.on_error:
                self.then()
            raise
        self.then()

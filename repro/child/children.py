"""Have every Python that the program starts load the probe too."""

import os
import shlex
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from .request import Request

LAUNCHER = Path(__file__).with_name("launch.py")
_SITE = """\
import sys
if sys.version_info >= (3, 6):
    launcher = {{"__name__": "launcher", "__file__": {launcher!r}}}
    with open({launcher!r}, "rb") as source:
        exec(compile(source.read(), {launcher!r}, "exec"), launcher)
    launcher["join"]({request!r})
"""
# A shell script often sets these for its Python, and would lose ours.
_SHIM = """\
#!/bin/sh
export PYTHONPATH={site}${{PYTHONPATH:+:$PYTHONPATH}}
export LD_LIBRARY_PATH={libraries}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}
exec {python} "$@"
"""


def get_site_directory(request: Request) -> Path:
    return Path(request.scratch, "site")


def propagate_probe(request: Request) -> None:
    site = get_site_directory(request)
    (site / "bin").mkdir(parents=True)
    text = _SITE.format(launcher=str(LAUNCHER), request=f"{request.scratch}/request.json")
    (site / "sitecustomize.py").write_text(text, "utf-8")
    libraries = os.environ.get("LD_LIBRARY_PATH") or site
    words = {"site": site, "libraries": libraries, "python": sys.executable}
    shim = _SHIM.format(**{name: shlex.quote(str(word)) for name, word in words.items()})
    for name in ("python", "python3"):
        (site / "bin" / name).write_bytes(os.fsencode(shim))
        (site / "bin" / name).chmod(0o700)
    os.environ["PATH"] = os.pathsep.join([str(site / "bin"), os.environ.get("PATH", os.defpath)])
    paths = [str(site), *request.import_paths, os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def run_original_sitecustomize(request: Request) -> None:
    """Run the environment's own `sitecustomize`, which ours hides."""
    site = str(get_site_directory(request))
    spec = PathFinder.find_spec("sitecustomize", [each for each in sys.path if each != site])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))

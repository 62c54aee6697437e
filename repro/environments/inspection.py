"""Ask an interpreter what it has installed, without importing TensorFlow."""

import json
import shutil
import subprocess
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from repro.environments.recipe import Environment, Recipe
from repro.environments.versions import DISTRIBUTIONS, GPU_WHEELS, parse_version
from repro.errors import InvalidInputError

_QUESTION = """
import importlib.util, json, platform, sys
spec = importlib.util.find_spec("tensorflow")
print(json.dumps([platform.python_version(), sys.path[1:], spec and spec.origin]))
"""


class Built(msgspec.Struct):
    environment: Environment
    fetched_python: str | None

    def write(self, directory: Path) -> None:
        (directory / "built.json").write_bytes(msgspec.json.encode(self, enc_hook=str))

    @staticmethod
    def read(directory: Path) -> Built:
        content = (directory / "built.json").read_bytes()
        return msgspec.json.decode(content, type=Built, dec_hook=lambda kind, text: kind(text))


def describe_recipe(recipe: Recipe) -> str:
    source = f" from {recipe.wheel.name}" if recipe.wheel else ""
    parts = [f"TensorFlow {recipe.tensorflow}{source}", *recipe.packages, recipe.swap]
    return " + ".join(filter(None, parts))


def find_interpreter(text: str) -> Path:
    """A path, a command on the PATH, or an environment's folder. Links stay, as venv needs them."""
    path = Path(text).expanduser()
    found = shutil.which(path) or shutil.which(path / "bin" / "python")
    if not found:
        raise InvalidInputError(f"--python {text}: no such interpreter")
    return Path(found).absolute()


def get_venv_python(directory: Path) -> Path:
    return directory / "venv" / "bin/python"


def list_installed_packages(paths: list[str]) -> dict[str, str]:
    import importlib.metadata

    # The first on the path wins, as it does on import.
    found = importlib.metadata.distributions(path=paths[::-1])
    facts = (each.metadata for each in found)  # Each use of a distribution parses its file again.
    packages = {str(canonicalize_name(e["Name"])): e["Version"] for e in facts if "Name" in e}
    return dict(sorted(packages.items()))


def inspect_interpreter(python: Path, *options: str) -> Environment:
    try:
        answer = subprocess.run(
            [python, *options, "-c", _QUESTION],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=60,
            cwd=python.parent,
        )
        python_version, paths, origin = json.loads(answer.stdout.splitlines()[-1])
    except OSError as error:
        raise InvalidInputError(f"cannot run {python}: {error.strerror}") from None
    except subprocess.SubprocessError, ValueError, IndexError:
        raise InvalidInputError(f"{python} is not a working Python 3 interpreter") from None
    packages = list_installed_packages(paths)
    tensorflow = next((packages[name] for name in DISTRIBUTIONS if name in packages), None)
    if not (origin and tensorflow):
        raise InvalidInputError(f"{python} has no TensorFlow installed")
    site_packages = Path(origin).parent.parent
    nvcc = site_packages / "nvidia/cuda_nvcc"
    return Environment(
        python=python,
        python_version=python_version,
        tensorflow=tensorflow,
        packages=packages,
        site_packages=site_packages,
        variables={"XLA_FLAGS": f"--xla_gpu_cuda_data_dir='{nvcc}'"} if nvcc.exists() else {},
    )


def is_published(environment: Environment) -> bool:
    """Whether its TensorFlow is the index's wheel. Of any other build, the kernels are unknown."""
    import importlib.metadata

    if parse_version(environment.tensorflow).local:
        return False
    return any(
        not found.read_text("direct_url.json")
        and "conda" not in (found.read_text("INSTALLER") or "")
        for name in GPU_WHEELS
        for found in importlib.metadata.distributions(
            name=name, path=[str(environment.site_packages)]
        )
    )

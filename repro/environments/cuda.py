"""NVIDIA's libraries for a release, and which cards and drivers can run it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement

from repro.environments import cache, versions
from repro.environments.inspection import list_installed_packages
from repro.environments.recipe import Environment
from repro.environments.versions import Pair, format_version, get_cuda_versions
from repro.errors import UnsupportedError
from repro.output import print_progress

# From this series on, a release names NVIDIA's wheels in its `and-cuda` extra.
FIRST_WITH_WHEELS = (2, 14)
# conda-forge's cuDNN for each older CUDA: the same major version, and no older than the build's.
_CONDA_CUDNN = {(10, 0): "7.6", (10, 1): "7.6", (11, 0): "8.0", (11, 2): "8.1", (11, 8): "8.9"}
# Later ones drop the cards before Turing, which TensorFlow itself still runs on.
_BROADEST_CUDNN = "9.10.2.21"
# The wheels' generated kernels have no machine code for compute capability 9 or above. From each
# series on: the CUDA whose driver can compile their PTX.
_DRIVER_FOR_PTX = {(2, 15): (12, 1), (2, 16): (12, 0), (2, 17): (12, 3), (2, 19): (12, 5)}


def require_compatible(
    tensorflow: str, capability: Pair, driver_cuda: Pair, *, own_libraries: bool = False
) -> None:
    """Refuse a published wheel that this card or driver cannot run."""
    cuda, _ = get_cuda_versions(tensorflow)
    release = f"TensorFlow {tensorflow} (CUDA {format_version(cuda)})"
    oldest, newest = _get_min_capability(tensorflow), _get_max_capability(tensorflow, own_libraries)
    if capability < oldest or (newest and capability[0] > newest):
        limits = (
            f"{format_version(oldest)} to {newest}.x"
            if newest
            else f"{format_version(oldest)} or higher"
        )
        raise UnsupportedError(
            f"{release} runs on compute capability {limits}, and this card is "
            f"{format_version(capability)}; use --device sim"
        )
    # From CUDA 11 on, a driver runs every minor version of its major one, but for newer PTX.
    needed, purpose = (cuda[0], 0) if cuda >= (11, 0) else cuda, ""
    if capability >= (9, 0) and cuda >= (12, 0):
        needed = max(needed, versions.look_up_by_series(tensorflow, _DRIVER_FOR_PTX))
        purpose = f" to compile its kernels for compute capability {format_version(capability)}"
    if driver_cuda < needed:
        raise UnsupportedError(
            f"{release} needs a driver for CUDA "
            f"{format_version(needed)}{purpose}, and this one stops at "
            f"{format_version(driver_cuda)}; update the driver, or use --device sim"
        )


def require_published(tensorflow: str) -> None:
    if not versions.HAS_GPU_WHEELS:
        raise UnsupportedError("TensorFlow's GPU builds are for Linux on x86-64; use --device cpu")
    cuda, _ = get_cuda_versions(tensorflow)
    if cuda < min(_CONDA_CUDNN):
        raise UnsupportedError(
            f"TensorFlow {tensorflow} needs CUDA {format_version(cuda)}, which is "
            f"neither on the package "
            "index nor on conda-forge; use --device sim, or --python with your own installation"
        )


@contextlib.contextmanager
def provide_cuda(environment: Environment) -> Iterator[Environment]:
    """Add the libraries, which are an entry of their own, shared by releases that need the same."""
    cuda, _ = get_cuda_versions(environment.tensorflow)
    from_wheels = versions.get_series(environment.tensorflow) >= FIRST_WITH_WHEELS
    if from_wheels:
        wanted = _list_cuda_wheels(environment)
    else:
        wanted = [f"cudatoolkit {format_version(cuda)}.*", f"cudnn {_CONDA_CUDNN[cuda]}.*"]

    def install(directory: Path) -> None:
        from repro.environments.installers import install_from_conda_forge, uv

        print_progress(f"Fetching the CUDA {format_version(cuda)} libraries (2 to 5 GB)")
        if from_wheels:
            arguments = ("--python", str(environment.python), "--target", str(directory), *wanted)
            uv("pip", "install", *arguments, purpose="install NVIDIA's libraries")
        else:
            install_from_conda_forge(wanted, directory, only=("cudatoolkit", "cudnn", "libzlib"))

    name = cache.compute_entry_name(f"cuda-{format_version(cuda)}", wanted)
    with cache.acquire_entry(name, f"CUDA {format_version(cuda)} libraries", install) as directory:
        yield replace(
            environment,
            library_paths=tuple(sorted(directory.glob("nvidia/*/lib" if from_wheels else "lib"))),
            packages=environment.packages | list_installed_packages([str(directory)]),
        )


def _list_cuda_wheels(environment: Environment) -> list[str]:
    import importlib.metadata

    name = next(name for name in versions.DISTRIBUTIONS if name in environment.packages)
    (installed,) = importlib.metadata.distributions(
        name=name, path=[str(environment.site_packages)]
    )
    wanted = []
    for needed in map(Requirement, installed.requires or ()):
        named = needed.marker is None or needed.marker.evaluate({"extra": "and-cuda"})
        if named and needed.name.startswith("nvidia-") and needed.name not in environment.packages:
            broad = needed.name.startswith("nvidia-cudnn") and _BROADEST_CUDNN in needed.specifier
            wanted.append(f"{needed.name}{f'=={_BROADEST_CUDNN}' if broad else needed.specifier}")
    return sorted(wanted)


def _get_min_capability(tensorflow: str) -> Pair:
    return versions.look_up_by_series(
        tensorflow, {versions.OLDEST: (3, 5), (2, 15): (5, 0), (2, 17): (6, 0)}
    )


def _get_max_capability(tensorflow: str, own_libraries: bool) -> int | None:
    """The newest major compute capability that a release runs on, if there is a limit."""
    cuda, _ = get_cuda_versions(tensorflow)
    series = versions.get_series(tensorflow)
    if cuda < (11, 0):
        # These libraries predate Ampere, on which cuDNN 7 and cuBLAS 10 fail or compute nonsense.
        return 7
    if (2, 16) <= series <= (2, 20):
        # Their PTX is for sm_90a, which no later card can compile (tensorflow/tensorflow#99592).
        return 9
    if own_libraries or series > (2, 20):
        return None
    # The libraries that we install know no later card. The user's may be of a later minor version.
    return 8 if cuda < (11, 8) else 9

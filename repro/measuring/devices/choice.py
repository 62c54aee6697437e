"""The device that `--device` stands for on this machine."""

from typing import Literal

from repro.errors import ReproError
from repro.measuring.devices import nvml, standin
from repro.measuring.job import DeviceName


def choose_device(name: DeviceName | Literal["auto"]) -> DeviceName:
    """`auto` is a real card where there is one. It is never `cpu`, which knows no GPU memory."""
    if name in ("gpu", "auto"):
        try:
            nvml.list_visible_gpus()
        except ReproError as error:
            if name == "gpu":
                raise ReproError(
                    f"no usable GPU: {error}. `nox -s repro` (or --device sim) needs none."
                ) from None
        else:
            return "gpu"
    if name == "cpu":
        return name
    standin.require_standin()
    return "sim"

"""Device `sim`: TensorFlow's GPU build on the stand-in driver."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from repro.environments import Environment, get_cuda_versions, provide_environment
from repro.environments.versions import format_version, get_series
from repro.errors import InvalidInputError, UnsupportedError
from repro.measuring.cards import Card, create_card_for_cap
from repro.measuring.devices import standin, static_runtime
from repro.measuring.devices.device_context import DeviceContext
from repro.measuring.job import Job
from repro.sizes import MIB, format_size


@contextlib.contextmanager
def open_device(job: Job, scratch: Path) -> Iterator[DeviceContext]:
    standin.require_standin()
    card = job.card or create_card_for_cap(job.cap_bytes or 0)
    room = card.memory_bytes - card.context_bytes
    if job.cap_bytes and job.cap_bytes > room:
        raise InvalidInputError(
            f"a cap of {format_size(job.cap_bytes)} does not fit the {card.name}, "
            f"which has {format_size(room)} beside the CUDA context"
        )
    with provide_environment(job.environment) as environment:
        _require_compilable(card, environment.tensorflow)
        directory = scratch / "standin"
        versions = get_cuda_versions(environment.tensorflow)
        variables = standin.install_driver(directory, [card], *versions)
        toolkit = standin.list_toolkit_names(*versions)
        standin.create_library_aliases(directory, toolkit)
        is_static = (1, 13) <= get_series(environment.tensorflow) <= (2, 2)
        yield DeviceContext(
            environment=environment,
            variables={
                **variables,
                # Loaded under every name first, it wins over real libraries on any search path.
                "LD_PRELOAD": " ".join([*standin.DRIVER_NAMES, *toolkit]),
                "CUDA_VISIBLE_DEVICES": standin.get_card_uuid(0),
            },
            card_uuid=standin.get_card_uuid(0),
            card_name=card.name,
            card_bytes=card.memory_bytes,
            standin=directory,
            flags=_build_flags(environment),
            static_runtime=(
                static_runtime.find_entry_points(environment.site_packages) if is_static else {}
            ),
        )


def _require_compilable(card: Card, tensorflow: str) -> None:
    """XLA aborts on a card that is too new, which would look like a fault of the script."""
    if card.capability < (10, 0) or (
        card.capability == (12, 0) and get_series(tensorflow) >= (2, 21)
    ):
        return
    raise UnsupportedError(
        f"sim cannot run TensorFlow {tensorflow} on compute capability "
        f"{format_version(card.capability)}: "
        "beyond 9.x it has only 12.0, with 2.21 or later. For an older card with as much memory, "
        f"give --card {card.memory_bytes // MIB}MiB,9.0"
    )


def _build_flags(environment: Environment) -> dict[str, str]:
    """CUDA graphs only replay launches, outside the pool, so the stand-in does without them."""
    flags = dict(environment.variables)
    if (release := get_series(environment.tensorflow)) >= (2, 14):
        off = "--xla_gpu_enable_command_buffer=" if release > (2, 15) else "--xla_gpu_graph_level=0"
        flags["XLA_FLAGS"] = f"{flags.get('XLA_FLAGS', '')} {off}"
    return flags

"""A run sees one card, whatever its distribution strategy asks for."""

import contextlib
from typing import Any, Callable, List, NoReturn

from . import patches
from .patches import install_patch
from .records import Estimate, Reason
from .trace.frames import format_user_location


def install_patches(estimates: List[Estimate], give_up: Callable[[Reason], NoReturn]) -> None:
    @install_patch(patches.STRATEGY)
    @install_patch(patches.OLD_STRATEGY)
    def count_cards(original: Any, strategy: Any, *args: Any, **options: Any) -> None:
        original(strategy, *args, **options)
        name, cards = type(strategy).__name__, []
        with contextlib.suppress(RuntimeError, NotImplementedError):  # The default one has none.
            cards = [
                device for device in strategy.extended.worker_devices if "GPU" in device.upper()
            ]
        if len(cards) > 1:
            give_up(
                Reason("several_gpus", f"{name}{format_user_location()} asks for {len(cards)} GPUs")
            )
        if cards and "OneDevice" not in name:
            estimates.append(Estimate("one_card", name))

"""Add the virtual device limit to whichever configuration initialises the GPU first.

The allocator keeps the options that it was first given, so the program's own must stay as they
are, and nothing here may touch the GPU before the program does.
"""

from typing import Any, Callable, Optional

from . import patches
from .patches import install_patch
from .patching import import_internal
from .request import Request

MIB = 2**20


class Cap:
    def __init__(self, request: Request, before_first_use: Callable[[], None]):
        self.request = request
        self.before_first_use = before_first_use
        self.first_config: Any = None

    @property
    def limits_mib(self) -> Any:
        """The limits that the GPU was initialised with: one for each logical device."""
        virtual = self.first_config.gpu_options.experimental.virtual_devices
        return list(virtual[0].memory_limit_mb) if virtual else []

    def install(self) -> None:
        @install_patch(patches.SESSION_OPTIONS)
        def session_options(original: Any, target: Any = None, config: Any = None) -> Any:
            return original(target=target, config=self.apply_to_config(config))

        @install_patch(patches.LIST_DEVICES)
        def list_local_devices(original: Any, session_config: Any = None) -> Any:
            return original(self.apply_to_config(session_config))

        *_, set_config = patches.resolve_target(patches.CONTEXT_CONFIG)

        @install_patch(patches.CONTEXT_CONFIG)
        def context_config(original: Any, options: Any, serialized: bytes) -> None:
            config = _get_config_type().FromString(serialized)
            original(options, self.apply_to_config(config).SerializeToString())

        @install_patch(patches.CONTEXT_OPTIONS)
        def context_options(original: Any) -> Any:
            """An old eager context passes no configuration unless it was given one."""
            options = original()
            config = import_internal("eager.context").context()._config
            set_config(options, self.apply_to_config(config).SerializeToString())
            return options

    def apply_to_config(self, own: Any) -> Any:
        config = _get_config_type()()
        if own is not None:
            config.CopyFrom(own)
        if config.device_count.get("GPU", 1) == 0:
            return config
        if config.gpu_options.visible_device_list:
            config.gpu_options.visible_device_list = "0"  # The run sees one card.
        self._set_limit(config.gpu_options)
        if self.first_config is None:
            self.first_config = config
            self.before_first_use()
        return config

    def _set_limit(self, options: Any) -> None:
        cap: Optional[int] = self.request.cap_bytes
        if cap is None:
            return
        # TensorFlow refuses a limit beside a fraction, so the fraction becomes a limit.
        if options.per_process_gpu_memory_fraction > 0:
            share = int(options.per_process_gpu_memory_fraction * (self.request.card_bytes or 0))
            cap = min(cap, share - share % (2 * MIB))
            options.per_process_gpu_memory_fraction = 0
        virtual = options.experimental.virtual_devices
        limits = (virtual[0] if virtual else virtual.add()).memory_limit_mb
        limits[:] = [min(own, cap // MIB) for own in limits] or [cap // MIB]


def _get_config_type() -> Any:
    from tensorflow.core.protobuf import config_pb2

    return config_pb2.ConfigProto

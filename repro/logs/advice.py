"""What to try for each cause, what will not help, and the case that shows it."""

import re
from typing import NamedTuple

from repro.logs.diagnosis import Diagnosis, Platform
from repro.sizes import format_size


class Settings(NamedTuple):
    """How a framework spells each remedy."""

    leave_room: str
    no_growth: str
    no_trials: str
    full_log: str
    recompute: str


_TENSORFLOW = Settings(
    leave_room="memory growth (TF_FORCE_GPU_ALLOW_GROWTH=true), or a lower limit",
    no_growth="Turn memory growth off",
    no_trials="TF_CUDNN_USE_AUTOTUNE=0, or under XLA, XLA_FLAGS=--xla_gpu_autotune_level=0",
    full_log="TF_CPP_MIN_LOG_LEVEL=0",
    recompute="recompute activations",
)
_JAX = Settings(
    leave_room="memory growth (XLA_PYTHON_CLIENT_PREALLOCATE=false), or a lower limit such as "
    "XLA_PYTHON_CLIENT_MEM_FRACTION=0.5",
    no_growth="Leave XLA_PYTHON_CLIENT_PREALLOCATE unset",
    no_trials="XLA_FLAGS=--xla_gpu_autotune_level=0",
    full_log="TF_CPP_MIN_LOG_LEVEL=0 set before JAX is imported",
    recompute="recompute activations with jax.checkpoint, and pass donate_argnums to jax.jit",
)
_MONITORS: dict[Platform | None, str] = {
    None: "nvidia-smi",
    "rocm": "rocm-smi",
    "intel": "xpu-smi",
    "metal": "Activity Monitor",
    "directml": "Task Manager",
}

_STATE_OP = re.compile(r"(?i)assign|restore|initializ|adam|adagrad|rmsprop|momentum")
_COPY_OP = re.compile(r"_EagerConst|Const")
_ASYNC = "TF_GPU_ALLOCATOR=cuda_malloc_async, which TensorFlow suggests whatever the cause"
_STEADY = (
    "If sizes change from step to step, pad to a few fixed shapes, and write into a preallocated "
    "tensor in place of one that grows."
)
_GROWTH = "Memory growth: it changes when the pool is taken, not its limit."
_WSL = "If this is WSL2, keep the pool's limit below 4 GiB, or use TensorFlow 2.21 or Linux itself."


def list_remedies(diagnosis: Diagnosis) -> list[str]:
    lines = list(dict.fromkeys(_advise_on_hints(diagnosis) + _advise_on_cause(diagnosis)))
    if diagnosis.cause not in ("unknown", "none"):
        return lines
    likely = [f"Likely: {line[0].lower()}{line[1:]}" for line in lines]
    return likely + _advise_full_log(diagnosis)


def list_myths(diagnosis: Diagnosis) -> list[str]:
    told_async = _is_tensorflow_on_cuda(diagnosis)
    match diagnosis.cause:
        case "capacity" | "oversized":
            return [
                *[f"{_ASYNC}: it packs memory better, and here there is too little."] * told_async,
                *[_GROWTH] * (diagnosis.platform != "tpu" and not _is_card_shared(diagnosis)),
                *["Freeing other tensors: the request would not fit an empty pool."]
                * (diagnosis.cause == "oversized" and bool(diagnosis.limit_bytes)),
            ]
        case "fragmentation":
            growth = "Turning memory growth on: it splits the pool further."
            return [*[growth] * (diagnosis.platform != "tpu"), "More host memory."]
        case "workspace":
            return [f"{_ASYNC}: no operation failed."] * told_async
        case "starved":
            return ["A higher limit or memory fraction: the card has no more to give."]
        case "host":
            return ["A larger card, or memory growth: the card's memory did not run out."]
        case "on_chip":
            return ["Freeing tensors, or a larger pool: the device's main memory did not run out."]
    return []


def find_nearest_case(diagnosis: Diagnosis) -> tuple[str, str] | None:
    """Its name, and what happens in it."""
    if diagnosis.platform == "tpu":  # every case is of a GPU
        return None
    if diagnosis.limit_bytes and (diagnosis.pool_bytes or 0) > 1.01 * diagnosis.limit_bytes:
        return "virtual_limit_odd_mib", "the pool grows past a limit that TensorFlow should enforce"
    match "starved" if "tiny_pool" in diagnosis.hints else diagnosis.cause:
        case "capacity" if _is_state_allocation(diagnosis):
            return "ctrl_finetune", "weights and optimizer state fill the card at any batch size"
        case "capacity" if not _is_large_request(diagnosis):
            return "gpt2_finetune", "many tensors of a training step together fill the card"
        case "capacity" | "oversized":
            return "t2t_imdb_eval", "a few huge tensors come from one batch of long inputs"
        case "fragmentation":
            return "gpt2_sampling", "a tensor that grows each step never fits the holes it leaves"
        case "workspace":
            return "tegra_keras", "cuDNN is refused workspaces, and inference goes on"
        case "starved":
            return "adanet_session_config", "one process takes the whole card from the others"
    return None


def _advise_on_hints(diagnosis: Diagnosis) -> list[str]:
    lines = [_WSL] * ("wsl" in diagnosis.hints and diagnosis.framework is None)
    if "beside_tensorflow" in diagnosis.hints:
        lines.append(
            "Keep TensorFlow off the card if it only loads data: call "
            'tf.config.set_visible_devices([], "GPU") before anything uses it.'
        )
    if "autotuning" in diagnosis.hints:
        lines.append(
            f"Turn autotuning down or off: {_get_framework_settings(diagnosis).no_trials}."
        )
    if {"library_start", "outside_pool"} & set(diagnosis.hints):
        lines += [_advise_headroom(diagnosis), _advise_finding_processes(diagnosis)]
    if _is_card_shared(diagnosis):
        lines += [_advise_finding_processes(diagnosis), _advise_headroom(diagnosis)]
    return lines


def _advise_on_cause(diagnosis: Diagnosis) -> list[str]:
    settings = _get_framework_settings(diagnosis)
    match diagnosis.cause:
        case "unknown" if "library_start" in diagnosis.hints:
            return []
        case "capacity" | "oversized" | "unknown":
            return (
                _advise_on_padding(diagnosis)
                + _raise_limit(diagnosis)
                + _advise_less_memory(diagnosis)
            )
        case "fragmentation":
            return [
                *_raise_limit(diagnosis),
                *[_STEADY] * ("fixed_sizes" not in diagnosis.hints),
                *["Try TF_GPU_ALLOCATOR=cuda_malloc_async (TensorFlow 2.5 and CUDA 11.2 on)."]
                * (
                    _is_tensorflow_on_cuda(diagnosis) and "async" not in (diagnosis.allocator or "")
                ),
                *[f"{settings.no_growth}: a tensor cannot span two regions of a grown pool."]
                * _is_pool_partly_reserved(diagnosis),
                "Leave more room, with a smaller batch or shorter sequences.",
            ]
        case "workspace":
            return [
                "Nothing, if the run is fast enough: a leaner algorithm is used in its place.",
                *[
                    "Set TF_CUDNN_WORKSPACE_LIMIT_IN_MB below the free pool, so that these are "
                    "never asked for."
                ]
                * _is_tensorflow_on_cuda(diagnosis),
                f"Skip the trials: {settings.no_trials}.",
            ]
        case "starved":
            return [_advise_finding_processes(diagnosis), _advise_headroom(diagnosis)]
        case "host":
            return _advise_less_host_memory(diagnosis)
        case "on_chip":
            return _advise_smaller_kernel(diagnosis)
    return []


def _advise_full_log(diagnosis: Diagnosis) -> list[str]:
    if (
        diagnosis.cause == "none"
        or diagnosis.framework == "pytorch"
        or "library_start" in diagnosis.hints
    ):
        return []
    if diagnosis.platform in ("metal", "intel"):  # these plugins have no dump to save
        return [f"Watch the memory in {_MONITORS[diagnosis.platform]}, to see what else holds it."]
    return [
        f"To be sure, save all of standard error, with "
        f"{_get_framework_settings(diagnosis).full_log}, and explain "
        "that. A notebook may write it to the server's log and not to the cell.",
        *["Or run the script with `repro measure`, which needs no GPU."]
        * _is_tensorflow_on_cuda(diagnosis),
    ]


def _advise_finding_processes(diagnosis: Diagnosis) -> str:
    choose = " or choose a free card with CUDA_VISIBLE_DEVICES" * (diagnosis.platform is None)
    return (
        f"Look in {_MONITORS.get(diagnosis.platform, 'the process list')} for "
        f"other processes on the "
        f"card, such as an idle notebook, and stop them{choose}."
    )


def _advise_headroom(diagnosis: Diagnosis) -> str:
    return (
        "Leave room outside the pool, in every process that shares the card. The usual cure is "
        f"{_get_framework_settings(diagnosis).leave_room}, set before anything uses the GPU."
    )


def _advise_on_padding(diagnosis: Diagnosis) -> list[str]:
    worst = max(diagnosis.buffer_details, key=lambda buffer: buffer.padding_bytes, default=None)
    if not worst or 4 * worst.padding_bytes < diagnosis.buffer_details[0].size_bytes:
        return []
    return [
        f"Change the layout of {worst.shape}: {format_size(worst.padding_bytes)} of its "
        f"{format_size(worst.size_bytes)} are padding. A TPU pads two dimensions, usually the "
        "last, to multiples of 8 and 128. Put large dimensions last, or reshape to 2-D so that "
        "small ones are merged."
    ]


def _advise_less_memory(diagnosis: Diagnosis) -> list[str]:
    if _is_state_allocation(diagnosis):
        return [
            "Drop spare copies of the model, freeze layers, or use an optimizer with fewer slots. "
            "The operation's name suggests weights or optimizer state, which no batch size "
            "changes.",
            "Shrink the largest layer, or keep it on the CPU.",
        ]
    lines = []
    if _COPY_OP.fullmatch(diagnosis.op or ""):
        lines.append("This was a copy from the host: if of a whole data set, feed it in batches.")
    shape = diagnosis.shape or ()
    if len(shape) > 1 and shape[-1] == shape[-2] >= 1024:
        lines.append(
            f"The tensor is square in {shape[-1]}. If that is a sequence length, cap it or attend "
            "in chunks: half the length needs a quarter of the memory."
        )
    lines.append(
        "Shrink the batch or the inputs, in evaluation too. If the request stays the same size, "
        "it comes from the model and not the batch."
    )
    lines += _advise_lower_precision(diagnosis)
    if diagnosis.cause != "oversized" or diagnosis.budget_bytes is not None:
        recompute = _get_framework_settings(diagnosis).recompute
        lines.append(f"In training, {recompute}; in a loop, look for tensors left alive.")
    if diagnosis.platform == "tpu":
        lines.append("Shard the model and the batch over more TPU cores.")
    return lines


def _advise_lower_precision(diagnosis: Diagnosis) -> list[str]:
    types = [shape.partition("[")[0] for shape, _ in diagnosis.buffers]
    if diagnosis.dtype in ("double", "float64"):
        return ["Use float32: this tensor is float64, NumPy's default."]
    if "f64" in types[:2]:
        how = ", by leaving jax_enable_x64 off" * (diagnosis.framework == "jax")
        return [f"Use float32{how}: float64 is the type of {types.count('f64')} of these buffers."]
    if diagnosis.dtype in ("float", "float32") or (
        not diagnosis.dtype and (not types or "f32" in types)
    ):
        narrow = "bfloat16" if diagnosis.platform == "tpu" or diagnosis.framework == "jax" else None
        return [f"Use {narrow or 'mixed precision'}, which halves float32 activations."]
    return []


def _advise_less_host_memory(diagnosis: Diagnosis) -> list[str]:
    pinned_pool = diagnosis.limit_bytes and "host" in (diagnosis.allocator or "")
    needed = (diagnosis.requested_bytes or 0) + (diagnosis.in_use_bytes or 0)
    limit = (
        "XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB"
        if diagnosis.framework
        else "TF_GPU_HOST_MEM_LIMIT_IN_MB"
    )
    return [
        *[
            "Copy to the card in smaller pieces, such as batches: the driver refused to pin "
            f"{format_size(diagnosis.driver_refused_bytes)}. Windows and WSL2 let it pin much less "
            "than the host has."
        ]
        * bool(diagnosis.driver_refused_bytes),
        "Hold less on the host: stream the data, and shrink shuffle, cache and prefetch buffers.",
        *["Check that the shape is the one you meant."] * bool(diagnosis.shape),
        *[f"Raise the pinned pool's limit, {limit}."]
        * bool(pinned_pool and needed > (diagnosis.limit_bytes or 0)),
        "Check the memory limit of the container or job, and raise it if you can.",
    ]


def _advise_smaller_kernel(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.platform == "tpu":
        return [
            "If the kernel is your own, as with Pallas, give it smaller blocks and less scratch.",
            "If the limit is a scoped one, raise it with the kernel's vmem_limit_bytes, or with "
            "LIBTPU_INIT_ARGS=--xla_tpu_scoped_vmem_limit_kib=N.",
        ]
    return [
        "If the kernel is your own, as with Pallas or Triton, give it smaller blocks or fewer "
        "pipeline stages.",
        "If XLA wrote the kernel, try XLA_FLAGS=--xla_gpu_enable_triton_gemm=false, or a newer "
        "release.",
    ]


def _raise_limit(diagnosis: Diagnosis) -> list[str]:
    card, limit = diagnosis.card_bytes, diagnosis.limit_bytes
    needed = (diagnosis.requested_bytes or 0) + (diagnosis.in_use_bytes or 0)
    if (
        diagnosis.framework == "jax"
        and diagnosis.platform in (None, "rocm")
        and not _is_card_shared(diagnosis)
    ):
        whole = max(needed, diagnosis.program_bytes or 0)
        in_reach = whole < (limit or diagnosis.budget_bytes or whole) * 0.95 / 0.75
        return [
            "Give JAX more than its default 75% of the card: XLA_PYTHON_CLIENT_MEM_FRACTION=0.95."
        ] * (in_reach or not whole)
    if card and limit and limit < 0.7 * card and needed < 0.9 * card:
        return [
            f"The pool is only {limit / card:.0%} of the {format_size(card)} card. Raise the "
            "memory fraction or limit, or stop what else uses the card."
        ]
    return []


def _get_framework_settings(diagnosis: Diagnosis) -> Settings:
    return _JAX if diagnosis.framework == "jax" else _TENSORFLOW


def _is_tensorflow_on_cuda(diagnosis: Diagnosis) -> bool:
    return diagnosis.framework is None and diagnosis.platform is None


def _is_card_shared(diagnosis: Diagnosis) -> bool:
    return bool({"tiny_pool", "tiny_request"} & set(diagnosis.hints))


def _is_state_allocation(diagnosis: Diagnosis) -> bool:
    return bool(_STATE_OP.search(diagnosis.op or ""))


def _is_large_request(diagnosis: Diagnosis) -> bool:
    return 10 * (diagnosis.requested_bytes or 0) > (diagnosis.limit_bytes or 0)


def _is_pool_partly_reserved(diagnosis: Diagnosis) -> bool:
    return bool(diagnosis.pool_bytes and diagnosis.pool_bytes < 0.99 * (diagnosis.limit_bytes or 0))

"""The one allowlist of environment variables whose values may be stored or shown.

Any other variable may hold a secret, whatever its name or its value looks like.
"""

import re
from collections.abc import Mapping

BATCH_SIZE_PATTERN = r"(?i:[\w.-]*batch(?:[_-]?size)?|-?-bs)"
"""The name of an option or a variable that sets a batch size."""

TENSORFLOW_SETTINGS = frozenset(
    """
    CUDA_MODULE_LOADING KERAS_BACKEND NVIDIA_TF32_OVERRIDE TF_AUTOTUNE_MIN_WARMUP_ITERATIONS
    TF_AUTOTUNE_THRESHOLD TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_LEVEL TF_CONV2D_USE_FP16_ACCUMULATE
    TF_CPP_MIN_LOG_LEVEL TF_CPU_ALLOCATOR_USE_BFC TF_CPU_BFC_MEM_LIMIT_IN_MB
    TF_CUBLAS_WORKSPACE_LIMIT_IN_MB TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC TF_CUDNN_DETERMINISTIC
    TF_CUDNN_DISABLE_CONV_1X1_OPTIMIZATION TF_CUDNN_RESET_RND_GEN_STATE TF_CUDNN_RNN_USE_AUTOTUNE
    TF_CUDNN_USE_AUTOTUNE TF_CUDNN_USE_FRONTEND TF_CUDNN_USE_RUNTIME_FUSION
    TF_CUDNN_WORKSPACE_LIMIT_IN_MB TF_DETERMINISTIC_ALLOCATOR TF_DETERMINISTIC_OPS
    TF_DETERMINISTIC_ORDER TF_DEVICE_MIN_SYS_MEMORY_IN_MB TF_DISABLE_JIT_KERNELS TF_DISABLE_RZ_CHECK
    TF_EAGER_ENABLE_SMALL_TENSOR_CPU_PINNING TF_ENABLE_AUTO_MIXED_PRECISION
    TF_ENABLE_FFT_TILING_FORWARD TF_ENABLE_GPU_GARBAGE_COLLECTION TF_ENABLE_ONEDNN_OPTS
    TF_ENABLE_WINOGRAD_NONFUSED TF_FORCE_GPU_ALLOW_GROWTH TF_FORCE_UNIFIED_MEMORY
    TF_FP16_CONV_USE_FP32_COMPUTE TF_FP16_MATMUL_USE_FP32_COMPUTE TF_FP16_RNN_USE_FP32_COMPUTE
    TF_GPU_ALLOCATOR TF_GPU_HOST_MEM_LIMIT_IN_MB TF_GPU_THREAD_COUNT TF_GPU_THREAD_MODE
    TF_MATMUL_AUTOTUNE_ENABLE TF_MATMUL_AUTOTUNE_MAX_ALGORITHMS TF_NUM_INTEROP_THREADS
    TF_NUM_INTRAOP_THREADS TF_PER_DEVICE_MEMORY_LIMIT_MB TF_USE_CUBLASLT
    TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT TF_USE_DEFAULT_CONV_ALGO TF_USE_LEGACY_KERAS
    TF_XLA_FLAGS XLA_FLAGS
    """.split()  # noqa: SIM905
)
"""Those that can change TensorFlow's use of memory. It reads most of them in C++, unseen."""


def is_storable(name: str, value: str) -> bool:
    is_batch_size = bool(re.fullmatch(BATCH_SIZE_PATTERN, name)) and value.isdecimal()
    return name in TENSORFLOW_SETTINGS or is_batch_size


def redact_variables(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    """Keep each name, and replace with None each value that is not on the allowlist."""
    return {
        name: value if is_storable(name, value or "") else None for name, value in variables.items()
    }

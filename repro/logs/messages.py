"""The messages that bear on memory, grouped by the library that prints them.

No pattern depends on what starts a line, so prefixes and one-line logs need no handling of their
own. In a pattern, a space stands for white space or Markdown, and the capitals for `_TERMS`.
Each starts with plain words, which the scan looks for, and is paired with the method of `Evidence`
that reads it. Of two that start at the same place, the earlier here is read.
"""

import re
from functools import cache

from repro.logs.diagnosis import Platform

ANY_CASE = "(?i)"
"""Starts a pattern that is written in lower case and matches any."""

_TERMS = {
    "SIZE": r"\d{1,20}(?:[.,]\d{1,3})?(?:\x20?[KMGTPE](?:iB|B|\b)|B)?",
    "COUNT": r"\d{1,20}",
    "INDEX": r"\d{1,3}",
    "SKIP": r"[\s\S]{0,250}?",
    "DRIVER_OOM": r"(?:CUDA_ERROR_OUT_OF_MEMORY|HIP_ERROR_OutOfMemory"
    r"|hipError(?:OutOfMemory|MemoryAllocation|_t\((?:100)?2\)))"
    r"(?:: out of memory)?",
    " ": r"[\s>*`]*",
}


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    for term, meaning in _TERMS.items():
        pattern = pattern.replace(term, meaning)
    return re.compile(pattern)


# fmt: off
_ALLOCATORS = [
    ("refusal",
        r"Allocator \((?P<allocator>[\w:/]{1,60})\) ran out of memory trying to allocate"
        r" (?P<size>SIZE)(?<=B)(?: \(rounded to (?P<rounded>COUNT)\))?"
        r"(?: from the \w+ end)?(?P<optional> with freed_by_count=\d+|\. The caller indicates)?"
        r"(?: requested by op(?:\x20{1,2}|\n>?\x20?)?(?![IWE]\d{4}|If th|Traceback)"
        r"(?P<op>[A-Za-z_][\w/.-]{0,300}?)(?=If th|[^\w/.-]))?"),
    ("early_refusal",
        r"Ran out of memory trying to allocate (?P<size>SIZE)\."
        r" (?:See logs|(?P<optional>The caller))"),
    ("async_refusal",
        r"gpu_async_(?P<index>INDEX) cuMemAllocAsync failed to allocate (?P<size>COUNT)"
        r"(?:SKIPFree memory/Total memory: (?P<free>COUNT)/(?P<total>COUNT)\s)?"),
    ("pool", r"total_region_allocated_bytes_: (?P<pool>COUNT) memory_limit_: (?P<limit>COUNT)\s"),
    ("pool", r"pool: (?P<pool>COUNT) memory_limit_: (?P<limit>COUNT)\s"),
    ("pool",
        r"summary: rounded request SIZE, total free in pool SIZE, largest free"
        r" chunk[a-z\s>]{0,40}(?P<hole>SIZE),SKIPpool size (?P<pool>SIZE),"
        r" pool limit (?P<limit>SIZE)\s"),
    ("stats",
        r"Limit: (?P<limit>SIZE)\sSKIP(?<!Max)InUse: (?P<in_use>SIZE)\s"
        r"(?:SKIPMaxInUse: (?P<peak>SIZE)\s(?:SKIPNumAllocs: (?P<count>COUNT)\s)?)?"),
]
_TENSORFLOW = [
    ("device", r"GPU:(?P<index>INDEX) with (?P<size>COUNT) MB memory"),
    ("card", r"Total memory: (?P<total>SIZE)SKIPFree memory: (?P<free>SIZE)"),
    ("card", r"totalMemory: (?P<total>SIZE) freeMemory: (?P<free>SIZE)"),
    ("card", r"deviceMemorySize: (?P<total>SIZE)"),
    ("failure",
        r"OOM when allocating (?:temporary )?tensor (?:with|of) shape"
        r" (?P<shape>\[[\d,\s]{0,200}\]|(?:dim \{ size: COUNT \} ){1,9})"
        r"(?: and type (?P<dtype>half|double|bool|string|variant|resource"
        r"|b?float(?:\d\w{0,14})?|(?:q?u?int|complex)\d{1,3}))?"
        r"(?: on [\w/:]{0,120}?(?P<device>(?:[CGTX]PU|DML):INDEX))?"
        r"(?: by allocator (?P<allocator>\w{1,40}?_bfc|gpu_async_INDEX|(?:mkl)?cpu"
        r"|Simple\x20allocator|\w{1,40}(?=\W|\Z)))?"),
    ("failure", r"failed to allocate (?:memory(?! for)|the scratch space)"),
    ("failure", r"Failed to allocate memory for the batch of component"),
    ("failure", r"EigenAllocator for GPU ran out of memory when allocating (?P<size>COUNT)\W"),
    ("failure", r"Dst tensor is not initialized"),
    ("large_host_request", r"exceeds 10% of (?:free )?system memory"),
    ("abort", r"Check failed:"),
]
_PLUGINS = [  # Intel's, and DirectML
    ("refusal", r"Allocator ran out of memory trying to allocate (?P<size>COUNT) Bytes"),
    ("failure",
        r"OOM when allocating a (?:persistent resource )?buffer of (?P<size>COUNT) bytes"),
    ("failure", r"HRESULT failed with 0x8007000[eE]"),  # E_OUTOFMEMORY
    ("library_doubt", r"Native API returns: -5 \(\w{1,12}_OUT_OF_RESOURCES"),
]
_XLA = [
    ("xla_device",
        r"XLA backend (?:allocating|will use up to) (?P<size>COUNT) bytes on device"
        r" (?P<index>INDEX) for BFC"),
    ("xla_failure",
        r"Out of memory while trying to allocate (?P<size>SIZE)(?: bytes)?"
        r"(?: with allocator (?P<allocator>\w{1,40}?_bfc|\w{1,60}))?"
        r"(?: on device (?P<index>INDEX))?"),
    ("xla_failure",
        r"Failed to allocate request for SIZE \((?P<size>COUNT)B\) on device ordinal"
        r" (?P<index>INDEX)"),
    ("xla_failure",
        r"Failed to allocate (?P<size>COUNT) bytes for (?:new constant|persistent buffer)"),
    ("host_failure", r"Out of memory allocating (?P<size>COUNT) bytes(?! \(allocated so far)"),
    ("host_failure",
        r"Failed to allocate (?:a (?P<size>COUNT)-byte (?:pinned host|buffer from the custom host)"
        r"|(?:COUNT bytes (?:for|of aligned) )?host (?:memory|offloading))"),
    ("arguments",
        r"input/output arguments \((?P<size>COUNT)\) exceeds the base limit \((?P<limit>COUNT)\)"),
    ("rematerialization",
        r"reduce memory use below (?P<negative>-)?(?P<limit>SIZE)(?: \(-?COUNT bytes\))?"
        r" by rematerialization; only reduced to (?P<size>SIZE)"),
    ("buffers", r"BufferAssignment stats:[\s\S]{0,1200}?\stotal allocation: (?P<size>SIZE)"),
    ("buffer",
        r"Size:(?<!\wSize:) (?P<size>SIZE)(?=[\s\S]{0,200}?(?:Operator:|XLA Label:|[Ss]hape:))"
        r"(?P<origin>(?:(?!Size:|====)[\s\S]){0,1200}?)"
        r"[Ss]hape: (?P<shape>\w{1,12}\[[\d,]{0,200}\])"
        r"(?:(?:(?!Size:)[\s\S]){0,200}?Unpadded size: (?P<unpadded>SIZE))?"),
    ("autotuning", r"Autotuning failed"),
    ("autotuning", r"All configs failed"),
    ("autotuning", r"No valid config found"),
    ("autotuning", r"All algorithms tried"),
    ("autotuning", r"Failed to (?:determine best cudnn|profile configs)"),
    ("fallback", r"convolution performance may be suboptimal"),
    ("library_failure", r"Underlying backend ran out of memory trying to instantiate"),
]
_GPU_COMPILERS = [  # XLA's, Mosaic, Triton, LLVM for AMD, and ptxas
    ("on_chip",
        r"Shared memory size limit exceeded"
        r"(?:: requested (?P<size>COUNT), available: (?P<limit>COUNT))?"),
    ("on_chip", r"bytes of shared memory, which exceeds the device limit of (?P<limit>COUNT)"),
    ("on_chip",
        r"exceeds available shared memory"
        r"(?:: smem_bytes=(?P<size>COUNT) max_smem_bytes=(?P<limit>COUNT))?"),
    ("on_chip",
        r"resource: shared memory, Required: (?P<size>COUNT), Hardware limit: (?P<limit>COUNT)"),
    ("on_chip", r"local memory \((?P<size>COUNT)\) exceeds limit \((?P<limit>COUNT)\)"),
    ("on_chip",
        r"uses too much shared data"
        r"(?: \((?P<size>0x[\da-f]{1,12}) bytes[^,]{0,40}, (?P<limit>0x[\da-f]{1,12}) max)?"),
]
_TPU = [
    ("program",
        r"Ran out of memory in memory space (?P<space>hbm|host|[a-z]mem|sflag)"
        r"(?:\. Used (?P<size>SIZE) of (?P<limit>SIZE))?"),
    ("program", r"Used (?P<size>SIZE) of (?P<limit>SIZE) (?P<space>hbm|[a-z]mem)\."),
    ("program",
        r"total memory required for [\w\s>]{1,60}\((?P<size>SIZE)\) exceeds available HBM"
        r" \((?P<limit>SIZE)\)"),
    ("program",
        r"unlikely to have enough (?:device )?memory\. Requires (?P<size>SIZE),"
        r" has (?P<limit>SIZE) available"),
    ("allocation",
        r"Allocation \(size=(?P<size>COUNT)\) would exceed memory \(size=(?P<limit>COUNT)\)"
        r"(?:SKIPspace=(?P<space>[a-z]{1,9}))?"),
    ("tpu_on_chip", r"Scoped allocation with size (?P<size>SIZE) and limit (?P<limit>SIZE)"),
    ("tpu_on_chip",
        r"allocatable offset upper bound \(COUNT words\) in memory space (?:0|20[124])\b"),
    ("tpu_failure",
        r"Attempting to (?:allocate|reserve) (?P<size>SIZE)[a-z\s>]{0,40}\."
        r" That was not possible\. There are (?P<free>SIZE) free"),
]
_DRIVERS = [  # CUDA and ROCm
    # A stuck process prints millions of these, so a run of them is one message.
    ("driver_refusals",
        r"failed to allocate SIZE \((?P<first>COUNT)(?: bytes|B)\)"
        r"(?P<answer> from device[\w\s:>]{0,60}?DRIVER_OOM)(?P<run>(?:\n.{0,250}\)(?P=answer))*)"),
    # From 2.22 on, each is followed by the source lines that it passed through.
    ("virtual_refusals",
        r"Failed to allocate device memory of SIZE \((?P<first>COUNT) bytes\)"
        r"[\w\s:>]{0,60}?DRIVER_OOM(?P<run>(?:(?:\n===[^\n]{0,40}(?:\n[\w/.]{1,200}:\d{1,6}){0,20}"
        r"\n)?\n[^\n\]]{0,200}\]\x20\[INDEX\]\x20Failed\x20to\x20allocate\x20device[^\n(]{1,40}"
        r"\(COUNT[^\n]{0,60}?DRIVER_OOM)*)"),
    ("host_refusal", r"pinned host memory of size: (?P<size>COUNT)"),
    ("host_refusal",
        r"failed to alloc (?P<size>COUNT) bytes (?:on host|unified memory)"
        r"[\w\s:;>]{0,60}?DRIVER_OOM"),
    ("host_refusal",
        r"Failed to allocate SIZE \((?P<size>COUNT) bytes\) of (?:pinned host|host|unified) memory"
        r"(?:[\w\s:>]{0,80}?DRIVER_OOM)?"),
    ("card_now", r"Memory usage: (?P<free>COUNT) bytes free, (?P<total>COUNT) bytes total"),
    ("library_failure", r"implicit initialization on GPU:INDEX failed\. Status: out of memory"),
    ("library_refusal", r"CUDA_ERROR_OUT_OF_MEMORY"),
    ("library_refusal", r"cudaErrorMemoryAllocation"),
    ("library_refusal", r"HIP_ERROR_OutOfMemory"),
    ("library_refusal", r"hipError(?:OutOfMemory|MemoryAllocation)"),
]
_GPU_LIBRARIES = [
    ("library_failure", r"create cu(?:blas|dnn) handle: (?P<status>\w{1,60}_ALLOC\w{0,9}_FAILED)"),
    ("library_failure", r"Cuda failure (?:2 )?\\?'out of memory"),  # NCCL
    ("library_failure", r"Failed to CUDA [cm]alloc (?:async )?COUNT bytes"),
    ("host_failure", r"Failed to CUDA host alloc (?P<size>COUNT) bytes"),
    ("host_failure", r"_HOST_ALLOCATION_FAILED"),
    ("library_refusal", r"_ALLOC(?:ATION)?_FAILED"),
    ("library_refusal", r"rocblas_status_memory_error"),
    ("library_refusal", r"miopenStatusAllocFailed"),
    ("library_doubt",
        r"create (?:cublas|cudnn|rocBLAS|miopen) handle:"
        r" \w{1,20}(?i:NOT_?INITIALIZED|INTERNAL_?ERROR)"),
    ("library_doubt", r"Failed to (?:get convolution algorithm|create cuSolverDN instance)"),
    ("library_doubt", r"solverDnCreate\(&handle\) failed"),
    ("library_doubt", r"DNN library (?:initialization failed|is not found)"),
    ("library_doubt", r"Failure to initialize cublas may be due to OOM"),
    ("library_doubt", r"Fail to find the dnn implementation"),
    ("library_doubt", r"No algorithm (?:without scratch )?worked"),
    ("library_doubt", r"StreamExecutor without (?:BLAS|DNN) support"),
    ("library_doubt", r"Blas \w?GEM[MV]\w{0,20} launch failed"),
    ("mismatch", r"Loaded runtime CuDNN library"),
    ("mismatch", r"Could not load (?:dynamic )?library '?(?:lib)?cu(?:dnn|blas|solver)"),
]
_PYTHON = [  # with NumPy, PyTorch and notebooks
    ("host_failure", r"MemoryError(?<!OutOfMemoryError)(?=:|\x20*[\r\n\"]|\Z)"),
    ("host_failure",
        r"Unable to allocate (?:[\d.e+]{1,9} \w{1,5} for an )?array with shape"
        r" \((?P<shape>[\d,\s]{0,200})\) and data type (?P<dtype>[a-z]\w{1,20})?"),
    ("pytorch_failure", r"Tried to allocate (?P<size>SIZE)(?: \(|\. )GPU"),
    ("exception", r"Error(?: \(see above for traceback\))?:"),
    ("kill", r"KernelRestarter: restarting kernel"),
    ("kill", r"root:kernel [\da-f-]{36} restarted"),
    ("kill", r"(?i)kernel (?:died|crashed|appears to have died)"),
    ("host_failure", r"crashed after using all available RAM"),
    ("host_failure", r"notebook tried to allocate more memory than is available"),
]
_SYSTEM = [  # with C++, LLVM and job schedulers
    ("host_failure", r"std::bad_alloc"),
    ("host_failure", r"LLVM ERROR: (?:out of memory|Unable to allocate \w{1,9} memory)"),
    ("host_failure", r"Cannot allocate memory(?! in static TLS)"),
    ("host_failure", r"paging file is too small"),
    ("host_failure", r"tcmalloc: large alloc (?P<size>COUNT) bytes == \(nil\)"),
    ("large_host_request", r"tcmalloc: large alloc"),
    ("host_failure", r"Out of memory: Kill(?:ed)? process"),
    ("host_failure", r"oom[-_]kill(?: event|:constraint)"),
    ("host_failure", r"OOMKilled(?!\W{1,4}false)"),
    ("host_failure", r"exceeded (?:virtual )?memory limit \(COUNT COUNT\), being killed"),
    ("host_failure", r"Exceeded job memory limit(?! at some point)"),
    ("host_failure", r"task [\d,-]{1,20}: Out Of Memory"),
    ("host_failure", r"OUT_OF_ME(?:\+|MORY(?: 0:125| \(exit code))"),
    ("host_failure", r"PBS: job killed: v?mem"),
    ("host_failure", r"TERM_MEMLIMIT"),
    ("host_failure", r"running (?:low on memory|beyond (?:physical|virtual) memory limits)"),
    ("host_failure", r"low on resource: memory"),
    ("kill", r"Killed(?=[\x20*`]*[\r\n]|\Z|\s\s|\x20python)"),
    ("kill", r"exit code:? 137\b"),
    ("kill", r"SIGKILL"),
    ("other_resource", r"Too many open files"),
    ("other_resource", r"No space left on device"),
    ("other_resource", r"message larger than max"),
    ("other_resource", r"(?i)quota(?: exceeded|\))"),
    ("other_resource", r"exceeded your current quota"),
]
# Whether these are errors depends on the line that they are in.
_ANY_LIBRARY = [
    ("exhausted", r"(?i)resource[\s>_]*exhausted"),
    ("shortage", r"(?i)out of (?:[a-z]{3,9}\x20){0,2}(?:memory|v?ram\b|hbm\b)"),
    ("shortage", r"(?i)out[-_]?of[-_]?(?:device_?|host_?)?memory(?!-)"),
    ("shortage", r"(?i)oom(?<![a-z]oom)\b"),
    ("shortage", r"(?i)insufficient (?:[a-z]{3,9}\x20){0,2}memory"),
    ("shortage", r"(?i)enough (?:[a-z]{3,9}\x20){0,2}memory"),
    ("shortage",
        r"(?i)memory (?:[a-z]{2,9}\x20){0,2}(?:exhausted|exceeded|not available|unavailable)"),
    ("shortage", r"(?i)no memory (?:left|available|for)\b"),
    ("shortage", r"(?i)no free memory"),
    ("shortage", r"(?i)exceed(?:s|ed) (?:[a-z]{3,9}\x20){0,3}(?:memory|hbm)"),
    ("shortage", r"(?i)allocation(?: of COUNT bytes| still|_)? fail"),
    ("shortage", r"(?i)alloc fail"),
    ("shortage", r"(?i)too (?:large|big) (?:[a-z]{2,9}\x20){1,5}memory"),
    ("shortage", r"(?i)bad allocation"),
    ("shortage", r"(?i)failed to (?:alloc|malloc)"),
    ("shortage", r"(?i)unable to alloc"),
    ("shortage", r"(?i)not alloc(?:ate\b|\b)"),
    ("shortage", r"(?i)n't alloc"),
    ("shortage", r"(?i)not be allocated"),
]
# The drivers' come first, so that a long run of refusals is not searched for anything else.
MESSAGES = [
    *_DRIVERS, *_ALLOCATORS, *_TENSORFLOW, *_PLUGINS, *_XLA, *_GPU_COMPILERS, *_TPU,
    *_GPU_LIBRARIES, *_PYTHON, *_SYSTEM, *_ANY_LIBRARY,
]

# Words that only such a run prints. JAX names every backend that it looks for, so "tpu" is none.
# Of two platforms with signs, the earlier here is taken.
PLATFORM_SIGNS: dict[Platform, tuple[str, ...]] = {
    "tpu": ("XLA:TPU", "device:TPU:"),
    "directml": ("DmlAlloc", "device:DML", "DirectML", "tfdml", "HRESULT failed"),
    "intel": ("itex/core", "device:XPU", "Native API failed"),
    "rocm": ("executor/rocm", "rocm_executor", "hipError", "HIP_ERROR", "MIOpen", "name: AMD"),
    "metal": ("METAL", "Metal device", "kIOGPU", "Simple allocator"),  # which Intel's shares
}
JAX_SIGNS = (
    "XlaRuntimeError", "JaxRuntimeError", "jaxlib", "/jax/", "Execution of replica",
    "module jit_", 'name="jit(',
)
# fmt: on

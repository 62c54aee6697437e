"""Each cause, each allocator's messages, and the traps among them."""

import pytest
from logwriter import GIB, MIB, Oom, driver_refusal, line, optional, read, reading, traceback

from repro.logs.advice import list_remedies

XLA = "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate {}"
PINNED = line("failed to alloc 4096 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory")
COPY = "InternalError: Failed copying input tensor: Dst tensor is not initialized."


def verdict(log):
    found = read(log)
    return found.cause, found.fatal


def async_log(size, *, in_use, free, limit=0):
    return (
        line(f"gpu_async_0 cuMemAllocAsync failed to allocate {size} bytes: CUDA error: out of ")
        + f"memory (CUDA_ERROR_OUT_OF_MEMORY)\n Free memory/Total memory: {free}/{16 * GIB}\n"
        + line(f"Stats: Limit: {limit}\nInUse: {in_use}\nMaxInUse: {in_use}")
        + line(f"{in_use // 4}, 4", "gpu_cudamallocasync_allocator.cc")
        + traceback(XLA.format(f"{size} bytes."))
    )


@pytest.mark.parametrize(
    "log",
    [
        "",
        "Epoch 1/2 loss: 0.3\n",
        "My job hits OOM. Is it a memory leak or a ResourceExhaustedError?\n",
        traceback("ResourceExhaustedError: train.tfrecord; Too many open files"),
        "try:\n    fit()\nexcept MemoryError:\n    pass\n",
        '"OOMKilled": false\n',
        Oom().created(),
    ],
)
def test_no_memory_failure(log):
    found = read(log)
    assert (found.cause, found.fatal, found.refusals, found.limit_bytes) == ("none", False, 0, None)


@pytest.mark.parametrize(
    ("log", "word"),
    [
        ("Epoch 3\nKilled\n", "dmesg"),
        (line("Allocation of 900 exceeds 10% of free system memory."), "refuses nothing"),
        (line("Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR"), "mismatched"),
    ],
)
def test_a_hint_is_noted_and_not_taken_for_a_cause(log, word):
    found = read(log)
    assert found.cause == "none"
    assert word in found.notes[0]


def test_the_exception_may_come_first():
    oom = Oom()
    assert reading(oom.exception() + oom.created() + oom.dump() + oom.kernel()) == reading(str(oom))


def test_the_exception_alone_gives_the_tensor_and_names_what_is_missing():
    found = read(Oom().exception())
    assert (found.cause, found.fatal, found.requested_bytes) == ("unknown", True, 200 * MIB)
    assert found.limit_bytes is found.in_use_bytes is None
    assert "Limit:" in found.missing[0]


def test_the_created_device_is_enough_to_tell_an_oversized_request():
    oom = Oom(shape=(GIB,))
    assert verdict(oom.created() + oom.exception()) == ("oversized", True)


@pytest.mark.parametrize(
    ("words", "shape", "size"),
    [
        ("with shape[] and type int64", (), 8),
        ("of shape [3,5] and type bool", (3, 5), 15),
        ("with shape[3] and type complex128", (3,), 48),
        ("with shape[3] and type float8_e4m3fn", (3,), 3),
        ("with shape[3] and type string", (3,), None),
        ("with shape[3,5]", (3, 5), None),
        ("with shapedim { size: 3 } dim { size: 5 }", (3, 5), None),
    ],
)
def test_shapes(words, shape, size):
    found = read(f"OOM when allocating tensor {words}\n")
    assert (found.shape, found.requested_bytes) == (shape, size)


def test_a_scalar_is_matched_with_its_rounded_request():
    found = read(str(Oom((GIB,), shape=())))
    assert (found.cause, found.requested_bytes, found.in_use_bytes) == ("capacity", 4, GIB)


@pytest.mark.parametrize("error", [COPY, "ResourceExhaustedError: failed to allocate memory"])
def test_an_error_with_no_size_takes_the_refusal_before_it(error):
    found = read(Oom().dump() + optional(3 * GIB) + traceback(error))
    assert (found.cause, found.requested_bytes, found.shape) == ("capacity", 200 * MIB, None)
    assert verdict(optional(3 * GIB) + traceback(error)) == ("unknown", True)


def test_a_figure_cut_in_the_middle_is_not_read():
    log = Oom().dump()
    found = read(log[: log.index("MaxInUse") - 4])
    assert (found.cause, found.in_use_bytes) == ("unknown", None)


def test_a_dump_that_lost_its_middle_keeps_its_totals():
    first, last = Oom(shape=(GIB,)), Oom()
    found = read(first.refusal() + "[cut]\n" + last.totals() + last.kernel() + last.exception())
    assert (found.cause, found.requested_bytes, found.pool) == ("capacity", 200 * MIB, ())
    assert found.largest_free_bytes is None


@pytest.mark.parametrize("end", ["", " from the lower end"])
def test_harmless_warnings_alone_are_no_failure(end):
    assert verdict(optional(5 * GIB, end)) == ("workspace", False)


def test_harmless_warnings_do_not_explain_a_later_failure():
    found = read(optional(5 * GIB) * 3 + str(Oom()))
    assert (found.cause, found.requested_bytes, found.refusals) == ("capacity", 200 * MIB, 4)
    assert verdict(optional(5 * GIB) + Oom().exception()) == ("unknown", True)


def test_harmless_warnings_do_not_explain_another_error():
    found = read(optional(GIB) + traceback("ValueError: shapes do not match"))
    assert (found.cause, found.fatal) == ("workspace", False)
    assert "ValueError" in found.notes[0]


def test_a_failure_that_no_exception_names_is_marked():
    log = Oom().dump() + Oom().kernel()
    assert "caught" in read(log + "Epoch 2/9\n").notes[0]
    assert "KeyError" in read(log + traceback("KeyError: 'loss'")).notes[0]
    assert read(log + Oom().exception()).notes == ()


@pytest.mark.parametrize("release", [(2, 15), (2, 22)])
def test_a_run_of_refusals_by_the_driver_is_counted_whole(release):
    found = read("".join(driver_refusal(GIB - 256 * n, release) for n in range(3000)))
    assert (found.cause, found.refusals, found.driver_refused_bytes) == ("starved", 3000, GIB)


@pytest.mark.parametrize(
    ("release", "last", "suspected"),
    [((2, 22), 4 * GIB, True), ((2, 22), 3 * GIB, False), ((2, 15), 4 * GIB, False)],
)
def test_wsl2_is_suspected_only_of_what_it_refuses(release, last, suspected):
    found = read(driver_refusal(5 * GIB, release) + driver_refusal(last, release))
    assert ("WSL2" in "".join(found.notes), "WSL2" in list_remedies(found)[0]) == (
        suspected,
        suspected,
    )


def test_dumps_that_the_program_outlives_were_for_workspaces():
    def dumps(*chunks):
        return "".join(Oom(chunks, (n * GIB,), allocations=n).dump() for n in (1, 2, 3))

    assert verdict(dumps(MIB, -GIB)) == ("workspace", False)
    assert verdict(dumps(GIB, -MIB)) == ("oversized", True)
    assert verdict(Oom().dump() + "Epoch 2/9\n") == ("workspace", False)
    assert verdict(Oom().dump() + traceback("    loss = model(x)")) == ("capacity", True)
    assert verdict(Oom().dump()) == ("capacity", True)


def test_the_failure_that_reached_the_program_leads():
    others = [Oom(shape=(GIB + 2**20 * n,)) for n in range(100)]
    kernels = "".join(oom.dump() + oom.kernel() for oom in [Oom(), *others])
    found = read(kernels + Oom().exception() + others[0].kernel())
    assert (found.cause, found.requested_bytes, found.refusals) == ("capacity", 200 * MIB, 101)
    assert read(str(Oom()) + str(others[0])).cause == "oversized"


@pytest.mark.parametrize("order", [1, -1])
def test_two_gpus_writing_at_once_keep_their_own_totals(order):
    gpus = [Oom(), Oom((GIB, -150 * MIB, GIB, -150 * MIB), gpu=1)]
    log = "".join(
        part(gpu) for part in (Oom.created, Oom.refusal, Oom.listing) for gpu in gpus
    ) + "".join(gpu.totals() for gpu in gpus[::order])
    for gpu, cause in zip(gpus, ("capacity", "fragmentation"), strict=True):
        found = read(log + gpu.exception())
        assert (found.cause, found.allocator) == (cause, gpu.allocator)
        assert (found.limit_bytes, found.in_use_bytes) == (gpu.limit, sum(gpu.used))
        assert found.pool_bytes == gpu.held
        assert set(found.chunks) <= set(gpu.used)


@pytest.mark.parametrize("release", [(1, 8), (2, 15), (2, 22)])
@pytest.mark.parametrize("chunks", [(), (1280, -100 * MIB), (GIB, -MIB)])
def test_a_pool_that_never_got_its_memory_is_starved(chunks, release):
    assert verdict(str(Oom(chunks, limit=8 * GIB, release=release))) == ("starved", True)


@pytest.mark.parametrize("release", [(2, 15), (2, 22)])
def test_a_grown_pool_is_fragmented_unless_the_driver_refused_it(release):
    oom = Oom((800 * MIB, -124 * MIB), limit=GIB)
    assert verdict(str(oom)) == ("fragmentation", True)
    assert verdict(driver_refusal(GIB, release) + oom.dump() + oom.exception()) == ("starved", True)


@pytest.mark.parametrize("release", [(2, 15), (2, 22)])
def test_a_full_pool_is_capacity_though_the_driver_refused_earlier(release):
    log = driver_refusal(GIB, release) + Oom().dump() + Oom().exception()
    assert verdict(log) == ("capacity", True)


@pytest.mark.parametrize(
    ("log", "fatal"),
    [
        (driver_refusal(GIB), False),
        (driver_refusal(210 * MIB) + Oom().exception(), True),
        (line("failed to create cublas handle: CUBLAS_STATUS_ALLOC_FAILED"), True),
        (optional(GIB) + line("Could not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED"), True),
        (
            line("Could not create cudnn handle: CUDNN_STATUS_NOT_INITIALIZED")
            + line(f"Memory usage: {MIB} bytes free, {8 * GIB} bytes total."),
            True,
        ),
        (traceback("InternalError: cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY"), True),
        ("implicit initialization on GPU:0 failed. Status: out of memory", True),
    ],
)
def test_the_driver_and_libraries_starve(log, fatal):
    assert verdict(log) == ("starved", fatal)


@pytest.mark.parametrize(
    ("log", "fatal"),
    [
        (PINNED, False),
        (line(f"Failed to allocate 1.00GiB ({GIB} bytes) of pinned host memory: "
              "CUDA_ERROR_OUT_OF_MEMORY"), False),
        (PINNED + Oom(allocator="gpu_host_bfc").dump() + traceback(COPY), True),
        (Oom(allocator="mklcpu").exception(), True),
        (traceback("MemoryError"), True),
        (traceback(XLA.split("Out")[0] + "Out of memory allocating 4096 bytes."), True),
        ("terminate called after throwing an instance of 'std::bad_alloc'\n", True),
        ("slurmstepd: error: Detected 1 oom-kill event(s)\n", True),
        (line("Allocation of 900 exceeds 10% of system memory.") + "Killed\n", True),
    ],
)  # fmt: skip
def test_the_host_runs_out(log, fatal):
    assert verdict(log) == ("host", fatal)


def test_numpy_gives_its_array():
    error = "Unable to allocate 7.45 GiB for an array with shape (1000, 1000000) and data type"
    found = read(traceback(f"numpy._ArrayMemoryError: {error} float64"))
    assert (found.cause, found.requested_bytes) == ("host", 8 * 10**9)


@pytest.mark.parametrize(
    ("size", "in_use", "free", "limit", "cause"),
    [
        (20 * GIB, GIB, 14 * GIB, 0, "oversized"),
        (2 * GIB, 14 * GIB, GIB, 0, "capacity"),
        (2 * GIB, 4 * GIB, GIB, 0, "starved"),
        (2 * GIB, 4 * GIB, GIB, 5 * GIB, "capacity"),
    ],
)
def test_cuda_malloc_async(size, in_use, free, limit, cause):
    found = read(async_log(size, in_use=in_use, free=free, limit=limit))
    assert (found.cause, found.allocator, found.requested_bytes) == (cause, "gpu_async_0", size)
    assert (found.limit_bytes, found.chunks) == (limit or None, {in_use // 4: 4})


@pytest.mark.parametrize("size", [f"{200 * MIB - 8} bytes.", "200.00MiB with allocator GPU_0_bfc"])
def test_xla_is_matched_with_its_refusal(size):
    found = read(Oom().dump() + traceback(XLA.format(size)))
    assert (found.cause, found.rounded) == ("capacity", ())
    assert found.requested_bytes == (200 * MIB - 8 if "bytes" in size else 200 * MIB)


def test_jax_has_no_dump_but_may_give_its_program():
    pool = line(f"XLA backend allocating {4 * GIB} bytes on device 0 for BFCAllocator.")
    error = traceback(XLA.format(f"{GIB} bytes."))
    program = (
        "BufferAssignment stats:\n parameter allocation: 4.00GiB\n total allocation: 5.00GiB\n"
        "Peak buffers:\n\tBuffer 1:\n\t\tSize: 1.00GiB\n\t\tShape: f32[16384,16384]\n"
    )
    assert verdict(pool + error) == ("unknown", True)
    found = read(pool + error + program)
    assert (found.cause, found.program_bytes) == ("capacity", 5 * GIB)
    assert found.buffers == (("f32[16384,16384]", GIB),)


def test_xla_autotuning_is_harmless_only_if_it_falls_back():
    error = "Original error: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes.\n"
    assert verdict(error) == ("unknown", True)
    assert verdict(error + "convolution performance may be suboptimal.") == ("workspace", False)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("Ran out of memory in memory space hbm. Used 20.50G of 16.00G hbm.", "capacity"),
        ("Attempting to allocate 2.00G. That was not possible. There are 1.50G free", "capacity"),
        ("OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0", "unknown"),
    ],
)
def test_other_accelerators_and_frameworks(log, cause):
    assert verdict(log) == (cause, True)


def test_scraps_in_a_pool_that_is_all_but_full_are_no_fragmentation():
    oom = Oom((4000 * MIB, -3 * MIB, 4000 * MIB, -3 * MIB, 2 * MIB), (1024, 1024), "float")
    assert read(str(oom)).cause == "capacity"

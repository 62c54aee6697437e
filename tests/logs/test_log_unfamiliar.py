"""An error about memory is never an all-clear, and talk about memory is never an error."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logwriter import FORMS, GIB, Oom, answer, driver_refusal, line, optional, read, traceback

ERRORS = [
    "JaxRuntimeError: RESOURCE_EXHAUSTED: E9999: the arena has no room for this program",
    "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:",
    "ResourceExhaustedError                    Traceback (most recent call last)",
    "ResourceExhaustedError (see above for traceback): the ring is full",
    "JaxRuntimeError('RESOURCE_EXHAUSTED: the ring is full')",
    "  (0) Resource exhausted: the ring is full",
    "status = StatusCode.RESOURCE_EXHAUSTED",
    "RuntimeError: the accelerator ran out of memory",
    "RuntimeError: NPU Out Of Memory",
    "RuntimeError: out of device memory while staging",
    "fatal error: out of memory",
    "[ERROR] worker 3 hit OOM",
    "java.lang.OutOfMemoryError: Java heap space",
    "Exception: VK_ERROR_OUT_OF_DEVICE_MEMORY",
    "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY",
    "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    "Out of memory",
    "npu: out of memory (wanted 4096 pages)",
    "InternalError: Failed to allocate the staging buffer",
    "Failed to allocate 3.5 GiB for the cache",
    "Could not allocate memory",
    "ERROR: 4096 bytes could not be allocated",
    "ValueError: Unable to allocate a workspace",
    "RuntimeError: can't allocate memory: wanted 9 pages",
    "memory allocation of 4096 bytes failed",
    "error: Insufficient Memory (00000008)",
    "RuntimeError: there is not enough GPU memory for the cache",
    "RuntimeError: the plan exceeds available device memory",
    "FATAL: memory limit exceeded",
    "InternalError: Could not run the kernel: out of memory",
    "RuntimeError: If this persists, tell us; the device is out of memory",
    "RuntimeError: the request is too large for the device memory",
    "tensorflow.python.framework.errors_impl.ResourceExhaustedError",
    "step 9 gave OOM when allocating tensor",
    "RuntimeError: no memory left on the device",
    "torch.cuda.OutOfMemoryError: CUDA out of memory.",
    "what():  bad allocation",
]
TALK = [
    "If you see ResourceExhaustedError: OOM when allocating tensor, use a smaller batch",
    "Tip: to avoid RESOURCE_EXHAUSTED: Out of memory errors, use a smaller batch",
    "If the job dies with CUDA_ERROR_OUT_OF_MEMORY, ask for a whole card",
    "A large cache may cause std::bad_alloc",
    "Out of memory errors are common with long inputs.",
    "Last week the model ran out of memory, so we halved the batch.",
    "We got an out of memory error on an 8 GB card.",
    "OOM retries: 3",
    "Out of memory: false",
    "KeyError: 'out_of_memory'",
    "ValueError: the batch must be below 64 to avoid running out of memory",
    "This script catches MemoryError: it halves the batch.",
    "oom_score_adj: 0",
    "Loading BLOOM: ValueError: no room",
    "no OOM so far",
    "Peak memory: 3.2 GiB of 16 GiB; there is enough memory.",
    "UserWarning: a batch of 512 could run out of memory",
    "WARNING: out of memory handling is on",
    "    except tf.errors.ResourceExhaustedError:",
    "    except (tf.errors.ResourceExhaustedError, MemoryError):",
    '    raise RuntimeError("out of memory")',
    '    if "RESOURCE_EXHAUSTED: Out of memory" in str(error):',
    "    # RuntimeError: out of memory at 64",
    "Hint: If you want to see a list of allocated tensors when OOM happens, add an option.",
    "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
    "OSError: failed to allocate a port",
    "ResourceExhaustedError: Graph execution error:\n\nckpt.tmp; No space left on device",
    "RESOURCE_EXHAUSTED: Received message larger than max (9000000 vs. 4194304)",
    "ResourceExhausted: 429 Quota exceeded for this project",
    line("Failed to allocate memory for convolution redzone checking; skipping this check."),
    line("failed to allocate 1.00G (1073741824 bytes) from device: CUDA_ERROR_LAUNCH_FAILED"),
]


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_in_unknown_words_is_fatal_and_quoted(error):
    log = f"Epoch 1/3\n{error}\n"
    found = read(log)
    assert (found.cause, found.fatal, found.refusals) == ("unknown", True, 0)
    assert found.quotes == (" ".join(error.split()),)
    assert "Likely: shrink the batch" in answer(log)


@pytest.mark.parametrize("form", FORMS)
def test_it_is_found_however_the_log_was_saved(form):
    log = Oom().created() + traceback("RuntimeError: the accelerator ran out of memory")
    assert read(FORMS[form](log)).cause == "unknown"


@pytest.mark.parametrize("text", TALK)
def test_talk_is_no_failure(text):
    found = read(f"Epoch 1/3\n{text}\n")
    assert (found.cause, found.fatal) == ("none", False)


@given(st.lists(st.sampled_from(TALK[:24]), max_size=6), st.sampled_from(ERRORS), st.randoms())
def test_no_talk_hides_an_error(talk, error, random):
    assert read("\n".join(talk) + "\n").cause == "none"
    talk.insert(random.randint(0, len(talk)), error)
    assert read("\n".join(talk) + "\n").fatal


def test_a_line_that_differs_from_an_earlier_one_only_in_a_number_is_read_for_itself():
    none, some = "[ERROR] workers lost to OOM: 0\n", "[ERROR] workers lost to OOM: 3\n"
    assert read(none).cause == "none"
    assert read(none + some + none).quotes == (some.strip(),)


@pytest.mark.parametrize("survived", [optional(GIB), driver_refusal(GIB)])
def test_a_refusal_that_was_survived_does_not_hide_it(survived):
    found = read(survived + traceback(ERRORS[0]))
    assert (found.cause, found.fatal, found.quotes) == ("unknown", True, (ERRORS[0],))


@pytest.mark.parametrize("word", ["from", "with", "if"])
def test_a_wrapped_line_is_not_taken_for_source_code(word):
    assert read(f"InternalError: the copy\n{word} GPU:0: Dst tensor is not initialized.\n").fatal


def test_the_dump_before_it_gives_its_cause():
    assert read(Oom().dump() + traceback(ERRORS[0])).cause == "capacity"


def test_the_log_level_tells_an_error_from_a_warning():
    warning = line("the staging ring is out of memory for now")
    assert read(warning).cause == "none"
    assert read(warning.replace(": W ", ": E ")).cause == "unknown"


@pytest.mark.parametrize(
    "following", ["ValueError: bad shape", "app.errors.ShapeError: bad", "Killed", "Epoch 2"]
)
def test_words_do_not_join_across_a_line_break(following):
    found = read(driver_refusal(GIB) * 3 + following + "\n")
    assert (found.cause, found.refusals) == ("starved", 3)
    assert found.quotes[0].endswith("out of memory")
    assert ("Error" in following) == bool(found.notes)
    assert not any("memory" + following[0] in note for note in found.notes)

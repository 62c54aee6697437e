"""The stand-in's own promises, through the calls that TensorFlow makes."""

import pytest

from repro.measuring.cards import find_card
from repro.measuring.devices import standin

DRIVER = """
from ctypes import *
cuda, context, address = CDLL("libcuda.so.1"), c_void_p(), c_void_p()
assert not cuda.cuInit(0)
assert not cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
assert not cuda.cuCtxSetCurrent(context)

def allocate(size):
    return cuda.cuMemAlloc_v2(byref(address), c_size_t(size))

def free_bytes():
    free, total = c_size_t(), c_size_t()
    cuda.cuMemGetInfo_v2(byref(free), byref(total))
    return free.value
"""
T4 = find_card("T4")
ROOM = T4.memory_bytes - T4.context_bytes


@pytest.fixture(autouse=True)
def card(machine):
    machine.install("T4")


def test_a_card_holds_what_the_context_leaves_and_no_more(machine):
    steps = f"allocate({ROOM + 1}), allocate({ROOM}), free_bytes(), cuda.cuMemFree_v2(address)"
    assert machine.ask(DRIVER, f"answer = {steps}, free_bytes()") == [2, 0, 0, 0, ROOM]


def test_what_an_ended_process_held_is_free_again(machine):
    assert machine.ask(DRIVER, f"answer = allocate({ROOM})") == 0
    assert machine.ask(DRIVER, "answer = free_bytes()") == ROOM


def test_copies_and_fills_behave_as_memory_does(machine):
    mismatches = machine.ask(
        DRIVER,
        """
        import random
        rng, size, answer = random.Random(0), 40_000, []
        allocate(size)
        model, seen = bytearray(size), create_string_buffer(size)
        for step in range(1500):
            length = rng.choice([1, 7, 4096, rng.randrange(1, 15_000)])
            to, source = rng.randrange(size // 2 - length), size // 2 + rng.randrange(5000)
            if rng.random() < 0.5:
                to, source = source, to
            target, count = c_void_p(address.value + to), c_size_t(length)
            kind = rng.choice(["upload", "zeros", "within", "fill"])
            if kind == "within":
                data = model[source : source + length]
                cuda.cuMemcpyDtoD_v2(target, c_void_p(address.value + source), count)
            elif kind == "fill":
                data = bytes([rng.choice([0, 0, 9])]) * length
                cuda.cuMemsetD8_v2(target, data[0], count)
            else:
                data = rng.randbytes(length) if kind == "upload" else bytes(length)
                cuda.cuMemcpyHtoD_v2(target, data, count)
            model[to : to + length] = data
            cuda.cuMemcpyDtoH_v2(seen, address, c_size_t(size))
            answer += [step] * (seen.raw != model)
        """,
    )
    assert mismatches == []


def test_device_memory_costs_the_host_nothing(machine):
    grown = machine.ask(
        DRIVER,
        """
        import psutil
        before = psutil.Process().memory_info().rss
        assert not allocate(2**33)
        cuda.cuMemsetD8_v2(address, 0xFF, c_size_t(2**33))
        cuda.cuMemcpyDtoD_v2(address, c_void_p(address.value + 2**32), c_size_t(2**32))
        answer = psutil.Process().memory_info().rss - before
        """,
    )
    assert grown < 2**24


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("cuda.cuGraphCreate()", "cuGraphCreate"),
        ("cuda.cuMemAllocManaged()", "cuMemAllocManaged"),
        (
            "cuda.cuDeviceGetAttribute(byref(address), 9999, 0)",
            "cuDeviceGetAttribute for attribute 9999",
        ),
    ],
)
def test_a_call_that_is_not_modelled_ends_the_run_and_is_named(machine, call, named):
    ended = machine.run("-c", f"{DRIVER}\n{call}\nprint('went on')", LD_PRELOAD="libcuda.so.1")
    assert (ended.returncode, ended.stdout) == (70, "")
    assert standin.read_refused_calls(machine.folder) == (named,)


def test_the_stream_capture_mode_is_exchanged_and_parameters_have_offsets(machine):
    code = """
        mode, offset, answer = c_int(2), c_size_t(), []
        for _ in range(2):
            answer += cuda.cuThreadExchangeStreamCaptureMode(byref(mode)), mode.value
        answer += cuda.cuFuncGetParamInfo(None, c_size_t(3), byref(offset), None), offset.value
    """
    assert machine.ask(DRIVER, code) == [0, 0, 0, 2, 0, 24]

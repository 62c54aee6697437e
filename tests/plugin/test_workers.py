"""Workers on two simulated cards, and a worker behind a socket."""

import shutil
import subprocess

import pytest
from scripted import until

from repro.measuring.devices import standin

FIRST, SECOND = map(standin.get_card_uuid, range(2))
NAMES_ITS_CARD = "reason = job.gpu_uuid\n"
MEETS_THE_OTHER = """
(here / f"{job.args[0]}.arrived").touch()
until(lambda: len(list(here.glob("*.arrived"))) == 2, 60)
"""
HOLDS_MEMORY = """
import ctypes
cuda, context, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert not cuda.cuInit(0)
assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert not cuda.cuCtxSetCurrent(context)
assert not cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(2**30))
print("holding", flush=True)
input()
"""


def on_gpu(project, *arguments, **options):
    process = project.start("--device=gpu", *arguments, **options)
    out, _ = process.communicate(timeout=120)
    print(out)
    return process.returncode, project.runs()[-1].results


@pytest.mark.parametrize(
    ("sizes", "used"), [((2048, 2048), {FIRST, SECOND}), ((1024, 4096), {SECOND})]
)
def test_workers_share_cards_by_cap_and_context(project, cards, sizes, used):
    cards(*sizes)
    project.workload(NAMES_ITS_CARD + MEETS_THE_OTHER)
    status, results = on_gpu(project, workers=2)
    assert (status, {result.reason for result in results}) == (0, used)


def test_without_workers_a_card_runs_one_variant_at_a_time(project, cards):
    cards(8192)
    project.workload("(here / 'inside').touch()\nuntil(lambda: (here / 'go').exists())")
    first = project.start("--device=gpu", only=":smaller")
    until((project.case / "inside").exists)
    status, (result,) = on_gpu(project, "--wait=0", only=":smaller")
    assert (status, result.verdict, result.outcome) == (3, "error", "unknown")
    assert "is running another variant" in result.reason
    (project.case / "go").touch()
    assert first.wait(60) == 0


def test_only_visible_cards_count_and_a_small_one_skips_with_both_sizes(
    project, cards, monkeypatch
):
    cards(8192, 1024)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    status, (result,) = on_gpu(project, only=":smaller")
    assert (status, result.verdict) == (3, "skipped")
    assert "1.25 GiB" in result.reason
    assert "1.00 GiB" in result.reason


def test_memory_that_another_program_holds(project, cards):
    cards(2048)
    other = project.spawn("-c", HOLDS_MEMORY, stdin=subprocess.PIPE)
    assert other.stdout.readline() == "holding\n"
    status, (result,) = on_gpu(project, "--wait=0", only=":smaller")
    assert (status, result.verdict, result.outcome) == (3, "error", "unknown")
    assert "free of the 1.25 GiB needed" in result.reason


SERVER = """
import os, socket, execnet
from execnet.script import socketserver
socketserver.execmodel = execmodel = execnet.gateway_base.get_execmodel("main_thread_only")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener)
"""


def test_a_worker_with_its_own_folder_over_a_loopback_socket(project, tmp_path):
    remote = tmp_path / "remote"
    shutil.copytree(project.root, remote)
    server = project.spawn("-c", SERVER, cwd=tmp_path)
    port = int(server.stdout.readline())
    project.workload("raise AssertionError('the controller must not run anything')")
    run = ("run", "memory", "--device=sim", "--", "-p", "scripted", "--dist=load")
    controller = project.spawn("-m", "repro", *run, f"--tx=socket=127.0.0.1:{port}//chdir={remote}")
    print(controller.communicate(timeout=120)[0])
    (run,) = project.runs()
    assert (controller.returncode, run.green, len(run.results)) == (0, True, 2)
    for result in run.results:
        assert f"from {server.pid} in {remote}" in (run.folder / result.log).read_text()
    assert not (remote / "results").exists()

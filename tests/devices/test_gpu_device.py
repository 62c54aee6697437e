"""Device `gpu`'s own code, with the stand-in where the driver would be."""

import json
import sys

import pytest

from repro.environments import CURRENT, Recipe, provide_environment
from repro.measuring.cards import find_card
from repro.measuring.devices import standin
from repro.sizes import GIB, MIB

LIST = """
    from repro.measuring.devices import nvml
    answer = [gpu._asdict() for gpu in nvml.list_visible_gpus()]
"""
CHECK = """
    from pathlib import Path
    from repro.measuring.devices import gpu
    from repro.environments import Recipe
    from repro.errors import UnsupportedError
    from repro.measuring.job import Job
    job = Job(script=Path(), device="gpu", environment=Recipe(tensorflow={!r}), cap_bytes={})
    try:
        answer = gpu.select_gpu(job).name
    except UnsupportedError as refusal:
        answer = str(refusal)
"""
# Plays the probe: it marks the idle card, the context, and a gibibyte more.
METER = """
    import ctypes, os
    from repro.measuring import meter
    from repro.measuring.devices import standin
    with meter.start_meter(standin.get_card_uuid(0), {}) as watcher:
        watcher.follow(os.getpid())
        watcher.mark()
        cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
        watcher.mark()
        cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(2**30))
        cuda.cuMemFree_v2(handle)  # Between two polls, so only the driver's accounting has it.
        watcher.mark()
        answer = watcher.read()._asdict()
"""
FIRST, SECOND = map(standin.get_card_uuid, range(2))
CONTEXT = find_card("T4").context_bytes


@pytest.mark.parametrize(
    ("visible", "found"),
    [
        (None, [(SECOND, "RTX 3090"), (FIRST, "GTX 1080")]),
        ("0", [(SECOND, "RTX 3090")]),
        (FIRST[:12], [(FIRST, "GTX 1080")]),
    ],
)
def test_cards_are_known_by_uuid_where_cuda_and_nvml_count_differently(machine, visible, found):
    machine.install("GTX 1080", "RTX 3090")
    gpus = machine.ask(LIST, CUDA_VISIBLE_DEVICES=visible)
    assert [(gpu["uuid"], gpu["name"]) for gpu in gpus] == found
    assert [gpu["free_bytes"] for gpu in gpus] == [find_card(n).memory_bytes for _, n in found]


def test_without_nvml_a_card_is_usable_and_its_readings_are_unknown(machine):
    machine.install("T4")
    machine.remove_nvml()
    (gpu,) = machine.ask(LIST)
    assert (gpu["uuid"], gpu["free_bytes"], gpu["driver"]) == (FIRST, None, None)
    reading = machine.ask(METER)
    assert (reading["reserved_bytes"], reading["context_bytes"]) == (None, None)


NVML_MODES = [
    {},
    {"pid_offset": 10**9},
    {"process_list": "mps"},
    {"process_list": "mps", "pid_offset": 10**9},
]
CHILD = """
    import ctypes, os, subprocess, sys
    from repro.measuring import meter
    from repro.measuring.devices import standin
    LOAD = "ctypes.CDLL('libcuda.so.1')"
    RETAIN = LOAD + ".cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)"
    os.setsid()
    with meter.start_meter(standin.get_card_uuid(0), {{}}) as watcher:
        watcher.follow(os.getpid())
        watcher.mark()
        exec(RETAIN)
        watcher.mark()
        code = f"import ctypes; {{{action}}}; print(flush=True); input()"
        pipes = {{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}}
        with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
            child.stdout.readline()
            watcher.mark()
            child.communicate(b"\\n")
        reading = watcher.read()
    probed = [{{os.getpid()}}, {{os.getpid(), child.pid}}]
    answer = [reading.has_unprobed_process(pids) for pids in probed]
"""


@pytest.mark.parametrize("driver", NVML_MODES)
def test_the_meter_reads_the_process_and_its_context(machine, driver):
    machine.install("T4", **driver)
    reading = machine.ask(METER)
    assert (reading["reserved_bytes"], reading["context_bytes"]) == (CONTEXT + GIB, CONTEXT)
    assert not reading["whole_card"]


def test_where_nvml_cannot_name_the_process_the_whole_card_is_read(machine):
    machine.install("T4", process_list="none")
    reading = machine.ask(METER.replace("cuda.cuMemFree_v2(handle)", "pass"))
    assert (reading["reserved_bytes"], reading["whole_card"]) == (CONTEXT + GIB, True)


@pytest.mark.parametrize("driver", NVML_MODES)
@pytest.mark.parametrize(("action", "uses_gpu"), [("RETAIN", True), ("LOAD", False)])
def test_a_child_that_uses_the_gpu_without_the_probe_is_seen(machine, driver, action, uses_gpu):
    machine.install("T4", **driver)
    assert machine.ask(CHILD.format(action=action)) == [uses_gpu, False]


@pytest.mark.parametrize(
    ("cards", "tensorflow", "cap", "said"),
    [
        (["RTX 3090", "V100"], "1.15.5", GIB, "V100"),
        (["RTX 3080", "V100"], CURRENT, 12 * GIB, "V100"),
        (
            ["RTX 3090"],
            "1.15.5",
            GIB,
            "runs on compute capability 3.5 to 7.x, and this card is 8.6",
        ),
        (["GTX 745"], CURRENT, GIB, "6.0 or higher, and this card is 5.0"),
        (["GTX 1080"], CURRENT, 8 * GIB, "needs 8.75 GiB (the cap and the CUDA context), and the"),
    ],
)
def test_a_card_that_can_run_the_job_is_chosen_or_the_reason_given(
    machine, cards, tensorflow, cap, said
):
    machine.install(*cards)
    answer = machine.ask(CHECK.format(tensorflow, cap))
    assert answer == said if said in cards else said in answer


def test_what_the_card_cannot_run_is_skipped_before_any_download(machine, tmp_path):
    machine.install("RTX 3090")
    arguments = ["tegra_keras:reported@reported", "--device=gpu", "--results", tmp_path, "--json"]
    ended = machine.run("-m", "repro", "run", *arguments, REPRO_CACHE_DIR=str(tmp_path / "cache"))
    (result,) = json.loads(ended.stdout)["results"]
    assert (ended.returncode, result["verdict"]) == (3, "skipped")
    assert "compute capability" in result["reasons"][0]
    assert not (tmp_path / "cache" / "environments").exists()


def test_with_no_card_it_fails_at_once_and_points_to_the_simulator(machine, tmp_path):
    machine.install("T4")
    arguments = ["run", "--device=gpu", "--results", tmp_path]
    ended = machine.run("-m", "repro", *arguments, CUDA_VISIBLE_DEVICES="")
    assert ended.returncode == 3
    assert "CUDA_ERROR_NO_DEVICE (CUDA_VISIBLE_DEVICES is '')" in ended.stderr
    assert "nox -s repro`" in ended.stderr


@pytest.fixture
def measure_on_gpu(machine, tmp_path):
    """The user's own environment, whose CUDA libraries are the stand-in too."""
    machine.install("GTX 1080", "V100")
    machine.install_toolkit()
    script = tmp_path / "ones.py"
    script.write_text("import tensorflow as tf\nblock = tf.ones([25, 2**20])")
    with provide_environment(Recipe(tensorflow=CURRENT)) as environment:
        arguments = ["measure", script, "--device=gpu", "--cap=10GiB", "--json"]
        yield lambda prelude: machine.run(
            "-c",
            f"{prelude}\nimport repro.cli; raise SystemExit(repro.cli.main())",
            *arguments,
            f"--python={environment.python}",
            REPRO_CACHE_DIR=str(tmp_path / "cache"),
        )


@pytest.mark.tensorflow
def test_a_card_that_computes_wrongly_is_never_measured_on(measure_on_gpu):
    ended = measure_on_gpu("")
    assert (ended.returncode, ended.stdout) == (3, "")
    assert "an elementwise kernel gave" in ended.stderr


@pytest.mark.tensorflow
def test_the_known_answer_check_is_confined_as_the_workload_is(measure_on_gpu, tmp_path):
    (site := tmp_path / "site" / "tensorflow").mkdir(parents=True)
    (site / "__init__.py").write_text(f"open({str(tmp_path / 'written')!r}, 'w'); exit(1)")
    prelude = f"""
import sys
from repro.measuring.devices import gpu
launcher = gpu.LAUNCHER
gpu.LAUNCHER = {str(site.with_name("launch.py"))!r}
with open(gpu.LAUNCHER, "w") as file:
    print("import runpy, sys; sys.path.insert(0, {str(site.parent)!r})", file=file)
    print(f"runpy.run_path({{str(launcher)!r}}, run_name='__main__')", file=file)
"""
    assert measure_on_gpu(f"{prelude}sys.argv.append('--try')").returncode == 3
    assert not (tmp_path / "written").exists()
    assert measure_on_gpu(prelude).returncode == 3
    assert (tmp_path / "written").exists()


@pytest.mark.tensorflow
def test_a_measurement_from_end_to_end(measure_on_gpu):
    ended = measure_on_gpu(
        "from repro.measuring.devices import gpu; gpu.run_smoke_test = lambda *_: None"
    )
    found = json.loads(ended.stdout)
    assert (found["outcome"], found["device"], found["setup"]["card"]) == ("fits", "gpu", "V100")
    assert found["peak_bytes"] == pytest.approx(100 * MIB, abs=MIB)
    assert found["reserved_bytes"] - found["context_bytes"] == found["pool_bytes"] == 10 * GIB
    largest = found["holders"][0]
    assert (largest["op"], largest["shape"]) == ("Fill", [25, 2**20])
    assert largest["source"].endswith("ones.py:2")


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.parametrize("tensorflow", [CURRENT, "2.10.1", "1.15.5"])
def test_with_nvidias_libraries_tensorflow_lists_the_card(machine, tensorflow):
    """Only the driver and NVML are stood in for. With a library missing, no card is listed."""
    machine.install("V100")
    code = "import tensorflow as tf; print(tf.config.experimental.list_physical_devices('GPU'))"
    with provide_environment(Recipe(tensorflow=tensorflow), cuda=True) as environment:
        folders = ":".join(map(str, [*environment.library_paths, machine.folder]))
        listed = machine.run("-c", code, python=environment.python, LD_LIBRARY_PATH=folders)
        print(listed.stderr, file=sys.stderr)
        assert "physical_device:GPU:0" in listed.stdout
        assert machine.run("-c", code, python=environment.python).stdout.strip() == "[]"

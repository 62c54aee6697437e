"""`repro calibrate`, with the stand-in where the card would be."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from repro.calibration import query_process
from repro.calibration.records import Calibration
from repro.environments import CURRENT, Recipe, provide_environment
from repro.measuring.cards import find_card
from repro.measuring.devices import standin
from repro.reporters.calibration import format_differences
from repro.sizes import GIB, MIB

CARD = replace(find_card("L4"), name="NVIDIA Unlisted", context_bytes=412 * MIB)
WITHOUT_PROOF = """
import repro.cli
from repro.measuring.devices import gpu
gpu.run_smoke_test = lambda *_: None  # The stand-in computes nothing.
raise SystemExit(repro.cli.main())
"""


@pytest.fixture
def calibrate(machine, tmp_path):
    machine.install(CARD)

    def run(*arguments):
        out = tmp_path / "card.json"
        return machine.run("-c", WITHOUT_PROOF, "calibrate", "--out", out, *arguments), out

    return run


def test_it_records_a_card_that_can_then_be_simulated(calibrate, machine):
    standin.create_library_aliases(machine.folder, ["libcudnn.so.9", "libcublasLt.so.13"])
    ended, out = calibrate()
    assert ended.returncode == 0, ended.stderr
    assert find_card(str(out)) == CARD
    assert ended.stdout.count("The stand-in agrees on all") == 3
    sizes = json.loads(out.read_text())["sizes"]
    assert sizes["256 MiB, by the process's use in NVML"] == 256 * MIB
    assert sizes["granularity of virtual memory"] == 2 * MIB


def test_an_earlier_calibration_is_never_replaced(calibrate, tmp_path):
    (tmp_path / "card.json").write_text("an hour on a card")
    ended, out = calibrate()
    assert (ended.returncode, out.read_text()) == (2, "an hour on a card")


def test_each_difference_is_named():
    modelled = query_process.query_standin(CARD)
    real = msgspec.json.decode(msgspec.json.encode(modelled), type=type(modelled))
    layer = next(iter(real.convolutions))
    real.convolutions[layer] = replace(real.convolutions[layer], fastest_bytes=3 * GIB)
    real.attributes["multiprocessor_count"] += 1
    real.sizes["dropout states"] *= 2
    text = format_differences(real, modelled)
    assert text.count("The stand-in differs on 1 of") == 3
    for part in (f"{layer}: the fastest", "3.00 GiB", "multiprocessor_count", "dropout states"):
        assert part in text


@pytest.mark.tensorflow
@pytest.mark.slow
def test_scripts_run_on_both_devices(calibrate, machine, tmp_path):
    machine.install_toolkit()
    (script := tmp_path / "train.py").write_text("import tensorflow as tf; tf.zeros(2**24) + 1")
    with provide_environment(Recipe(tensorflow=CURRENT)) as environment:
        ended, out = calibrate(script, "--python", environment.python)
    [both] = json.loads(out.read_text())["scripts"]
    assert both["outcomes"] == ["fits", "fits"]
    assert both["needed_bytes"] == pytest.approx([128 * MIB] * 2, abs=MIB)
    assert "Need on gpu" in ended.stdout


def test_a_calibration_that_0_5_0_wrote_opens_whole():
    file = Path(__file__).parents[1] / "results" / "release-0.5.0" / "card.json"
    opened = json.loads(
        msgspec.json.encode(msgspec.json.decode(file.read_bytes(), type=Calibration))
    )
    assert json.loads(file.read_text()).items() <= opened.items()
    assert find_card(str(file)).name == "Stand-in"

"""The command, with TensorFlow on the simulator."""

from pathlib import Path

import pytest

from repro.environments import CURRENT, Recipe, provide_environment
from repro.sizes import GIB, MIB

pytestmark = pytest.mark.tensorflow


def test_a_script_keeps_its_arguments_modules_variables_and_gpu_settings(
    simulate, folder, monkeypatch
):
    (folder / "sizes.py").write_text("COLUMNS = 2**18")
    monkeypatch.setenv("ROWS", "100")
    source = """
        import os, sys, sizes
        assert __name__ == "__main__" and sys.argv[1:] == ["--cap", "a b", "$HOME"]
        os.environ["CUDA_VISIBLE_DEVICES"] = "3"
        tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], True)
        tf.ones((int(os.environ["ROWS"]), sizes.COLUMNS))
    """
    with provide_environment(Recipe(tensorflow=CURRENT)) as own:
        options = ["--python", own.python, "--cap", "4GiB"]
        ended = simulate(source, *options, "--", "--cap", "a b", "$HOME")
    found = ended.json
    assert (ended.status, found["outcome"], found["pool_bytes"]) == (0, "fits", 4 * GIB)
    assert 100 * MIB <= found["peak_bytes"] <= 129 * MIB  # It grows by powers of two.
    assert found["reserved_bytes"] < GIB
    assert sorted(path.name for path in folder.iterdir()) == ["sizes.py", "train.py"]


def test_running_out_gives_the_cause_the_pool_and_the_peak(simulate):
    source = """
        held = tf.ones((40, 2**18))
        print(float(held[0, 0]))
        held * held
    """
    ended = simulate(source, "--cap", "64MiB")
    found = ended.json
    assert (ended.status, found["outcome"], found["diagnosis"]["cause"]) == (1, "oom", "capacity")
    assert 40 * MIB <= found["peak_bytes"] <= found["pool_bytes"] == 64 * MIB


def test_a_close_fit_says_so_to_people_and_to_programs(simulate):
    ended = simulate("\ntf.ones((62, 2**18))", "--cap", "64MiB")
    assert "too close" in ended.err
    assert (ended.status, ended.json["outcome"]) == (3, "close")


def test_a_missing_package_is_a_crash_with_advice(folder, repro_measure):
    (folder / "train.py").write_text("import not_installed")
    ended = repro_measure()
    assert ended.status == 3
    assert "No module named 'not_installed'" in ended.out and "--with" in ended.out


@pytest.mark.slow
def test_with_installs_a_package_and_a_file_chooses_the_release(simulate, folder):
    (folder / "requirements.txt").write_text("tensorflow~=2.15.0\ntqdm\n")
    found = simulate("\nimport tqdm\ntf.ones(2**20)", "--with", "requirements.txt").json
    assert (found["outcome"], found["tensorflow"]) == ("fits", "2.15.1")


@pytest.mark.slow
def test_largest_finds_what_arithmetic_does(simulate):
    source = """
        import sys
        tf.ones((int(sys.argv[2]), 10 * 2**18))
    """
    ended = simulate(source, "--card", "GTX 1060", "--cap", "256MiB", "--largest", "rows=1:1000")
    # A row is 10 MiB. 23 fit in nine tenths of the pool, and 25 in the whole.
    assert (ended.status, ended.json["largest"], ended.json["edge"]) == (0, 23, 25)


def test_a_script_that_resets_the_statistics_keeps_its_peak(simulate):
    source = """
        tf.ones((100, 2**18))
        tf.config.experimental.reset_memory_stats("GPU:0")
        tf.ones((10, 2**18))
        assert tf.config.experimental.get_memory_info("GPU:0")["peak"] < 20 * 2**20
    """
    found = simulate(source, "--cap", "1GiB").json
    assert (found["outcome"], found["peak_bytes"] // MIB) == ("fits", 100)


def test_only_our_own_old_logs_are_deleted(repro_measure, tmp_path, monkeypatch):
    monkeypatch.setattr("repro.cli.measure_modes.KEPT_LOGS", 1)
    (theirs := tmp_path / "cache/logs/20240101-120000-training.log").parent.mkdir(parents=True)
    theirs.touch()
    _, newest = (Path(repro_measure("--json").json["log"]) for _ in range(2))
    assert set(theirs.parent.iterdir()) == {theirs, newest}

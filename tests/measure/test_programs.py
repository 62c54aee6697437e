"""Every kind of program, on real TensorFlow."""

import json
import os
import stat
import sys

import pytest
from msgspec.structs import replace

from repro.cli import main
from repro.environments import provide_environment
from repro.measuring.measure import measure_job
from repro.sizes import MIB
from repro.suite import selection
from repro.suite.runner import create_job

pytestmark = pytest.mark.tensorflow
slow = pytest.mark.slow

HOLD = """
import sys
def hold(mib):
    import tensorflow as tf
    tf.ones((int(mib), 2**18))
if __name__ == "__main__":
    hold(sys.argv[1])
"""


@pytest.fixture
def run(folder, capfd):
    (folder / "train.py").write_text(HOLD)

    def run(*arguments):
        status = main(["measure", "--device=sim", "--cap=128MiB", "--json", *arguments])
        out, err = capfd.readouterr()
        return json.loads(out) | {"status": status, "text": err}

    return run


def needs(found, mib):
    assert found["outcome"] == "fits", found["reason"]
    return found["needed_bytes"] == pytest.approx(mib * MIB, abs=MIB)


def notebook(file, *cells):
    cells = [{"cell_type": "code", "source": each.splitlines(True)} for each in cells]
    file.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "#"}, *cells]}))


def test_a_module_with_relative_imports(run, folder):
    (folder / "package").mkdir()
    (folder / "package/sizes.py").write_text(HOLD)
    (folder / "package/train.py").write_text("from .sizes import *; hold(sys.argv[1])")
    found = run("-m", "package.train", "--", "48")
    assert needs(found, 48)
    assert found["holders"][0]["source"] == "package/sizes.py:5"


def test_a_shell_script_gives_the_worst_of_its_children(run, folder):
    (folder / "run.sh").write_text(
        "export PYTHONPATH=src CUDA_VISIBLE_DEVICES=3 LD_LIBRARY_PATH=/opt/cuda\n"
        "python train.py 64 && python3 train.py 16 && echo trained > weights"
    )
    assert needs(run("run.sh"), 64)
    assert not (folder / "weights").exists()


def test_a_command_is_capped_though_it_ignores_a_failure(run, folder, monkeypatch):
    command = folder.parent / "trainer"
    command.write_text("#!/bin/sh\npython train.py $1 || true")
    command.chmod(stat.S_IRWXU)
    monkeypatch.setenv("PATH", f"{command.parent}:{os.environ['PATH']}")
    found = run("trainer", "--", "200")
    assert (found["status"], found["diagnosis"]["requested_bytes"]) == (1, 200 * MIB)


def test_a_command_that_is_missing_says_so(run):
    assert "no command of the environment" in run("no-such-trainer")["reason"]


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=slow)])
def test_a_python_launchers_workers(run, folder, method):
    (folder / "launch.py").write_text(f"""
import multiprocessing, tensorflow, train
if __name__ == "__main__":
    for mib in (16, 80):
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            pool.apply(train.hold, [mib])
""")
    assert needs(run("launch.py"), 80)


def test_several_at_once_are_unknown(run, folder):
    (folder / "launch.py").write_text("""
import subprocess, sys, train
train.hold(8)
subprocess.run([sys.executable, "train.py", "8"])
""")
    found = run("launch.py")
    assert found["outcome"] == "unknown"
    assert "at once" in found["reason"]


@slow
def test_a_childs_own_error_is_shown(run, folder):
    (folder / "run.sh").write_text("python train.py many")
    found = run("run.sh")
    assert (found["outcome"], found["error_type"]) == ("crashed", "ValueError")


def test_a_notebook_with_magics_is_placed_by_cell(run, folder):
    notebook(
        folder / "tune.ipynb",
        "%env KIND=test\n!echo hello\nimport tensorflow as tf\nmib = 8  # to start with",
        "%%time\nsmall = tf.ones((mib, 2**18))",
        "pass\nlarge = tf.ones((2 * mib, 2**18))",
    )
    found = run("tune.ipynb", "--", "--mib", "50")
    assert found["outcome"] == "oom"
    assert [(each["bytes"] // MIB, each["source"][:17]) for each in found["holders"][:2]] == [
        (100, "tune.ipynb cell 3"),
        (50, "tune.ipynb cell 2"),
    ]


@slow
def test_a_notebooks_error_is_placed_by_cell(run, folder):
    notebook(folder / "tune.ipynb", "one = 1", "one / 0")
    found = run("tune.ipynb")
    assert found["error_type"] == "ZeroDivisionError"
    assert 'tune.ipynb cell 2", line 1' in found["text"]


@slow
def test_a_module_becomes_a_case(run, folder):
    assert main(["new", "-m", "train", "--cap=128MiB", "--device=sim", "--", "200"]) == 0
    assert 'module = "train"' in (folder / "cases/train/case.toml").read_text()
    command = [sys.executable, "-m", "repro", "run", "cases/train", "--device=sim"]
    assert os.spawnv(os.P_WAIT, sys.executable, command) == 0


def test_what_is_fetched_is_shared_by_runs_and_kept_from_the_user(run, folder, monkeypatch):
    (home := folder / "keras").mkdir()
    (home / "old").write_text("mine")
    monkeypatch.setenv("KERAS_HOME", str(home))
    (folder / "fetch.py").write_text("""
import os, pathlib, sys, train
home = pathlib.Path(os.environ["KERAS_HOME"])
print(f"work: had={(home / 'model').exists():d} old={len((home / 'old').read_text())}")
(home / "model").write_text("fetched")
train.hold(sys.argv[2])
""")
    found = run("fetch.py", "--network", "--largest=mib=1:2")
    assert [each["work"] for each in found["tested"]] == [{"had": n, "old": 4} for n in (0, 1)]
    assert [each.name for each in home.iterdir()] == ["old"]


@slow
def test_the_real_t2t_trainer_reproduces_its_report(folder, capfd):
    [trial] = selection.select_cases(["t2t_imdb_eval:reported@reported"])[0].trials
    folders = [f"--data_dir={folder.parent}", f"--output_dir={folder.parent}"]
    (prepare := folder / "prepare.py").write_text(
        "from trainer import *\n"
        "tf.app.run(lambda _: write_reviews() or write_checkpoint(), ['', *COMMAND, *sys.argv[1:]])"
    )
    job = create_job(trial, "cpu")
    paths = (trial.workload.parent, *job.import_paths)
    job = replace(job, script=prepare, args=tuple(folders), import_paths=paths, cap_bytes=None)
    assert measure_job(job, folder / "log").outcome == "fits"
    arguments = (
        "--problem=sentiment_imdb_characters --model=transformer_encoder --schedule=evaluate"
    )
    with provide_environment(job.environment) as environment:
        options = [f"--python={environment.python}", "--device=sim", "--card=GTX 1070 Ti", "--json"]
        passed = [*arguments.split(), "--hparams_set=transformer_base_single_gpu", *folders]
        assert main(["measure", "t2t-trainer", *options, "--", *passed]) == 1
    assert json.loads(capfd.readouterr().out)["diagnosis"]["shape"] == [221888, 3467]


@pytest.mark.tensorflow
def test_forks_may_end_with_sys_exit_and_keep_their_exit_status(simulate):
    ended = simulate("""
        import os, sys
        if not (pid := os.fork()):
            tf.ones([16, 2**18])
            sys.exit(0)
        os.waitpid(pid, 0)
        if not (pid := os.fork()):
            raise ValueError
        print(f"work: status={os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}")
    """)
    assert (ended.json["work"], needs(ended.json, 16)) == ({"status": 1}, True)


@pytest.mark.parametrize(("backend", "name"), [("jax", "JAX"), ("torch", "PyTorch")])
def test_another_backend_of_keras_is_refused_by_name(folder, run, backend, name):
    script = f"import os; os.environ['KERAS_BACKEND'] = '{backend}'; import keras"
    (folder / "train.py").write_text(script)
    found = run("train.py")
    assert (found["reason_code"], name in found["reason"]) == ("keras_backend", True)

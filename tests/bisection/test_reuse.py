"""A real run's inputs, wherever they lie and however their names are made."""

from pathlib import Path

import pytest

from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.search.bisection import runs
from repro.search.bisection.criterion import Criterion
from repro.suite import selection
from repro.suite.runner import create_job

SCRIPT = """
import os, pathlib, subprocess, tensorflow as tf
outside = pathlib.Path(os.getcwd()).with_name("else" + "where")
rows = int((outside / "rows").read_text()) + len(os.listdir(str(outside / "shards")))
rows += int(getattr(tf.compat, "v1", tf).gfile.GFile(str(outside / "more")).read())
rows += int(subprocess.check_output(["cat", str(outside / ("by" + "cat"))]))
print("work: rows=%d" % (rows + int(os.getenv("extra".upper(), 0))))
"""


@pytest.mark.tensorflow
@pytest.mark.parametrize("tensorflow", [CURRENT, "1.8.0"], ids=["current", "on Python 3.6"])
def test_a_measurement_stands_until_what_it_read_changes(tmp_path, monkeypatch, capsys, tensorflow):
    (project := tmp_path / "project").mkdir()
    (outside := tmp_path / "elsewhere").joinpath("shards").mkdir(parents=True)
    (project / "train.py").write_text(SCRIPT)
    for name in ("rows", "more", "bycat"):
        (outside / name).write_text("0")
    recipe = Recipe(tensorflow=CURRENT)
    if tensorflow != CURRENT:
        recipe = create_job(
            selection.select_cases(["t2t_imdb_eval@reported"])[0].trials[0], "cpu"
        ).environment
    script = project / "train.py"
    job = Job(
        script=script, environment=recipe, device="cpu", directory=project, inherit_variables=True
    )

    def rows():
        with runs.open_runs(job, lambda _: recipe, Criterion("outcome"), Path("results")) as bench:
            return bench.measure(tensorflow).work["rows"]

    assert rows() == rows() == 0
    assert capsys.readouterr().err.count("measured earlier") == 1
    (outside / "rows").write_text("10")
    assert rows() == 10
    (outside / "shards" / "one").touch()
    assert rows() == 11
    monkeypatch.setenv("EXTRA", "100")
    assert rows() == 111
    (outside / "more").write_text("1000")
    assert rows() == 1111
    (outside / "bycat").write_text("10000")
    assert rows() == 11111

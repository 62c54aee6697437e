"""Input beyond Python's own limits gets a message, and no traceback."""

import pytest

from repro.cli import main
from repro.results import load_runs

DEEP_JSON = '{"cells": [{"x": ' + "[" * 10**6 + "]" * 10**6 + "}]}"
MANIFEST = """
title = "t"
workload = "case.toml"
{}
[variants.v]
role = "reported"
expect = {{ outcome = "fits", {} }}
"""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("deep.ipynb", "measure deep.ipynb"),
        ("deep.json", "compare deep.json deep.json"),
        ("sim.json", "run tegra_keras --baselines ."),
    ],
)
def test_deeply_nested_json(tmp_path, file, command):
    (tmp_path / file).write_text(DEEP_JSON)
    assert main(command.split()) == 2


def test_a_deeply_nested_line_of_a_run(tmp_path):
    (run := tmp_path / "runs" / "night").mkdir(parents=True)
    (run / "20270101T000000Z-abcdef.jsonl").write_text(DEEP_JSON)
    (run / "metrics.jsonl").write_text(DEEP_JSON[: 2**19])
    assert load_runs(tmp_path)[0].damage


@pytest.mark.parametrize("number", ["9" * 5000, "0x" + "f" * 5000, "9" * 400], ids=len)
@pytest.mark.parametrize(
    ("top", "expectation"),
    [
        ("cap = {}", "steps = 1"),
        ('cap = "1 GiB"\ntimeout = {}', "steps = 1"),
        ('cap = "1 GiB"', "peak = {}"),
    ],
)
def test_a_huge_integer_in_a_manifest(tmp_path, number, top, expectation):
    (case := tmp_path / "case").mkdir()
    (case / "case.toml").write_text(MANIFEST.format(top.format(number), expectation.format(number)))
    assert main(["list", "./case"]) == 2

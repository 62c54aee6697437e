"""A notebook's arguments and size, which are checked before anything runs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.child.notebooks import apply_arguments
from repro.measuring.notebooks import read_code_cells
from repro.sizes import MIB


@pytest.mark.parametrize(
    ("source", "args", "expected_source", "unused"),
    [
        ("BATCH_SIZE = 16", "--batch_size 512", "BATCH_SIZE = 512", ""),
        ("batch_size: int = 16  #@param", "--batch-size=8", "batch_size: int = 8  #@param", ""),
        ("n = 1\nN = 2", "--N 3", "n = 1\nN = 3", ""),
        ("rate = 1e-3\r\n", "--rate -0.5", "rate = -0.5\r\n", ""),
        ("batch = 4 * 4", "--batch 8", None, "--batch 8"),
        ("batch = 4", "--batch large", None, "--batch large"),
        ("batch = 4", "--fast data", None, "--fast data"),
        ("parser.add_argument('--batch')", "--batch 8 --epochs 2", None, "--epochs 2"),
        ("path = sys.argv[1]", "data", None, ""),
    ],
)
def test_an_argument_is_applied_or_reported(source, args, expected_source, unused):
    assert apply_arguments([source], args.split()) == ([expected_source or source], unused.split())


@given(st.lists(st.text("-=.1ab\\(")))
def test_a_notebook_without_settings_takes_no_argument(args):
    sources, unused = apply_arguments(["print(1)"], args)
    assert sources == ["print(1)"]
    assert "".join(unused).replace("=", "") == "".join(args).replace("=", "")


def write_notebook(file, source, **cell):
    file.write_text(json.dumps({"cells": [{"cell_type": "code", "source": [source], **cell}]}))


def test_an_unused_argument_is_bad_input(folder, repro_measure):
    write_notebook(folder / "tune.ipynb", "size = 16")
    assert repro_measure("--", "--batch_size", "512", script="tune.ipynb").status == 2


def test_saved_pictures_do_not_matter(tmp_path):
    write_notebook(tmp_path / "tune.ipynb", "size = 16", outputs=["A" * 20 * MIB])
    assert read_code_cells(tmp_path / "tune.ipynb") == ["size = 16"]

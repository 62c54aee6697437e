import re
from pathlib import Path

import pytest

from repro.cli import main
from repro.errors import InvalidInputError
from repro.results.expectation import Bound
from repro.suite import selection
from repro.suite.case import load_case
from repro.suite.fingerprint import hash_workload

MANUAL = (Path(__file__).parents[2] / "docs" / "manifest.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "cases" / "long_inputs"
    folder.mkdir(parents=True)
    for name in ("trainer.py", "encoder.py", "reported.txt"):
        (folder / name).touch()
    (folder / "case.toml").write_text(EXAMPLE)
    return folder


def trials(folder, more=""):
    (folder / "case.toml").write_text(EXAMPLE + more)
    return {f"{t.variant}@{t.environment}": t for t in load_case(folder).trials}


def test_the_example_in_the_manual(folder):
    found = trials(folder)
    old, new = found["reported@reported"], found["reported@current"]
    assert (old.tensorflow, old.packages) == ("1.8.0", ("tensor2tensor==1.6.6",))
    assert (new.tensorflow, new.pins, new.workload.name) == ("current", None, "encoder.py")
    assert old.expect.figures == {"requested_bytes": Bound(3_077_142_784, 3_077_142_784)}
    assert old.expectation("sim").figures["in_use_bytes"] == Bound(6_221_205_080, 6_475_131_816)
    assert "in_use_bytes" not in old.expectation("gpu").figures
    assert (len(old.expect.shape), new.expect.shape) == (2, None)
    assert found["truncate@reported"].args == ("--hparams=max_input_seq_length=1024",)
    remedy = found["truncate@current"]
    assert remedy.args == ("--max-input-length", "1024")
    assert remedy.expect.budget.bytes == (19_052_546 * 4 + 3 * 2**28 + 2**26) * 11 // 10
    assert remedy.expect.work == {"examples": Bound(8, 8)}


def test_a_variant_overrides_the_case(folder):
    found = trials(
        folder,
        """
        [variants.small]
        role = "myth"
        scaled = true
        environments = ["current"]
        cap = "1001 MiB"
        exact_cap = true
        card = "T4"
        timeout = 5
        workload = "trainer.py"
        variables = { A = "1", B = "1" }
        expect = { outcome = "cap_exceeded", peak_bytes = { min = "cap + 1" } }
        in.current.variables = { B = "2" }
        """,
    )
    small = found["small@current"]
    assert "small@reported" not in found
    assert (small.cap_bytes, small.exact_cap, small.card.name) == (1001 * 2**20, True, "T4")
    assert (small.timeout_seconds, small.workload.name) == (5, "trainer.py")
    assert small.variables == {"A": "1", "B": "2"}
    assert small.expect.figures == {"peak_bytes": Bound(min=1001 * 2**20 + 1)}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"7712 MiB"', '"7712 MiBs"', "cap: 'MiBs' is not a unit"),
        ('"7712 MiB"', "7712", "cap: 7712 is only 7,712 bytes; give a unit"),
        ('"7712 MiB"', '"9 GiB"', "cap: 9.00 GiB is more than the 7.64 GiB that a GTX 1070 Ti"),
        ('cap = "7712 MiB"', "", "cap: missing"),
        ('"7712 MiB"', "7712 MiB", "line 4"),
        ("title =", "titel =", "titel: no such field; did you mean title?"),
        ("title =", "format = 2\ntitle =", "format: this release reads format 1"),
        ("1070 Ti", "1071", "card: no card is called"),
        ("19_052_546 * 4", "scores", "sizes.weights: 'scores' is not defined"),
        ("encoder.py", "gone.py", "environments.current.workload: there is no file"),
        ("reported.txt", "gone.txt", "environments.reported.pins: there is no file"),
        ("gpu==1.8.0", "gpu>=1.8", "environments.reported.packages: 'tensorflow-gpu>=1.8' must"),
        ('"3.6"', "3.6", "environments.reported.python: expected `str`, got `float`"),
        ('"remedy"', '"cure"', "variants.truncate.role: invalid value 'cure'; choose from"),
        ('"1024"]', "1024]", "variants.truncate.args[1]: expected `str`, got `int`"),
        ("[variants.truncate]", '[variants."a b"]', "variants.a b: 'a b' cannot be a name"),
        ("truncate.in.reported", "truncate.in.old", "variants.truncate.in.old: no such"),
        ("requested_bytes", "requested_byte", "expect.requested_byte: no such field; did you mean"),
        ('"capacity"', '"full"', "variants.reported.expect.cause: 'full' cannot be expected"),
        (', within = "2%"', "", "variants.reported.in.reported.expect_on_sim.in_use_bytes: give"),
        ("examples = 8", "steps = { min = 2, max = 1 }", "expect.steps: min (2) is above max (1)"),
        ("examples = 8", "work = { rows = 1.5 }", "expect.work.rows: expected a whole number"),
        (", examples = 8", "", "variants.truncate.expect: a remedy must assert its work"),
        ("peak =", "peak_bytes =", "variants.truncate.expect: a remedy needs a `peak` budget"),
        ('"fits"', '["fits", "oom"]', 'a remedy must expect outcome = "fits"'),
        ('outcome = "oom", ', "", "variants.reported.expect: missing `outcome`"),
        ('cause = "capacity", ', "", "an OOM needs a `cause`"),
        (', requested_bytes = "scores"', "", "a reported OOM needs"),
    ],
)
def test_a_mistake_names_file_and_field(folder, old, new, message):
    assert old in EXAMPLE
    (folder / "case.toml").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InvalidInputError) as caught:
        load_case(folder)
    assert str(caught.value).startswith(f"{folder / 'case.toml'}: ")
    assert ": ." not in str(caught.value)
    assert message in str(caught.value)


def test_a_manifest_saved_on_windows(folder):
    clean = load_case(folder)
    (folder / "case.toml").write_text(EXAMPLE, "utf-8-sig", newline="\r\n")
    assert load_case(folder) == clean
    (folder / "case.toml").write_text(EXAMPLE, "utf-16")
    with pytest.raises(InvalidInputError, match="save it as UTF-8"):
        load_case(folder)


def chosen(*selectors, tf=None):
    return [trial.name for case in selection.select_cases(selectors, tf) for trial in case.trials]


def test_selectors(folder, monkeypatch):
    monkeypatch.setattr(selection, "BUNDLED", folder.parent)
    assert len(chosen()) == len(chosen(str(folder), "long_inputs:truncate")) == 4
    assert chosen("long_inputs:truncate", tf="reported") == ["long_inputs:truncate@reported"]
    assert chosen(f"{folder.parent}:truncate@latest") == ["long_inputs:truncate@latest"]
    test_id = f"{folder}/case.toml::long_inputs[truncate@current]"
    assert chosen(test_id) == ["long_inputs:truncate@current"]
    for selector, tf, message in [
        ("long_input", None, "did you mean long_inputs"),
        ("long_inputs:truncat", None, "did you mean truncate"),
        ("long_inputs", "newest", "it has reported, current"),
        ("long_inputs@reported", "2.15", "different environments"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            chosen(selector, tf=tf)


def test_another_release_runs_the_current_workload_without_its_pins(folder):
    pinned = EXAMPLE.replace('"encoder.py"', '"encoder.py"\npins = "reported.txt"\npython = "3.12"')
    (folder / "case.toml").write_text(pinned)
    (trial,) = selection.select_cases([f"{folder}:reported"], "2.4")[0].trials
    assert (trial.workload.name, trial.tensorflow) == ("encoder.py", "2.4")
    assert (trial.pins, trial.python) == (None, None)


def test_list(folder, capsys):
    assert main(["list", str(folder)]) == 0
    assert re.search(r"truncate +remedy +7.53 GiB +reported, current +Cut", capsys.readouterr().out)


def test_the_hash_follows_imports_and_nothing_else(folder):
    parts = folder.parent / "parts"
    parts.mkdir()
    (folder / "encoder.py").write_text("import os\nfrom parts import layers\n")
    (parts / "layers.py").write_text("from .widths import WIDTH\n")
    (parts / "widths.py").write_text("WIDTH = 1\n")
    trial = trials(folder)["reported@current"]
    before = hash_workload(trial)
    (parts / "unused.py").write_text("print()\n")
    (parts / "widths.py").write_text("WIDTH = 1\n", newline="\r\n")
    assert hash_workload(trial) == before
    (parts / "widths.py").write_text("WIDTH = 2\n")
    assert hash_workload(trial) != before

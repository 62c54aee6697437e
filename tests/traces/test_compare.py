import json
import random

import msgspec
import pytest

from repro.cli import main
from repro.measuring.measurement import Measurement
from repro.results.records import Baseline
from repro.results.store import RunWriter
from repro.sizes import MIB
from repro.suite.verdict import judge_measurement
from repro.traces.grouping import compare_holders, group_holders, summarize_holders
from repro.traces.records import AUTOTUNER, Holder
from tests.reporters.samples import result

WEIGHTS = Holder(bytes=40 * MIB, kind="weights", op="variable", layer="dense/kernel", shape=(9,))
ARRAY = Holder(bytes=60 * MIB, kind="input", op="copy from host", shape=(5, 7), source="fit.py:3")
TUNER = Holder(bytes=30 * MIB, kind="workspace", op=AUTOTUNER)


def random_holders(chance):
    return group_holders(
        Holder(
            bytes=256 * chance.randint(1, 2 ** chance.randrange(20)),
            kind=chance.choice(["weights", "gradients"]),
            op=chance.choice(["Mul", "Add", "Conv2D"]),
            layer=f"{chance.choice('abc')}_{chance.randrange(3)}",
            shape=(chance.randrange(4),),
            source=chance.choice(["a.py:1", "a.py:2"]),
        )
        for _ in range(chance.randint(1, 80))
    )


@pytest.mark.parametrize("seed", range(40))
def test_changes_add_up_to_the_difference_however_short_a_list_was_cut(seed):
    chance = random.Random(seed)
    before, after = random_holders(chance), random_holders(chance)
    found = compare_holders(summarize_holders(before, chance.randint(1, 99)), after)
    difference = sum(each.bytes for each in after) - sum(each.bytes for each in before)
    assert sum(each.after_bytes - each.before_bytes for each in found) == difference
    assert compare_holders(after, after) == []
    assert compare_holders(summarize_holders(after, 3), after) == []


def saved(path, *holders, encoding="utf-8", **fields):
    found = Measurement(outcome="fits", device="sim", holders=holders, **fields)
    path.write_text(msgspec.json.encode(found).decode(), encoding)
    return str(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_two_saved_measurements(tmp_path, capsys, encoding):
    before = saved(tmp_path / "a.json", WEIGHTS, encoding=encoding)
    after = saved(tmp_path / "b.json", ARRAY, WEIGHTS, workspaces=(TUNER,))
    assert main(["compare", before, after, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["changes"]
    assert [(each["op"], each["before_bytes"], each["after_bytes"]) for each in found] == [
        (ARRAY.op, 0, ARRAY.bytes),
        (AUTOTUNER, 0, TUNER.bytes),
    ]


def test_a_test_in_two_stored_runs(tmp_path, capsys):
    for name, holders in (("old", (WEIGHTS,)), ("new", (ARRAY, WEIGHTS))):
        writer = RunWriter(tmp_path, run_id=name)
        writer.add(result(holders=holders))
        writer.add(result(variant="other", holders=(WEIGHTS,)))
        writer.finish()
    command = ["compare", "old", "new", f"--results={tmp_path}"]
    assert main(command) == 2
    assert "batch:smaller@current" in capsys.readouterr().err
    assert main([*command, "--test=batch:smaller"]) == 0
    assert "+60.00 MiB  input" in capsys.readouterr().out


@pytest.mark.parametrize("text", ["", "Measuring train.py", "[1]", "{}"])
def test_a_file_that_is_no_measurement_is_named(tmp_path, capsys, text):
    (bad := tmp_path / "bad.json").write_text(text)
    assert main(["compare", str(bad), saved(tmp_path / "b.json", WEIGHTS)]) == 2
    assert "bad.json" in capsys.readouterr().err


def test_a_measurement_without_holders_is_not_called_unchanged(tmp_path, capsys):
    assert main(["compare", saved(tmp_path / "a"), saved(tmp_path / "b")]) == 3
    assert "has no holders" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("peak", "need", "optional", "comparison"),
    [
        (100, 50, 50, "same"),
        (140, 50, 90, "same"),
        (100, 60, 40, "grew"),
        (120, 50, 0, "same"),
    ],
    ids=["level", "a larger workspace", "growth beneath a workspace", "another layout"],
)
def test_neither_an_autotuner_nor_the_pools_layout_hides_or_fakes_growth(
    peak, need, optional, comparison
):
    workspace = msgspec.structs.replace(TUNER, bytes=optional * MIB)
    found = result(peak, needed_bytes=need * MIB, workspaces=(workspace,))
    baseline = Baseline(peak_bytes=100 * MIB, needed_bytes=50 * MIB)
    assert judge_measurement(found, found.expectation, baseline).comparison == comparison


def test_a_holder_that_a_release_only_renamed_is_no_change():
    renamed = [
        msgspec.structs.replace(WEIGHTS, layer="functional/dense/kernel"),
        msgspec.structs.replace(ARRAY, op="_Recv", bytes=61 * MIB),
    ]
    assert [(each.op, each.bytes) for each in compare_holders([WEIGHTS, ARRAY], renamed)] == [
        ("_Recv", MIB)
    ]

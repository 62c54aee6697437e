import pytest
from msgspec.structs import replace

from repro.logs import Diagnosis
from repro.measuring.measurement import Measurement
from repro.results.records import Baseline
from repro.suite.manifest import parse_expectation
from repro.suite.verdict import judge_measurement
from repro.traces.records import Holder

DIAGNOSIS = Diagnosis(
    cause="fragmentation",
    fatal=True,
    requested_bytes=400,
    shape=(2, 999),
    in_use_bytes=1500,
    op="ConcatV2",
    location="concat_op.cc:153",
    chunks={256: 3},
    refusals=1,
    refused_bytes=(400,),
)
OOM = Measurement(outcome="oom", device="sim", cap_bytes=2000, peak_bytes=1600, diagnosis=DIAGNOSIS)
FITS = Measurement(outcome="fits", device="sim", cap_bytes=2000, peak_bytes=1000, work={"steps": 2})


def expect(**table):
    return parse_expectation({"expect": table}, {})


SIGNATURE = expect(
    outcome="oom",
    cause="fragmentation",
    requested_bytes=400,
    shape=[2, {"min": 900, "max": 1024}],
    in_use_bytes={"near": 1490, "within": "2%"},
    op=["Pack", "Concat"],
    location="concat_op.cc",
    chunks=[256],
    refusals=1,
    refused=[400],
)
REMEDY = expect(outcome="fits", peak="10 * 100", steps=2)


def test_the_signature_passes():
    assert judge_measurement(OOM, SIGNATURE) == ("passed", (), None)


@pytest.mark.parametrize(
    ("change", "verdict", "reason"),
    [
        ({"cause": "capacity"}, "failed", "expected cause fragmentation, got capacity"),
        ({"requested_bytes": 401}, "failed", "expected requested_bytes 400, got 401"),
        ({"shape": (2, 899)}, "failed", "expected shape [2, 900 to 1024], got [2, 899]"),
        ({"shape": (2, 999, 1)}, "failed", "got [2, 999, 1]"),
        ({"in_use_bytes": 1520}, "failed", "1,461 to 1,519, got 1,520"),
        ({"op": "MatMul"}, "failed", "expected op Pack or Concat, got MatMul"),
        ({"location": "pack_op.cc:1"}, "failed", "expected location"),
        ({"chunks": {512: 1}}, "failed", "a chunk of 256 bytes"),
        ({"refusals": 2}, "failed", "expected refusals 1, got 2"),
        ({"refused_bytes": (1,)}, "failed", "a refused request of 400"),
        ({"shape": None}, "error", "got unknown"),
        ({"requested_bytes": None}, "error", "got unknown"),
        ({"cause": "unknown"}, "error", "got unknown"),
        ({"cause": "starved"}, "error", "says nothing about the cap"),
        ({"cause": "host"}, "error", "the host ran out"),
    ],
)
def test_another_oom_does_not_pass(change, verdict, reason):
    judgement = judge_measurement(replace(OOM, diagnosis=replace(DIAGNOSIS, **change)), SIGNATURE)
    assert judgement.verdict == verdict
    assert [reason in each for each in judgement.reasons] == [True]


@pytest.mark.parametrize(
    ("change", "verdict", "reason"),
    [
        ({"peak_bytes": 1101}, "failed", "which is 10 * 100 and 10%"),
        ({"work": {"steps": 1}}, "failed", "expected steps 2, got 1"),
        ({"work": {}}, "failed", "printed no `work: steps=N`"),
        ({"outcome": "oom", "diagnosis": DIAGNOSIS}, "failed", "ran out of memory (fragmentation)"),
        ({"peak_bytes": None}, "error", "the peak is unknown"),
        ({"cap_bytes": None}, "error", "the pool was not the cap"),
        ({"pool_bytes": 2001}, "error", "the pool was not the cap"),
        ({"outcome": "unknown", "reason": "never used the GPU"}, "error", "never used the GPU"),
        ({"outcome": "cap_exceeded"}, "error", "cap_exceeded"),
        ({"outcome": "timeout"}, "error", "timeout"),
        ({"outcome": "crashed"}, "error", "crashed"),
        ({"device": "cpu"}, "skipped", "says nothing about GPU memory"),
    ],
)
def test_no_false_pass_of_a_remedy(change, verdict, reason):
    judgement = judge_measurement(replace(FITS, **change), REMEDY)
    assert judgement.verdict == verdict
    assert [reason in each for each in judgement.reasons] == [True]


@pytest.mark.parametrize(
    ("peak", "verdict", "comparison"),
    [
        (949, "passed", "improved"),
        (950, "passed", "same"),
        (1050, "passed", "same"),
        (1051, "failed", "grew"),
    ],
)
def test_baselines(peak, verdict, comparison):
    measured, baseline = replace(FITS, peak_bytes=peak * 2**20), Baseline(peak_bytes=1000 * 2**20)
    judgement = judge_measurement(measured, expect(outcome="fits"), baseline)
    assert (judgement.verdict, judgement.comparison) == (verdict, comparison)


@pytest.mark.parametrize(("kib", "comparison"), [(256, "same"), (257, "grew")])
def test_a_tiny_peak_may_move_by_what_thread_order_does(kib, comparison):
    measured = replace(FITS, peak_bytes=1000 + kib * 1024)
    judgement = judge_measurement(measured, expect(outcome="fits"), Baseline(peak_bytes=1000))
    assert judgement.comparison == comparison


def test_without_a_baseline_the_budget_holds():
    assert judge_measurement(replace(FITS, peak_bytes=1100), REMEDY) == (
        "passed",
        (),
        "no_baseline",
    )


@pytest.mark.parametrize("failure", [SIGNATURE, expect(outcome="fits", cause="workspace")])
def test_a_failure_that_is_gone_is_shown_as_such(failure):
    judgement = judge_measurement(FITS, failure)
    assert (judgement.verdict, judgement.comparison) == ("failed", "no_longer_reproduces")


def test_an_exceeded_cap_passes_only_where_expected():
    exceeded = replace(FITS, outcome="cap_exceeded", peak_bytes=3000)
    assert judge_measurement(exceeded, expect(outcome="cap_exceeded")).verdict == "passed"


@pytest.mark.parametrize(
    ("reserved", "verdict"), [(400, "passed"), (401, "failed"), (None, "error")]
)
def test_reserved_bytes_leave_out_the_context(reserved, verdict):
    wanted = expect(outcome="fits", reserved_beyond_context_bytes={"max": "5% * 2000"})
    measured = replace(FITS, reserved_bytes=reserved, context_bytes=300)
    assert judge_measurement(measured, wanted).verdict == verdict


@pytest.mark.parametrize(
    ("traced", "leak", "verdict"),
    [(True, None, "passed"), (True, 4096, "failed"), (False, None, "error")],
)
def test_only_a_trace_shows_that_nothing_leaks(traced, leak, verdict):
    holders = (Holder(bytes=1000, kind="weights"),) * traced  # A stored result has no timeline.
    found = replace(FITS, leak_bytes_per_step=leak, holders=holders)
    assert (
        judge_measurement(found, expect(outcome="fits", leak_bytes_per_step=0)).verdict == verdict
    )

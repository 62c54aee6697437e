"""Nothing doubtful is `fits`."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import repro
from repro.child.records import Estimate, Reason
from repro.logs import Diagnosis
from repro.measuring.classifier import apply_margin, classify_run
from repro.measuring.evidence import ProbeReport, ProcessEvidence, RunEvidence
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.measuring.messages import REASONS, format_estimate
from repro.measuring.meter import Reading
from repro.measuring.process import ProcessResult
from repro.sizes import MIB

JOB = Job(script=Path("train.py"), environment=Path(), device="sim", cap_bytes=100 * MIB)
ENDED = ProcessResult(status=0, seconds=1, timed_out=False, flooded=False)
REPORT = ProbeReport(
    complete=True, used_gpu=True, limits_mib=(100,), pool_bytes=100 * MIB, peak_bytes=60 * MIB
)
OOM = Diagnosis(cause="capacity", fatal=True)
NO_REPORT = {"main": ProcessEvidence(ProbeReport())}
TIMED_OUT = {"process_result": ENDED._replace(status=-9, timed_out=True)}


def classify(changes):
    healthy = {"process_result": ENDED, "main": ProcessEvidence(REPORT)}
    return classify_run(JOB, RunEvidence(**healthy | changes))


def change_report(**changes):
    return {"main": ProcessEvidence(replace(REPORT, **changes))}


def change_result(**changes):
    return {"process_result": ENDED._replace(**changes)}


@pytest.mark.parametrize(
    ("changes", "outcome", "reason_code"),
    [
        ({}, "fits", None),
        ({"log_diagnosis": Diagnosis(cause="workspace")}, "fits", None),
        ({"has_network_error": True}, "fits", None),
        ({"log_diagnosis": OOM, **change_report(error="ResourceExhaustedError")}, "oom", None),
        ({"log_diagnosis": OOM, **NO_REPORT, **change_result(status=-6)}, "oom", None),
        ({"log_diagnosis": OOM, **change_report(used_gpu=False, peak_bytes=0)}, "oom", None),
        (
            {"log_diagnosis": replace(OOM, location="op.cc:7"), **NO_REPORT, **TIMED_OUT},
            "oom",
            None,
        ),
        ({"log_diagnosis": OOM, **NO_REPORT, **TIMED_OUT}, "timeout", "timeout"),
        (change_report(used_gpu=False), "unknown", "gpu_unused"),
        (change_report(pool_bytes=900 * MIB), "unknown", "cap_not_applied"),
        (change_report(pool_bytes=90 * MIB), "unknown", "cap_not_applied"),
        ({"log_diagnosis": OOM, **change_report(pool_bytes=MIB)}, "unknown", "cap_not_applied"),
        (change_report(limits_mib=(50, 50)), "unknown", "logical_devices"),
        (change_report(peak_bytes=None), "unknown", "no_statistics"),
        (change_report(peak_bytes=101 * MIB), "cap_exceeded", "cap_exceeded"),
        (change_report(redirected=True), "unknown", "log_incomplete"),
        (change_report(unknown=Reason("value_dependent", "a loop")), "unknown", "value_dependent"),
        (change_report(error="KeyError"), "crashed", "script_error"),
        (change_report(error="E", suspect=Reason("refused_write")), "unknown", "refused_write"),
        ({"has_network_error": True, **change_report(error="E")}, "unknown", "closed_network"),
        ({"has_network_error": True, **TIMED_OUT}, "timeout", "closed_network_timeout"),
        ({"unmodelled_calls": ("cufftPlan1d",)}, "unknown", "unmodelled_call"),
        ({"reading": Reading(other_processes=[7])}, "unknown", "unprobed_process"),
        ({"log_diagnosis": Diagnosis(cause="starved", fatal=True)}, "unknown", "card_starved"),
        ({"cancellation": Reason("cancelled"), **TIMED_OUT}, "unknown", "cancelled"),
        (TIMED_OUT, "timeout", "timeout"),
        (change_result(flooded=True), "unknown", "output_limit"),
        (NO_REPORT | change_result(status=-11), "crashed", "signal"),
        (NO_REPORT | change_result(status=-9), "crashed", "killed"),
        (NO_REPORT, "crashed", "no_report"),
    ],
)
def test_the_outcome_and_its_reason(changes, outcome, reason_code):
    measurement = classify(changes)
    assert (measurement.outcome, measurement.reason_code) == (outcome, reason_code)


def test_every_code_in_the_source_has_a_sentence_and_is_documented():
    package = Path(repro.__file__).parent
    source = "".join(file.read_text() for file in package.rglob("*.py"))
    assert set(re.findall(r'\bReason\(\s*"(\w+)"', source)) == REASONS.keys() - {
        "not_run",
        "signal",
    }
    assert all(
        format_estimate(Estimate(kind, "x")) for kind in re.findall(r'\bEstimate\("(\w+)"', source)
    )
    manual = (package.parent / "docs" / "results.md").read_text()
    assert [code for code in REASONS if f"`{code}`" not in manual] == []


@pytest.mark.parametrize(
    ("device", "need_mib", "is_close"), [("sim", 95, True), ("sim", 85, False), ("gpu", 95, False)]
)
def test_only_a_simulated_fit_near_the_limit_is_close(device, need_mib, is_close):
    sizes = {"pool_bytes": 100 * MIB, "peak_bytes": 99 * MIB, "needed_bytes": need_mib * MIB}
    found = Measurement(outcome="fits", device=device, **sizes)
    assert apply_margin(found).outcome == ("close" if is_close else "fits")
    on_purpose = apply_margin(found, fills_pool=True)
    assert (on_purpose.outcome, on_purpose.close_call) == ("fits", is_close)


def test_another_program_is_not_the_only_suspect_where_wsl2_may_have_refused():
    measurement = classify({"log_diagnosis": Diagnosis(cause="starved", hints=("wsl",))})
    assert (measurement.reason_code, "WSL2" in measurement.reason) == ("card_starved", True)

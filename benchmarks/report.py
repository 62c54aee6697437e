"""`repro report` over a generated year, beside merely parsing its files with `json`."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from benchmarks.timing import REPRO, Row, seconds
from repro.logs import Diagnosis, Span
from repro.measuring.measurement import Setup
from repro.results import Result
from repro.results.expectation import Budget, Expectation
from repro.results.records import Baseline
from repro.results.store import FORMAT, End, Line, Start
from repro.sizes import GIB, MIB
from repro.suite.verdict import judge_measurement
from repro.traces.records import Holder

FIRST_NIGHT = datetime(2026, 1, 1, 2, tzinfo=UTC)
TRACKS = {
    "pinned": [("reported", "sim"), ("current", "gpu"), ("current", "sim")],
    "latest": [("latest", "gpu")],
    "nightly": [("nightly", "gpu")],
}
PACKAGES = {f"package-{number}": f"1.{number}.0" for number in range(40)}
POOL = (Span(3 * GIB, 3 * GIB), Span(GIB, 0), Span(3 * GIB, 3 * GIB), Span(GIB, 0))
REFUSAL = Diagnosis(
    cause="fragmentation",
    fatal=True,
    requested_bytes=1536 * MIB,
    limit_bytes=8 * GIB,
    in_use_bytes=6 * GIB,
    largest_free_bytes=GIB,
    chunks={256 * 2**power: 1 for power in range(20)},
    pool=POOL,
)
HOLDERS = tuple(  # As many as a bundled test has on average.
    Holder(bytes=n * MIB, kind="gradients", op="MatMul", layer=f"dense/{n}", shape=(n, 512, 512))
    for n in range(18, 0, -1)
)


def write_run(results: Path, name: str, started: datetime, *tests: Result) -> None:
    start = Start(format=FORMAT, time=started, host="runner")
    lines = [Line(start), *(Line(result=each) for each in tests), Line(end=End(time=started))]
    (folder := results / "runs" / name).mkdir(parents=True)
    part = folder / f"{started:%Y%m%dT%H%M%SZ}-000000.jsonl"
    part.write_bytes(msgspec.json.Encoder().encode_lines(lines))


def write_nights(results: Path, nights: int = 365, cases: int = 8, variants: int = 6) -> None:
    """Made-up figures: noise, a week's outage, and a nightly build that grows now and then."""
    chance = random.Random(0)
    for night in (each for each in range(nights + 7) if not 100 <= each < 107):
        for hour, (track, places) in enumerate(TRACKS.items()):
            started = FIRST_NIGHT + timedelta(night, hours=hour)
            tests = [
                _result(case, variant, *place, night, chance)
                for case in range(cases)
                for variant in range(variants)
                for place in places
            ]
            write_run(results, f"{track}-{night}", started, *tests)


def _result(
    case: int, variant: int, environment: str, device: str, night: int, chance: random.Random
) -> Result:
    day, minor = FIRST_NIGHT + timedelta(night), 20 + night // 120
    versions = {"reported": "1.15.5", "current": "2.20.0", "latest": f"2.{minor}.0"}
    fits, usual = variant > 1, (700 + 450 * case + 300 * variant) * MIB
    grown = environment == "nightly" and (case, variant) == (1, 2) and night % 60 > 9
    peak = int(usual * (1.1 if grown else 1) * (chance.uniform(0.99, 1.01) if variant == 3 else 1))
    budget = Budget.of("made up", usual * 11 // 10) if fits else None
    expectation = Expectation(outcome=("fits" if fits else "oom",), budget=budget)
    driver = f"{570 + night // 90}.1" if device == "gpu" else None
    result = Result(
        case=f"generated_{case}",
        variant=f"remedy_{variant}" if fits else ("reported", "myth")[variant],
        role="remedy" if fits else ("reported", "myth")[variant],
        title="A generated case, whose figures are made up",
        environment=environment,
        device=device,
        tensorflow=versions.get(environment, f"2.{minor + 1}.0.dev{day:%Y%m%d}"),
        outcome="fits" if fits else "oom",
        cap_bytes=8 * GIB,
        peak_bytes=peak if fits else 6 * GIB,
        holders=HOLDERS,
        diagnosis=None if fits else REFUSAL,
        setup=Setup(card="Made-up card", driver=driver, python="3.11.7", packages=PACKAGES),
        expectation=expectation,
        baseline=Baseline(peak_bytes=usual) if fits else None,
        workload_hash="0123456789abcdef",
        verdict="passed",
    )
    return msgspec.structs.replace(
        result, **judge_measurement(result, expectation, result.baseline)._asdict()
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_nights(results := Path(name))
        start = time.perf_counter()
        for part in results.glob("runs/*/*.jsonl"):
            for line in part.read_bytes().splitlines():
                json.loads(line)
        parsing = time.perf_counter() - start
        ours = seconds([*REPRO, "report", "--results", name])
        yield "`report`, 365 nights of 240 results", "only parsing with `json`", parsing, ours

"""What a report says, read from its Markdown form."""

import errno
import shlex
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from samples import OOM, SETUP, result

from repro import cli
from repro.reporters.changes import format_bisect_command, list_differences
from repro.reporters.pages import escape_markdown
from repro.results.records import Change
from repro.results.store import RunWriter

HOUR = timedelta(hours=1)
NEWER = {"environment": "latest", "tensorflow": "2.21.0"}


def test_a_red_run_is_compared_with_the_last_green_one_not_with_last_night(store):
    moved = replace(SETUP, driver="580.2", packages={"keras": "3.2.0", "optree": "1.0"})
    store.night(result())
    store.night(result(110, setup=moved, workload_hash="bbbb"))
    store.night(result(110, setup=moved, workload_hash="bbbb"))
    text = store.report()
    assert text.splitlines()[0].endswith("grew 10.0%, from 100.00 MiB to 110.00 MiB")
    assert "Last green: 2026-01-02" in text
    for row in ("Driver | 570.1 | 580.2", "keras | 3.1.0 | 3.2.0", "optree | none | 1.0"):
        assert row in text
    assert "Workload | aaaa | bbbb" in text
    assert "repro bisect" not in text


@pytest.mark.parametrize(
    ("tonight", "word", "said"),
    [
        (result(80), "Green", "improved 20.0%, from 100.00 MiB to 80.00 MiB"),
        (result(104), "Green", "rose 4.0%"),
        (result(120, baseline=None), "Green", "No baseline on gpu T4 for 1"),
        (result(comparison="unconfirmed", first_peak_bytes=2**27), "Green", "peaked at 128.00 MiB"),
        (result(expectation=OOM), "Red", "no longer reproduces"),
        (result(outcome="oom"), "Red", "runs out of memory"),
        (result(outcome="crashed", reason="SIGSEGV"), "No answer", "crashed: SIGSEGV"),
        (result(verdict="skipped", reasons=("too large",)), "No answer", "skips on gpu: too large"),
    ],
)
def test_each_kind_of_change_is_named(store, tonight, word, said):
    store.night(result())
    store.night(tonight)
    text = store.report()
    assert text.startswith(f"## {word} (pinned)")
    assert said in text


def test_a_stored_failure_of_the_peak_over_a_steady_need_keeps_its_figures(store):
    baseline = replace(result().baseline, needed_bytes=50 * 2**20)
    stored = {"verdict": "failed", "comparison": "grew", "baseline": baseline}
    store.night(result(120, needed_bytes=baseline.needed_bytes, **stored))
    assert store.report().splitlines()[0].endswith("grew 20.0%, from 100.00 MiB to 120.00 MiB")


def test_a_red_track_heads_the_report_though_a_green_one_ran_later(store):
    first = store.night(result(110))
    later = store.night(result(**NEWER), later=HOUR)
    assert store.report().startswith("## Red (pinned)")
    assert store.report("--run-id", later.name).startswith("## Green (latest)")
    assert "latest" not in store.report("--run-id", first.name)


def test_a_partial_green_run_does_not_hide_a_red_test(store):
    store.night(result(), result(110, variant="other"))
    store.night(result())
    text = store.report()
    assert text.startswith("## Red (pinned): batch:other")
    assert "red when last run: batch:other" in text
    store.night(result(), later=timedelta(30))
    assert "other" not in store.report()


def test_a_test_that_is_red_on_one_device_is_named_with_it(store):
    store.night(result(110))
    store.night(result(device="sim"), later=HOUR)
    text = store.report()
    assert "red when last run: batch:smaller\\@current on gpu" in text
    assert ("Green" in text, "🟥 pinned" in text) == (False, True)
    assert "Green" not in (store.folder / "report.html").read_text()
    store.night(result(), later=HOUR)
    text = store.report()
    assert (text[:8], "🟩 pinned" in text) == ("## Green", True)


def test_one_fault_is_told_once(store):
    store.night(*(result(variant=f"v{n}", outcome="crashed", reason="no ptxas") for n in range(40)))
    headline, _, text = store.report().partition("\n")
    assert "no ptxas" in headline
    assert (text.count("no ptxas"), "(and 39 more)" in text) == (1, True)


def test_a_truncated_file_is_never_green_and_keeps_its_whole_lines(store):
    (part,) = store.night(result(), result(variant="cut")).glob("*.jsonl")
    part.write_bytes(part.read_bytes()[:-300])
    text = store.report()
    assert text.startswith("## No answer (pinned): part of the run cannot be read")
    assert "100.00 MiB of 512.00 MiB" in text
    store.night(result())
    assert store.report().startswith("## Green")


def test_sim_stands_beside_gpu_only_for_the_same_workload(store):
    store.night(result(), result(102, device="sim"))
    assert "| 100.00 MiB | 102.00 MiB | \\+2.0% |" in store.report()
    store.night(result(workload_hash="bbbb"))
    assert "sim beside gpu" not in store.report()


def test_red_on_a_new_release_gives_a_command_that_bisect_takes(store):
    store.night(result())
    store.night(result(106, **NEWER), later=HOUR)
    (line,) = (each for each in store.report().splitlines() if each.startswith("repro bisect"))
    options = cli.parse_arguments(shlex.split(line)[1:])
    assert (options.program, options.device) == ("my cases/batch:smaller", "gpu")
    assert (options.first, options.last) == ("2.20.0", "2.21.0")
    assert (options.by, options.threshold) == ("peak", "3%")


def test_when_bisecting_can_help():
    assert format_bisect_command(result(outcome="oom", **NEWER), None).endswith("--by outcome")
    assert not format_bisect_command(result(110, environment="2.4", tensorflow="2.4.4"), result())
    assert not format_bisect_command(
        result(110, environment="reported", tensorflow="2.21.0"), result()
    )
    assert not format_bisect_command(result(outcome="unknown", **NEWER), result())


def test_a_bisection_leads_only_while_it_is_the_newest_run(store):
    writer = RunWriter(store.folder, kind="bisect")
    for version, mib in (("2.5.3", 40), ("2.6.0", 80)):
        writer.add(result(environment=version, host_peak_bytes=mib << 20, summary="by host-peak"))
    writer.finish([Change("2.5.3", "2.6.0")])
    text = store.report()
    assert "It changes between 2.5.3 and 2.6.0" in text
    assert f"| 2.5.3 | fits | 40.00 MiB | {'█' * 10} |" in text
    store.night(result(), later=timedelta(365 * 100))
    assert store.report().startswith("## Green")


@settings(max_examples=300)
@given(st.text("ab1 \n\\`*_[]()<>|#&~$@!-+=.:/", min_size=1).filter(str.strip))
def test_any_text_stays_text_in_markdown(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for frame in ("- {}", "## {}", "| {} |\n|---|"):
        tokens = parser.parse(frame.format(escape_markdown(text)))
        (inline,) = (token for token in tokens if token.type == "inline")
        assert [(each.type, each.content) for each in inline.children] == [
            ("text", " ".join(text.split()))
        ]


def test_bad_input_writes_nothing(store, tmp_path, capsys):
    report = ["report", f"--results={store.folder}"]
    assert cli.main(report) == 2
    (part,) = store.night(result()).glob("*.jsonl")
    for option in (f"--out={tmp_path}", f"--out={part}", "--run-id=absent"):
        assert cli.main([*report, option]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 4
    assert [path.name for path in store.folder.iterdir()] == ["runs"]


def test_a_full_disk_leaves_the_last_report(store, monkeypatch, capsys):
    def fill_up(path, content, write=Path.write_bytes):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    store.night(result())
    store.report()
    before = (store.folder / "report.html").read_text()
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert cli.main(["report", f"--results={store.folder}"]) == 3
    assert "No space left on device" in capsys.readouterr().err
    assert (store.folder / "report.html").read_text() == before


def test_a_secret_that_an_earlier_release_stored_is_not_shown():
    variables = {"TF_API_TOKEN": "hush", "TF_GPU_ALLOCATOR": "cuda_malloc_async"}
    after = result(setup=replace(SETUP, variables=variables))
    shown = {change.what: change.after for change in list_differences(result(), after)}
    assert shown == {"TF_API_TOKEN": "set", "TF_GPU_ALLOCATOR": "cuda_malloc_async"}

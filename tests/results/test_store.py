import pytest

from repro.cli import main
from repro.results import Result, load_runs
from repro.results.records import Change
from repro.results.store import RunWriter, load_run


def result(variant="a", verdict="passed", device="sim", **fields):
    return Result(
        outcome="fits",
        device=device,
        case="c",
        variant=variant,
        environment="e",
        verdict=verdict,
        **fields,
    )


def store(results, *stored, **options):
    writer = RunWriter(results, planned=[each.name for each in stored], **options)
    for each in stored:
        writer.add(each, b"a log")
    writer.finish()
    return writer.folder


def test_a_file_of_format_1_opens(tmp_path):
    (tmp_path / "part.jsonl").write_text(
        '{"start":{"format":1,"time":"2027-01-01T02:00:00Z","host":"runner","planned":["c:a@e"]}}\n'
        '{"result":{"outcome":"fits","device":"gpu","peak_bytes":5,"setup":{"card":"T4"},'
        '"case":"c","variant":"a","environment":"e","verdict":"passed","a_later_key":1}}\n'
        '{"end":{"time":"2027-01-01T03:00:00Z"}}\n',
        "utf-8-sig",
        newline="\r\n",
    )
    run = load_run(tmp_path)
    assert (run.green, run.host, run.started.hour) == (True, "runner", 2)
    assert [(each.peak_bytes, each.device_kind) for each in run.results] == [(5, "gpu T4")]


def test_a_file_cut_anywhere_keeps_its_whole_lines_and_is_never_green(tmp_path):
    (part,) = store(tmp_path, result("a"), result("b")).glob("*.jsonl")
    whole = part.read_bytes()
    for length in range(0, len(whole) - 1, 7):
        part.write_bytes(whole[:length])
        (run,) = load_runs(tmp_path)
        assert not run.green
        assert len(run.results) == max(0, whole[: length + 1].count(b"\n") - 1)


def test_a_later_format_is_named_and_not_misread(tmp_path):
    (part,) = store(tmp_path, result()).glob("*.jsonl")
    part.write_text(part.read_text().replace('"format":1', '"format":2'))
    (run,) = load_runs(tmp_path)
    assert (run.results, run.green) == ((), False)
    assert "format 2 needs a later release" in run.damage[0]


def test_a_second_device_adds_to_a_run_and_a_retry_replaces(tmp_path):
    store(tmp_path, result(verdict="skipped", device="gpu"), run_id="night")
    store(tmp_path, result(verdict="error"), run_id="night")
    store(tmp_path, result(), run_id="night")
    (run,) = load_runs(tmp_path)
    assert [(r.device, r.verdict) for r in run.results] == [("gpu", "skipped"), ("sim", "passed")]


@pytest.mark.parametrize("later", ["passed", "skipped", "error"])
def test_a_later_result_does_not_replace_a_failure(tmp_path, later):
    store(tmp_path, result(verdict="failed", peak_bytes=2), run_id="night")
    store(tmp_path, result(verdict=later, peak_bytes=1), run_id="night")
    ((merged,),) = (run.results for run in load_runs(tmp_path))
    assert (merged.verdict, [sample.peak_bytes for sample in merged.samples]) == ("failed", [2, 1])


def test_a_later_pass_does_not_replace_a_crash(tmp_path):
    store(tmp_path, result(verdict="error", seconds=3.0), run_id="night")
    store(tmp_path, result(), run_id="night")
    assert not load_runs(tmp_path)[0].green


def test_a_bisection_is_a_run(tmp_path):
    writer = RunWriter(tmp_path, kind="bisect")
    writer.finish([Change("2.21.0", "2.22.1")])
    run = load_run(writer.folder)
    assert (run.kind, run.changes) == ("bisect", (Change("2.21.0", "2.22.1"),))


def test_prune_spares_the_last_green_run_a_live_one_and_the_baselines(tmp_path):
    (tmp_path / "baselines").mkdir()
    live = RunWriter(tmp_path, run_id="live")
    for name, verdict in zip("zyxwv", ["passed", "passed", *["failed"] * 3], strict=True):
        store(tmp_path, result(verdict=verdict), run_id=name)
    prune = ["prune", "--keep=2", "--keep-logs=1", f"--results={tmp_path}"]
    assert main([*prune, "--dry-run"]) == 0
    assert len(load_runs(tmp_path)) == 6
    assert main(prune) == 0
    live.close()
    left = {run.id: (run.folder / "logs").exists() for run in load_runs(tmp_path)}
    assert left == {"live": True, "y": True, "w": False, "v": True}
    assert (tmp_path / "baselines").exists()


@pytest.mark.parametrize(
    "arguments", [["prune", "--keep=-1"], ["accept"], ["accept", "--run-id=x"]]
)
def test_bad_input(tmp_path, arguments, capsys):
    assert main([*arguments, f"--results={tmp_path}"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_files_of_the_users_are_no_runs_and_are_never_pruned(tmp_path):
    ours = store(tmp_path, result(), run_id="shared")
    store(tmp_path, result(), run_id="alone")
    (logs,) = ours.glob("logs/*")
    theirs = [tmp_path / "runs/exp1" / name for name in ("metrics.jsonl", "model.h5", "logs/a.log")]
    theirs += [ours / "metrics.jsonl", ours / "poetry.lock", ours / "logs/a.log", logs / "my.log"]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text('{"start": 0, "loss": 1}\n')
    assert {run.id: run.green for run in load_runs(tmp_path)} == {"shared": True, "alone": True}
    assert main(["prune", "--keep=0", f"--results={tmp_path}"]) == 0
    left = {file: file.read_text() for file in tmp_path.rglob("*") if file.is_file()}
    assert left == dict.fromkeys(theirs, '{"start": 0, "loss": 1}\n')
    assert not (tmp_path / "runs/alone").exists()


def test_a_page_of_the_users_is_replaced_only_if_they_name_it(tmp_path):
    store(tmp_path, result())
    (page := tmp_path / "report.html").write_text("<title>Accuracy</title>")
    report = ["report", f"--results={tmp_path}"]
    assert (main(report), page.read_text()) == (2, "<title>Accuracy</title>")
    assert (main([*report, f"--out={page}"]), main(report)) == (0, 0)

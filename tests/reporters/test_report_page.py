"""The HTML page, in Chromium."""

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from samples import OOM, SETUP, result

from benchmarks.report import REFUSAL, write_nights
from repro.results.records import Change
from repro.results.store import RunWriter
from repro.sizes import GIB

MARKUP = '</pre><em class="planted">"x"</em> *y* | `z` ``` {{ 1 }}'


def widths(page, selector):
    return [each.bounding_box()["width"] for each in page.locator(selector).all()]


def refused(diagnosis=REFUSAL, **changes):
    return result(outcome="oom", expectation=OOM, diagnosis=diagnosis, **changes)


@pytest.mark.tensorflow
def test_a_planted_growth_of_a_tenth_heads_the_report_with_both_figures(project, visit):
    project.really_hold(100)
    assert project.run(only=":smaller").status == 0
    assert project.repro("accept", "memory").status == 0
    project.really_hold(110)
    assert project.run(only=":smaller").status == 1
    assert project.repro("report").status == 0
    page = visit(project.root / "results")
    assert page.inner_text("h1") == (
        "Red: batch:smaller@current grew 10.0%, from 100.00 MiB to 110.00 MiB"
    )
    assert "it grew in 3 of 3 runs" in page.inner_text("#changes")
    assert "Changed with it: Workload" in page.inner_text("#changes")


def test_the_pool_and_the_request_are_to_one_scale(store, visit):
    store.night(refused())
    store.report()
    page = visit(store.folder)
    gib = widths(page, ".pool .free")[0]
    assert widths(page, ".pool .used") == pytest.approx([3 * gib] * 2, abs=1)
    assert widths(page, ".pool .request") == pytest.approx([1.5 * gib], abs=1)
    hole, request = (page.locator(f".pool .{n}").first.bounding_box() for n in ("free", "request"))
    assert request["x"] == pytest.approx(hole["x"], abs=1)
    page.click(".cell summary")
    page.click("text=Diagnosis and pool")
    assert "no hole is large enough" in page.inner_text(".oom:has(:target)")


def test_a_pool_that_the_log_shows_in_part_or_not_at_all(store, visit):
    totals = replace(REFUSAL, cause="oversized", requested_bytes=16 * GIB, pool=())
    store.night(refused(totals), refused(type(REFUSAL)(cause="unknown"), variant="bare"))
    store.report()
    page = visit(store.folder)
    (used,), (request,) = widths(page, ".pool .used"), widths(page, ".pool .request")
    assert used / request == pytest.approx(6 / 16, abs=0.01)
    assert "the layout is unknown" in page.inner_text("#ooms")
    assert "The log does not show the pool" in page.inner_text("#ooms")


def test_bars_show_peak_against_cap_and_peak_by_version(store, visit):
    store.night(result(128))
    writer = RunWriter(store.folder, kind="bisect")
    for version, mib in (("2.5.3", 40), ("2.6.0", 80)):
        writer.add(result(mib, environment=version))
    writer.finish([Change("2.5.3", "2.6.0")])
    store.report()
    page = visit(store.folder)
    (peak, _budget), (cap,) = widths(page, ".cell .track i"), widths(page, ".cell .track")
    assert peak / cap == pytest.approx(0.25, abs=0.01)
    before, after = widths(page, "#bisections .track i")
    assert after / before == pytest.approx(2, abs=0.01)
    assert page.inner_text(".boundary > :first-child") == "2.6.0"


def test_logs_and_names_stay_text_in_both_forms(store, visit):
    texts = ["case", "variant", "role", "environment", "tensorflow", "title", "source"]
    texts += ["summary", "cost", "rerun", "not_reproduced", "workload_hash"]
    texts = dict.fromkeys(texts, MARKUP)
    setup = replace(SETUP, card=MARKUP, driver=MARKUP, packages={MARKUP: MARKUP})
    found = replace(REFUSAL, op=MARKUP, notes=(MARKUP,))
    store.night(refused(found, **texts))
    failed = {"verdict": "failed", "reasons": (MARKUP,), "estimates": (MARKUP,), "log": "log"}
    folder = store.night(refused(found, setup=setup, **failed, **texts))
    (folder / "log").write_bytes(b"\x1b[31m\xff" + MARKUP.encode())
    markdown = MarkdownIt("commonmark").enable("table").render(store.report())
    page = visit(store.folder)
    assert page.text_content("#changes pre") == f"\ufffd{MARKUP}\n"
    for form in ("html", "markdown"):
        assert not page.locator(".planted, script, a[href]:not([href^='#'])").count(), form
        assert MARKUP in page.locator("h1, h2").first.text_content(), form
        page.set_content(markdown)
    assert not page.locator("em").count()


def test_a_log_outside_the_run_is_not_shown(store, visit):
    store.night(result(110, log="../../notes.txt"))
    (store.folder / "notes.txt").write_text("not a log")
    store.report()
    assert "not a log" not in visit(store.folder).content()


def test_a_year_stays_readable_narrow_and_wide_light_and_dark(store, visit):
    write_nights(store.folder, cases=2, variants=4)
    assert len(store.report()) < 10_000
    assert (store.folder / "report.html").stat().st_size < 300_000
    backgrounds = set()
    for width, scheme in ((360, "dark"), (1280, "light")):
        page = visit(store.folder, width, color_scheme=scheme)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("#changes .failed h4").bounding_box()["y"] < 800
        assert page.locator(".nights rect").count() == 3 * 365
        assert page.locator(".night").count() == 2 * 4 * 4
        assert page.locator(".versions").first.locator(".bar").count() == 1
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_chart_by_release_marks_the_steps_to_scale(store, visit):
    needs = {"2.8.4": 100, "2.9.3": 108, "2.10.1": 200, "2.11.1": 50}
    for version, mib in reversed(needs.items()):
        store.night(result(mib, environment=version, tensorflow=version, baseline=None))
    store.report()
    page = visit(store.folder)
    assert page.locator(".releases th span").all_inner_texts() == list(needs)
    bars = page.locator(".releases i").all()
    assert [bar.get_attribute("class") for bar in bars] == ["level", "level", "rose", "fell"]
    heights = [bar.bounding_box()["height"] for bar in bars]
    assert [200 * each / heights[2] for each in heights] == pytest.approx([*needs.values()], abs=2)
    assert "+85% in 2.10.1, -75% in 2.11.1" in page.inner_text("#releases")


def test_a_changed_workload_is_no_step_of_tensorflows(store, visit):
    for minor in range(4):
        version, grown = f"2.{minor}.0", minor == 3
        changes = {"environment": version, "tensorflow": version, "workload_hash": str(grown)}
        store.night(result(100 + 40 * grown, baseline=None, **changes))
    store.report()
    page = visit(store.folder)
    assert [page.locator(f".releases {each}").count() for each in ("i", ".rose")] == [4, 0]

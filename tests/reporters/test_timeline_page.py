"""The picture of memory over a run, in Chromium."""

import pytest
from msgspec.structs import replace
from samples import OOM, result

from repro.reporters import pages
from repro.results.store import RunWriter
from repro.sizes import MIB
from repro.traces.records import Band, Holder, Timeline

MARKUP = '<em class="planted">x</em>'
WEIGHTS = Holder(bytes=128 * MIB, kind="weights", op="variable", layer=MARKUP)
SCORES = Holder(bytes=256 * MIB, kind="activations", op="Softmax", shape=(8, 99), source="a.py:3")
TIMELINE = Timeline(
    events=100,
    allocations=60,
    peak_bytes=384 * MIB,
    places=(0, 25, 50),
    bands=(
        Band("variable", "weights", (128 * MIB,) * 3),
        Band(MARKUP, "activations", (0, 256 * MIB, 0)),
    ),
    refusals=(40,),
    optional_refusals=(10,),
)
REFUSED = result(
    384,
    outcome="oom",
    expectation=OOM,
    verdict="failed",
    holders=(SCORES, replace(SCORES, refused=True), WEIGHTS),
    timeline=TIMELINE,
)


def check_picture(page):
    frame = page.locator(".timeline svg").bounding_box()

    def place(selector):
        """Its middle in percent of the width, and its top in MiB."""
        box = page.locator(f".timeline > div {selector}").bounding_box()
        across = (box["x"] + box["width"] / 2 - frame["x"]) / frame["width"]
        return 100 * across, 640 * (1 - (box["y"] - frame["y"]) / frame["height"])

    tops = [place(each)[1] for each in (".weights", ".activations", ".cap", ".request")]
    assert tops == pytest.approx([128, 384, 512, 640], abs=8)
    marks = (".peak", ".refusal:not(.optional)", ".optional", ".request")
    assert [place(each)[0] for each in marks] == pytest.approx([25, 40, 10, 40], abs=1)
    assert "[8,99] from Softmax" in page.inner_text(".holders")
    assert not page.locator(".planted").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [360, 1280])
def test_a_measurements_page_is_to_scale(tmp_path, visit, width):
    (tmp_path / "report.html").write_text(pages.render_measurement_html(REFUSED, f"{MARKUP}\nmore"))
    check_picture(visit(tmp_path, width))


def test_the_report_draws_a_red_test_and_keeps_its_holders_once_logs_are_pruned(store, visit):
    writer = RunWriter(store.folder)
    writer.add(REFUSED, b"a log")
    writer.finish()
    store.report()
    check_picture(visit(store.folder))
    for file in store.folder.glob("runs/*/logs/*/*"):
        file.unlink()
    store.report()
    assert "Softmax" in visit(store.folder).inner_text("#holders")


def test_growth_is_explained_unasked(store, visit):
    store.night(result(holders=(WEIGHTS,)))
    store.night(result(120, holders=(replace(SCORES, bytes=20 * MIB), WEIGHTS)))
    assert "20.00 MiB activations" in store.report()
    assert "+20.00 MiB" in visit(store.folder).inner_text("#changes .holders")

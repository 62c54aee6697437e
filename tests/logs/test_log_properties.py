"""Whatever the pool, the release and the way the log was saved, the reading is the truth."""

import re
import tracemalloc
from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logwriter import FORMS, ITEM_BYTES, MIB, RELEASES, Oom, human, line, read, reading

from repro.logs import Diagnosis, diagnose, messages, render, text
from repro.logs.evidence import Evidence
from repro.logs.figures import parse_figure


@st.composite
def ooms(draw):
    chunks = []
    for used, hole in draw(st.lists(st.tuples(*[st.integers(1, 2**20)] * 2), min_size=1)):
        chunks += [256 * used, -256 * hole][: 1 + (hole % 3 > 0)]
    chunks.append(-sum(map(abs, chunks)) % (2 * MIB) + 2 * MIB)
    dtype = draw(st.sampled_from(list(ITEM_BYTES)))
    beyond_any_hole = max(0, -min(chunks)) // (4096 * ITEM_BYTES[dtype]) + 1
    rows = beyond_any_hole * draw(st.sampled_from([1, 2, 3, 40]))
    return Oom(tuple(chunks), (rows, 4096), dtype, draw(st.sampled_from(RELEASES)))


@settings(max_examples=200)
@given(ooms())
def test_the_reading_is_the_truth(oom):
    found = read(str(oom))
    free = oom.limit - sum(oom.used)
    cause = "capacity" if oom.size > free or free < oom.limit / 50 else "fragmentation"
    assert found.cause == ("oversized" if oom.size > oom.limit else cause)
    assert (found.fatal, found.refusals, found.shape) == (True, 1, oom.shape)
    assert (found.requested_bytes, found.limit_bytes) == (oom.size, oom.limit)
    assert found.in_use_bytes == sum(oom.used) == sum(span.used_bytes for span in found.pool)
    assert found.largest_free_bytes == max(0, -min(oom.chunks))
    assert sum(span.size_bytes for span in found.pool) == oom.held
    assert found.chunks.items() <= Counter(oom.used).items()
    assert (found.op, found.location) == ("net/MatMul", "matmul_op.cc:88")
    assert msgspec.json.decode(msgspec.json.encode(found), type=Diagnosis) == found


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=25)
@given(ooms())
def test_a_saved_log_reads_as_a_clean_one(form, oom):
    assert reading(FORMS[form](str(oom))) == reading(str(oom))
    assert "allocating" in read(FORMS[form](str(oom))).quotes[-1]


@settings(max_examples=25)
@given(ooms(), st.integers(50, 3000))
def test_the_reading_does_not_depend_on_where_blocks_end(oom, block_bytes):
    log = (line("loss: 0.5", "fit.cc") * 40 + str(oom)).replace("\n", " ")
    whole = read(log)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        assert read(log) == whole


@settings(max_examples=300)
@given(ooms(), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_cut_log_loses_figures_but_never_changes_them(oom, one, other, keep_the_middle):
    lines = str(oom).splitlines(keepends=True)
    start, end = sorted(round(len(lines) * share) for share in (one, other))
    found = read("".join(lines[start:end] if keep_the_middle else lines[:start] + lines[end:]))
    whole = read(str(oom))
    assert found.cause in (whole.cause, "unknown", "none") or found.rounded
    assert bool(found.missing) == (found.cause == "unknown")
    for name in ("requested_bytes", "limit_bytes", "in_use_bytes", "largest_free_bytes"):
        assert getattr(found, name) in (None, getattr(whole, name)) or name in found.rounded
    assert render(found).startswith(f"Cause: {found.cause}")


@settings(max_examples=200)
@given(ooms(), st.data())
def test_a_garbled_log_is_still_explained(oom, data):
    log = str(oom).encode()
    for _ in range(5):
        start = data.draw(st.integers(0, len(log)))
        noise = data.draw(st.binary(max_size=4) | st.sampled_from([b"0", b"9" * 5000]))
        log = log[:start] + noise + log[start + data.draw(st.integers(0, 30)) :]
    found = read(log)
    assert render(found).isascii()
    assert msgspec.json.decode(msgspec.json.encode(found), type=Diagnosis) == found


@pytest.mark.parametrize("release", [(1, 2), (2, 15)])
def test_a_huge_dump_gives_exact_totals_and_a_small_picture(release):
    chunks = [sign * 256 * (n + 1) for n in range(6000) for sign in (1, -1)]
    oom = Oom(tuple(chunks), release=release)
    found = read(str(oom))
    assert (found.cause, found.largest_free_bytes) == ("fragmentation", 256 * 6000)
    assert sum(span.used_bytes for span in found.pool) == sum(oom.used)
    assert 50 <= len(found.pool) <= 201
    assert len(found.chunks) == 40


@pytest.mark.parametrize("separator", ["\n", " "])
def test_memory_does_not_grow_with_the_log(tmp_path, separator):
    def peak(failures):
        logs = (str(Oom(shape=(2**26 + n,))) + "step 1 " * 3000 for n in range(failures))
        (tmp_path / "log").write_text("".join(logs).replace("\n", separator))
        tracemalloc.start()
        try:
            assert diagnose(tmp_path / "log").refusals == failures
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(600) < 1.3 * peak(150)


def test_every_message_has_a_reader_and_starts_with_a_word():
    for kind, pattern in messages.MESSAGES:
        assert callable(getattr(Evidence, kind))
        pattern = pattern.removeprefix(messages.ANY_CASE)
        assert re.match(r"[\w:' ]{3}", pattern)
        assert not re.match(r"[\w:]*(SIZE|COUNT|INDEX|SKIP|DRIVER_OOM|[?*])", pattern)


@settings(max_examples=500)
@given(st.integers(0, 50).flatmap(lambda bits: st.integers(2**bits, 2 ** (bits + 1))))
def test_a_printed_size_covers_the_true_one_although_tensorflow_truncates_it(size):
    printed = parse_figure(human(size))
    assert printed.least <= size <= printed.most


@settings(max_examples=300)
@given(st.integers(2**18, 2**32), st.sampled_from(["gpu_host_bfc", "GPU_0_bfc"]))
def test_a_truncated_size_is_matched_with_its_error(floats, allocator):
    oom = Oom(shape=(floats,), release=(1, 2), allocator=allocator)
    found = read(oom.dump() + oom.exception())
    assert (found.allocator, found.requested_bytes) == (allocator, 4 * floats)
    assert (found.cause == "host") == ("host" in allocator)

import random

import pytest
from tracewriter import Writer

from repro.sizes import MIB, align_size
from repro.traces import replay as limits
from repro.traces.events import FOR_AUTOTUNER, SHAPE
from repro.traces.leaks import find_leaking_loop
from repro.traces.names import Names
from repro.traces.summary import summarize_replay


@pytest.mark.parametrize("seed", range(25))
def test_a_replay_in_any_batches_agrees_with_counting_one_by_one(seed, monkeypatch):
    monkeypatch.setattr("repro.traces.ledger._SLICE", 8)  # So that it is swept, too.
    chance, writer, alive = random.Random(seed), Writer(), {}
    peak = need = 0
    for _ in range(600):
        if alive and chance.random() < 0.48:
            writer.release(address := chance.choice(list(alive)))
            del alive[address]
            continue
        size, waste = chance.randint(1, 2**33), 256 * chance.randrange(9)
        optional = chance.random() < 0.2
        address = writer.allocate(size, waste, optional=optional, op=chance.randrange(5))
        alive[address] = align_size(size) + waste, align_size(size) * (not optional)
        peak = max(peak, sum(held for held, _ in alive.values()))
        need = max(need, sum(needed for _, needed in alive.values()))
    replay = writer.replay(chance.choice([1, 7, 100, 1000]))
    assert (replay.peak_bytes, replay.needed_bytes) == (peak, need)
    alive = replay.alive(replay.at_need)
    assert limits.compute_needed_bytes(alive) @ alive["count"] == need
    assert max(sample.sizes.sum() for sample in replay.samples) == peak
    assert len(replay.samples) <= limits.MAX_SAMPLES


@pytest.mark.parametrize("batch_size", [1, 2, 5, 1000])
def test_required_bytes_count_operands_and_chosen_workspaces_but_no_candidate(batch_size):
    writer = Writer()
    writer.allocate(100 * MIB)
    writer.release(writer.allocate(500 * MIB, optional=1))
    operands = [writer.allocate(size * MIB, optional=FOR_AUTOTUNER) for size in (20, 30)]
    for workspace_mib in (700, 5, 900):
        writer.release(writer.allocate(workspace_mib * MIB, optional=FOR_AUTOTUNER))
    for address in operands:
        writer.release(address)
    assert writer.replay(batch_size).required.peak_bytes == (100 + 20 + 30) * MIB
    writer.allocate(80 * MIB, spare=70 * MIB // 256)
    replay = writer.replay(batch_size)
    assert (replay.needed_bytes, replay.required.peak_bytes) == (110 * MIB, 180 * MIB)
    for address in [writer.allocate(size * MIB, optional=FOR_AUTOTUNER) for size in (1, 2)]:
        writer.release(address)
    assert writer.replay(batch_size).required.peak_bytes == 183 * MIB


def test_a_long_trace_takes_no_more_room_than_what_is_alive(monkeypatch):
    monkeypatch.setattr("repro.traces.ledger._SLICE", 8)
    writer = Writer()
    kept = [writer.allocate(MIB, op=1) for _ in range(50)]
    for _ in range(2000):
        writer.release(kept.pop(0))
        kept.append(writer.allocate(256, op=2))
    replay = writer.replay(20)
    assert replay.alive(replay.at_need)[["op", "count"]].tolist() == [(1, 50)]
    assert replay.alive(replay.at_last_allocation)[["op", "count"]].tolist() == [(2, 50)]
    assert len(replay._ledger.born) <= 2 * (50 + 50) + 8


def test_a_shape_may_come_in_a_later_batch_than_its_allocation():
    writer = Writer()
    writer.add(SHAPE, address=writer.allocate(MIB, op=1), rank=2, shape=[512, 512, 0, 0, 0, 0])
    found = summarize_replay(writer.replay(1), Names(b"\0a:Tanh\0", b"", str), [], None, False)
    assert [each.shape for each in found.holders] == [(512, 512)]


def loop_that_keeps(kept_at, steps, lifetime=None):
    writer, kept = Writer(), []
    writer.allocate(900 * MIB)
    for step in range(steps):
        temporary = writer.allocate(50 * MIB)
        if size := kept_at(step):
            kept.append(writer.allocate(size))
        if lifetime and len(kept) > lifetime:
            writer.release(kept.pop(0))
        writer.release(temporary)
        writer.step()
    return writer.replay(500)


@pytest.mark.parametrize(
    ("kept_at", "steps", "rate"),
    [
        (lambda step: 4 * MIB, 5, 4 * MIB),
        (lambda step: 256, 5000, 256),
        (lambda step: 10 * MIB * (step % 10 == 0), 200, MIB),
        (lambda step: 100 * MIB if step < 3 else MIB, 20, MIB),
    ],
    ids=["a short run", "a scalar a step", "every tenth step", "after a warm-up"],
)
def test_steady_growth_is_a_leak(kept_at, steps, rate):
    replay = loop_that_keeps(kept_at, steps)
    loop, growth, _ = find_leaking_loop(replay)
    assert growth.bytes_per_step == rate
    assert len(loop.steps) <= limits.MAX_STEPS


@pytest.mark.parametrize(
    ("kept_at", "lifetime"),
    [
        (lambda step: 0, None),
        (lambda step: MIB * (step < 5), None),
        (lambda step: MIB * (step == 30), None),
        (lambda step: MIB, 10),
        (lambda step: MIB, 36),
        (lambda step: 2**34 >> step // 2, None),
    ],
    ids=["level", "a warm-up", "one rise", "a cache", "a cache that fills late", "levelling off"],
)
def test_growth_that_ends_is_no_leak(kept_at, lifetime):
    assert find_leaking_loop(loop_that_keeps(kept_at, 40, lifetime)) is None


def test_a_loop_over_layers_that_starts_again_at_each_step_is_no_leak():
    writer, kept = Writer(), []
    for _ in range(2):
        while kept:
            writer.release(kept.pop())
        for _ in range(12):
            kept.append(writer.allocate(MIB))
            writer.step()
    assert find_leaking_loop(writer.replay()) is None


def test_the_pictures_bands_add_up_to_a_peak_of_many_gigabytes():
    writer = Writer()
    for _ in range(70):
        writer.allocate(1024 * MIB, op=1)
    found = summarize_replay(writer.replay(), Names(b"\0a:Fill\0", b"", str), [], None, False)
    assert sum(band.sizes[-1] for band in found.timeline.bands) == 70 * 1024 * MIB

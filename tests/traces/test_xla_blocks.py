import random
from itertools import combinations

import numpy as np
import pytest
from tracewriter import Writer

from repro.traces.names import Names
from repro.traces.packing import Buffer, apportion_block, repack_buffers
from repro.traces.replay import Replay
from repro.traces.summary import summarize_replay
from repro.traces.xla import ASSIGNMENT, LIVE_RANGES, Program, mark_spare

BLOCK = 14336
DUMP = {
    ASSIGNMENT: f"""\
allocation 0: size 2048, parameter 0, shape |f32[512]| at ShapeIndex {{}}:
 value: <1 arg0.1 @0> (size=2048,offset=0): f32[512]{{0}}
allocation 1: size {BLOCK}, preallocated-temp:
 value: <2 conv.1{{0}} @0> (size=4096,offset=8192): f32[4,256]{{1,0}}
 value: <3 conv.1{{1}} @0> (size=8192,offset=0): u8[8192]{{0}}
 value: <4 fusion @0> (size=2048,offset=12288): bf16[4,256]{{1,0}}
""",
    LIVE_RANGES: "  BufferLiveRange:\n    conv.1{0}:1-2\n    conv.1{1}:1-1\n    fusion{}:2-3\n",
    ".txt": """\
  %conv.1 = (f32[4,256]) custom-call(%arg0.1), metadata={op_type="Conv2D" op_name="net/a/Conv2D"}
  %fusion = bf16[4,256] fusion(%x), metadata={op_type="Cast" op_name="gradient_tape/net/a/Cast"}
""",
}


def summary_of_one_block(dump, size=BLOCK, count=1):
    programs = [Program("module", lambda ending: dump.get(ending, ""))]
    writer, replay = Writer(), Replay()
    for _ in range(count):
        writer.allocate(size, op=1)
    events = np.stack(writer.rows).reshape(count)
    mark_spare(events, programs)
    replay.add(events)
    return summarize_replay(replay, Names(b"\0step:XlaLaunch\0", b"", str), programs, None, False)


def test_a_block_is_split_into_its_tensors_and_its_workspace_is_not_needed():
    found = summary_of_one_block(DUMP)
    assert [(h.kind, h.op, h.layer, h.dtype, h.shape, h.bytes) for h in found.holders] == [
        ("activations", "Conv2D", "net/a", "float32", (4, 256), 4096),
        ("gradients", "Cast", "net/a", "bfloat16", (4, 256), 2048),
    ]
    assert found.needed_bytes == 4096 + 2048
    assert [each.bytes for each in found.workspaces] == [8192]


def test_results_that_pile_up_are_named_for_the_last_op_to_use_their_block():
    assignment = """\
allocation 0: size 2048, maybe-live-out:
 value: <2 conv.1{0} @0> (size=2048,offset=0): f32[2,256]{1,0}
 value: <4 fusion @0> (size=2048,offset=0): bf16[4,256]{1,0}
"""
    lives = "    conv.1{0}:1-2\n    fusion{}:3-4\n"
    found = summary_of_one_block(DUMP | {ASSIGNMENT: assignment, LIVE_RANGES: lives}, 2048, 5)
    assert [(each.op, each.count, each.bytes) for each in found.holders] == [("Cast", 5, 5 * 2048)]


def test_a_block_without_a_dump_is_needed_whole_and_that_is_said():
    found = summary_of_one_block({})
    assert found.needed_bytes == BLOCK
    assert "inside XLA's block" in found.gaps[0]


@pytest.mark.parametrize("seed", range(30))
def test_a_dump_cut_anywhere_still_accounts_for_the_need(seed):
    chance = random.Random(seed)
    found = summary_of_one_block(
        {name: text[: chance.randrange(2 * len(text))] for name, text in DUMP.items()}
    )
    assert sum(each.bytes for each in found.holders) == found.needed_bytes <= BLOCK


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_alive_together_are_packed_apart(seed):
    chance = random.Random(seed)
    buffers = [
        Buffer(str(n), 256 * chance.randint(1, 50), n << 20, "float32", (), *life)
        for n in range(40)
        for life in [sorted(chance.choices(range(60), k=2))]
    ]
    packed = repack_buffers(buffers)
    assert {each._replace(offset=0) for each in packed} == {b._replace(offset=0) for b in buffers}
    for a, b in combinations(packed, 2):
        assert a.last < b.first or b.last < a.first or a.end <= b.offset or b.end <= a.offset
    end = max(each.end for each in packed)
    assert (
        sum(size for _, size in apportion_block(packed)) == end < sum(each.size for each in buffers)
    )

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro import host
from repro.errors import ReproError, UnsupportedError
from repro.suite.reservations import HOST, Claim, Memory, grant_claim, reserve_memory

IDLE = {HOST: Memory(100, 100), "A": Memory(10, 10), "B": Memory(10, 10)}


def on_card(size, cards="A", **others):
    return Claim(host_bytes=1, card_bytes=size, cards=tuple(cards), **others)


def test_a_card_is_shared_by_size():
    first = grant_claim(on_card(6), [], IDLE)
    assert grant_claim(on_card(4), [first], IDLE).cards == ("A",)
    assert grant_claim(on_card(5), [first], IDLE) == "A has 4 B free of the 5 B needed"
    assert grant_claim(on_card(1, "AB"), [first], IDLE).cards == ("B",)


def test_alone_means_alone_both_ways():
    alone, shared = grant_claim(on_card(1, alone=True), [], IDLE), grant_claim(on_card(1), [], IDLE)
    assert grant_claim(on_card(1), [alone], IDLE) == "A is running another variant"
    assert grant_claim(on_card(1, alone=True), [shared], IDLE) == "A is running another variant"
    assert grant_claim(on_card(1, "AB", alone=True), [alone], IDLE).cards == ("B",)
    assert "the host is running" in grant_claim(Claim(host_bytes=1, alone=True), [shared], IDLE)


def test_memory_that_others_hold_counts_before_and_after_a_holder_allocates():
    first = grant_claim(on_card(4), [], IDLE | {"A": Memory(10, 7)})
    for free in (7, 3):
        assert isinstance(grant_claim(on_card(3), [first], IDLE | {"A": Memory(10, free)}), Claim)
        assert "3 B free" in grant_claim(on_card(4), [first], IDLE | {"A": Memory(10, free)})
    assert "1 B free" in grant_claim(on_card(2), [first], IDLE | {"A": Memory(10, 1)})


def test_a_small_claim_does_not_overtake_a_waiting_large_one():
    holder = grant_claim(Claim(host_bytes=50), [], IDLE)
    assert "the host has 0 B" in grant_claim(
        Claim(host_bytes=1), [holder, Claim(host_bytes=90)], IDLE
    )


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 10), st.booleans()), min_size=1))
def test_nothing_is_ever_overbooked(wishes):
    held = []
    for host_bytes, card_bytes, alone in wishes:
        claim = Claim(host_bytes=host_bytes, card_bytes=card_bytes, cards=("A", "B"), alone=alone)
        if isinstance(answer := grant_claim(claim, held, IDLE), Claim):
            held.append(answer)
    assert 0 < sum(claim.host_bytes for claim in held) <= 100
    for card in "AB":
        here = [claim for claim in held if claim.cards == (card,)]
        assert sum(claim.card_bytes for claim in here) <= 10
        assert len(here) <= 1 or not any(claim.alone for claim in here)


HOLDER = """
from repro.suite.reservations import Claim, reserve_memory
with reserve_memory(Claim(host_bytes=1, alone=True), dict, name="holder", patience=60):
    print("holding", flush=True)
    input()
"""


def test_a_claim_binds_other_processes_and_dies_with_its_own(reservations):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        assert holder.stdout.readline() == b"holding\n"
        with pytest.raises(ReproError, match=r"gave up after waiting.*another variant"):
            reserve_memory(Claim(host_bytes=1), dict, name="second", patience=0).__enter__()
        holder.kill()
    with reserve_memory(Claim(host_bytes=1), dict, name="third", patience=0):
        assert len(list(reservations.glob("*/*.json"))) == 1
    assert not list(reservations.glob("*/*-*"))


GIB = 2**30
CONTAINERS = {
    "0::/pod/job": {
        "pod/job/memory.max": "max",
        "pod/memory.max": GIB,
        "pod/memory.current": 500,
        "pod/memory.stat": "anon 200\nactive_file 100\ninactive_file 200\n",
        "pod/job/cpu.max": "50000 100000",
    },
    "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1": {
        "memory/memory.limit_in_bytes": GIB,
        "memory/memory.usage_in_bytes": 500,
        "memory/memory.stat": "total_inactive_file 300\n",
        "cpu/cpu.cfs_quota_us": 100000,
        "cpu/cpu.cfs_period_us": 100000,
    },
}


@pytest.mark.parametrize("groups", CONTAINERS, ids=["cgroup2", "cgroup1"])
def test_container_limits(groups, tmp_path, monkeypatch):
    for name, text in {"own": groups, **CONTAINERS[groups]}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "OWN_CGROUPS", tmp_path / "own")
    assert (host.read_memory(), host.count_cores()) == ((GIB, GIB - 200), 1)
    with pytest.raises(
        UnsupportedError, match=r"needs 2.00 GiB of host memory, and there is 1.00 GiB"
    ):
        reserve_memory(Claim(host_bytes=2 * GIB), dict, name="large", patience=0).__enter__()

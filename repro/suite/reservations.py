"""Sharing cards and host memory among workers, and among runs on one machine.

Each claim is a file that its process keeps locked, so a claim ends with its process, however that
ends. Claims are served in order of arrival: small ones cannot starve a large one.
"""

import os
import secrets
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from repro import host
from repro.environments import get_cache_directory
from repro.errors import ReproError
from repro.output import print_progress
from repro.sizes import format_size

HOST = "the host"
POLL_SECONDS = 0.2
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Memory(NamedTuple):
    total_bytes: int
    free_bytes: int


class Claim(Struct, frozen=True, kw_only=True):
    host_bytes: int
    card_bytes: int = 0
    cards: tuple[str, ...] = ()
    """The UUIDs of the cards that would do. Once granted, the one that it holds."""
    alone: bool = False
    """Share the card with no other claim; or the host, if no card is wanted."""
    others_bytes: dict[str, int] | None = None
    """Set once granted: what programs without a claim then held of the card and the host."""

    def get_claimed_bytes(self, place: str) -> int:
        return self.host_bytes if place == HOST else self.card_bytes

    def is_exclusive_on(self, place: str) -> bool:
        return self.alone and place in (self.cards or (HOST,))


def grant_claim(claim: Claim, ahead: Sequence[Claim], memory: Mapping[str, Memory]) -> Claim | str:
    """The claim as granted, or why it must wait. `ahead` hold memory, or asked for it earlier."""
    others, busy = {}, {}
    for place in (HOST, *claim.cards):
        rivals = [other for other in ahead if place in (HOST, *other.cards)]
        holders = [other for other in rivals if other.others_bytes]
        total, free = memory[place]
        # A holder may not have taken its share yet, so today's reading can hide other programs.
        others[place] = max(
            0,
            total - free - sum(other.get_claimed_bytes(place) for other in holders),
            *((other.others_bytes or {}).get(place, 0) for other in holders),
        )
        left = total - others[place] - sum(other.get_claimed_bytes(place) for other in rivals)
        if rivals and any(each.is_exclusive_on(place) for each in (claim, *rivals)):
            busy[place] = f"{place} is running another variant"
        elif left < claim.get_claimed_bytes(place):
            busy[place] = (
                f"{place} has {format_size(max(left, 0))} free"
                f" of the {format_size(claim.get_claimed_bytes(place))} needed"
            )
    usable = [card for card in claim.cards if card not in busy]
    if HOST in busy or (claim.cards and not usable):
        return "; ".join(busy.values())
    usable.sort(key=lambda card: sum(card in other.cards for other in ahead))
    cards = tuple(usable[:1])
    return replace(claim, cards=cards, others_bytes={key: others[key] for key in (HOST, *cards)})


@contextmanager
def reserve_memory(
    claim: Claim, read_cards: Callable[[], Mapping[str, Memory]], *, name: str, patience: float
) -> Iterator[str | None]:
    """Wait for room, and hold it. Yields the card's UUID, if the claim wants a card.

    Gives up after `patience` seconds in which no claim ahead has ended.
    """
    host.require_host_memory(claim.host_bytes)
    directory = _get_claims_directory()
    turn = FileLock(directory / "turn")
    own = directory / f"{time.monotonic_ns():020}-{secrets.token_hex(4)}.json"
    alive = FileLock(own.with_suffix(".lock"))
    try:
        with turn:
            alive.acquire()
            own.write_bytes(msgspec.json.encode(claim))
        started = moved = time.monotonic()
        before: set[Path] = set()
        announced = False
        while True:
            with turn:
                ahead = _list_claims_ahead(own)
                memory = {
                    HOST: Memory(*host.read_memory()),
                    **(read_cards() if claim.cards else {}),
                }
                answer = grant_claim(claim, list(ahead.values()), memory)
                if isinstance(answer, Claim):
                    own.write_bytes(msgspec.json.encode(answer))
                    break
            now = time.monotonic()
            if before - ahead.keys():
                moved = now
            before = set(ahead)
            if now - moved >= patience:
                raise ReproError(f"gave up after waiting {now - started:.0f} s: {answer}")
            if not announced and now - started > 5:
                print_progress(f"{name} is waiting: {answer}")
                announced = True
            time.sleep(POLL_SECONDS)
        yield answer.cards[0] if answer.cards else None
    finally:
        own.unlink(missing_ok=True)
        alive.release()
        own.with_suffix(".lock").unlink(missing_ok=True)


def _list_claims_ahead(own: Path) -> dict[Path, Claim]:
    """The live claims that are granted or earlier. Those of dead processes are cleared away."""
    ahead = {}
    for path in sorted(set(own.parent.glob(f"{'[0-9]' * 20}-*.json")) - {own}):
        try:
            with FileLock(path.with_suffix(".lock"), blocking=False):
                path.unlink(missing_ok=True)
            path.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            # It may be ending just now, or be on its way out after finding the disk full.
            with suppress(FileNotFoundError, msgspec.DecodeError):
                claim = msgspec.json.decode(path.read_bytes(), type=Claim)
                if claim.others_bytes or path < own:
                    ahead[path] = claim
    return ahead


def _get_claims_directory() -> Path:
    # Containers on one machine share a boot id; machines that share a home folder do not.
    machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
    root = os.environ.get("REPRO_RESERVATIONS_DIR") or get_cache_directory() / "reservations"
    directory = Path(root, machine)
    directory.mkdir(parents=True, exist_ok=True)
    return directory

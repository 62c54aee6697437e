"""Gather a log's messages into refusals and failures. Each kind of message is a method."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from string import ascii_letters

import stringzilla

from repro.logs import lines
from repro.logs.diagnosis import Buffer
from repro.logs.dump import Dump
from repro.logs.figures import Figure, parse_figure, parse_optional_figure
from repro.logs.lines import quote_message
from repro.logs.messages import JAX_SIGNS, PLATFORM_SIGNS, compile_pattern
from repro.logs.records import (
    Failure,
    Kind,
    Overrun,
    Refusal,
    is_host,
    parse_gpu_index,
    read_buffer,
    read_failure,
)
from repro.logs.scanner import get_following_text, get_preceding_text, scan_blocks
from repro.logs.unfamiliar import Unfamiliar
from repro.sizes import MIB

Match = re.Match[str]

KEPT_FIRST, KEPT = 8, 32
_BUFFERS_KEPT = 5
_NEARBY = 2000
_SIGNS = dict([("jax", JAX_SIGNS), *PLATFORM_SIGNS.items()])
_LONGEST_SIGN = 40
# Messages that leave the rest of their line unexplained.
_ASIDES = {"exhausted", "shortage", "exception", "abort", "autotuning", "kill", "library_doubt"}
_ASIDES |= {"device", "xla_device", "card", "large_host_request"}

_IN_AN_ERROR = r"OP_REQUIRES|Error:|\[Op:|Execution of replica|Traceback|\bF(?:\d{4}| \S+\.cc)"
_PROGRESS = ("Epoch ", "loss:", "loss =", "loss=", "s/step", "Step ", "step ")


@dataclass
class Evidence:
    """What a log says. A field that is a string quotes the line that says so."""

    refusals: dict[Hashable, Refusal] = field(default_factory=dict)
    failures: dict[Hashable, Failure] = field(default_factory=dict)
    refused: list[int] = field(default_factory=list)
    refusal_count: int = 0
    last_dump: Dump | None = None
    limits: dict[int, Figure] = field(default_factory=dict)
    jax_limits: dict[int, Figure] = field(default_factory=dict)
    """JAX has pools of its own, even in a process that it shares with TensorFlow."""
    created: dict[Figure, str] = field(default_factory=dict)
    """The line that announced each limit."""
    tensorflow_pool: str | None = None
    signs: set[str] = field(default_factory=set)
    cards: list[tuple[int, int | None]] = field(default_factory=list)
    card_free_now: int | None = None
    card_line: str | None = None
    driver_line: str | None = None
    driver_count: int = 0
    driver_first: int | None = None
    driver_last: int | None = None
    driver_virtual: bool = False
    """What the driver refused was virtual memory, as from 2.22 on."""
    host_size: int | None = None
    """The first size of pinned memory that the driver refused."""
    host_line: str | None = None
    library_refused: str | None = None
    library_failed: bool = False
    library_stalled: str | None = None
    """A library could not start, and did not say why."""
    mismatched: str | None = None
    overrun: Overrun | None = None
    autotuner_failed: str | None = None
    program_bytes: int | None = None
    largest_buffers: list[Buffer] = field(default_factory=list)
    unfamiliar: Unfamiliar = field(default_factory=Unfamiliar)
    other_shortage: str | None = None
    warned_of_host: str | None = None
    killed: str | None = None
    aborted: bool = False
    fell_back: str | None = None
    error: str | None = None
    """The last exception or abort since memory was first refused."""
    went_on: bool = False
    """Progress was printed after the last dump."""
    outlived_a_dump: bool = False
    """More was allocated between one dump and the next."""
    reading: Dump = field(default_factory=Dump)
    """The dump that any chunks belong to. It needs no heading: people cut that off."""
    _awaiting_stats: dict[str | None, Refusal] = field(default_factory=dict)
    _since_dump: int = _NEARBY

    def read(self, blocks: Iterable[str]) -> Evidence:
        for item in scan_blocks(self._signed(blocks)):
            if isinstance(item, str):
                self.unfamiliar.skip_text(item)
                self.reading.add(item)
                if self._since_dump < _NEARBY:
                    printed = item[:_NEARBY].partition("Traceback")[0]
                    self.went_on |= any(word in printed for word in _PROGRESS)
                    self._since_dump += len(item)
                continue
            kind, match = item
            has_figures = any(match.groupdict().values())
            if has_figures or not lines.is_talk(match):
                self.unfamiliar.line_is_known |= kind not in _ASIDES
                getattr(self, kind)(match)
        self.unfamiliar.end_line()
        return self

    def _signed(self, blocks: Iterable[str]) -> Iterator[str]:
        """The blocks, noting what kind of run they show."""
        end = ""
        for block in blocks:
            text = end + block
            for name in _SIGNS.keys() - self.signs:
                if any(stringzilla.contains(text, sign) for sign in _SIGNS[name]):
                    self.signs.add(name)
            end = text[-_LONGEST_SIGN:]
            yield block

    def refusal(self, match: Match) -> None:
        part = match.groupdict().get
        size = parse_figure(part("rounded") or match["size"])
        refusal = Refusal(size, part("allocator"), bool(part("optional")), part("op"))
        self._add_refusal(refusal, match)
        if not refusal.optional:
            self._open_dump(refusal)

    def early_refusal(self, match: Match) -> None:
        """Up to 1.0, the dump comes before the line that says what was asked."""
        refusal = Refusal(parse_figure(match["size"]), optional=bool(match["optional"]))
        if not refusal.optional:
            refusal.dump = (self._since_dump < _NEARBY and self.last_dump) or self.reading
            self.reading = Dump()
        self._add_refusal(refusal, match)

    def async_refusal(self, match: Match) -> None:
        refusal = Refusal(parse_figure(match["size"]), f"gpu_async_{match['index']}")
        if match["total"]:
            refusal.card_free, refusal.card_total = int(match["free"]), int(match["total"])
        self._add_refusal(refusal, match)
        self._open_dump(refusal)

    def _add_refusal(self, refusal: Refusal, match: Match) -> None:
        refusal.driver_refused, refusal.quote = self.driver_last, quote_message(match)
        self.refusal_count += 1
        self.error = None
        if len(self.refused) < KEPT:
            self.refused.append(refusal.size.size)
        _retain_record(self.refusals, (refusal.allocator, refusal.size, refusal.optional), refusal)

    def _open_dump(self, refusal: Refusal) -> None:
        self.reading = refusal.dump
        _retain_record(self._awaiting_stats, refusal.allocator, refusal)
        self.went_on, self._since_dump = False, 0

    def pool(self, match: Match) -> None:
        limit = parse_figure(match["limit"])
        owner = self._owner(limit, [r for r in self._awaiting_stats.values() if not r.dump.pool])
        dump = owner.dump if owner else self.reading
        dump.limit, dump.pool = limit, parse_figure(match["pool"])
        dump.largest_free = parse_optional_figure(match.groupdict().get("hole"))
        dump.quotes["pool"] = quote_message(match)

    def stats(self, match: Match) -> None:
        limit = parse_figure(match["limit"])
        owner = self._owner(limit, self._awaiting_stats.values())
        dump = owner.dump if owner else self.reading
        dump.limit = limit if limit.size else None  # the async allocator prints 0 for "unset"
        dump.in_use, dump.peak = parse_figure(match["in_use"]), parse_optional_figure(match["peak"])
        dump.allocations = int(match["count"] or 0)
        dump.quotes["stats"] = quote_message(match, match.end("in_use"))
        if owner:
            del self._awaiting_stats[owner.allocator]
            if dump.limit and (index := parse_gpu_index(owner.allocator)) is not None:
                self.limits.setdefault(index, limit)
        if self.last_dump and self.last_dump.allocations < dump.allocations:
            self.outlived_a_dump = True
        self.last_dump, self.went_on, self._since_dump = dump, False, 0
        if dump is self.reading and not (owner and owner.is_async):  # whose sizes come after
            self.reading = Dump()

    def _owner(self, limit: Figure, candidates: Iterable[Refusal]) -> Refusal | None:
        """Several GPUs write at once: tell their totals apart by limit, or else by order."""

        def unlikely(refusal: Refusal) -> bool:
            if is_host(refusal.allocator):
                return any(limit.overlaps(other) for other in self.limits.values())
            own = self.limit_of(refusal.allocator)
            return own is not None and not own.overlaps(limit)

        return min(candidates, key=unlikely, default=None)

    def limit_of(self, name: str | None, jax: bool = False) -> Figure | None:
        """The pool that a device was created with."""
        limits, index = self.jax_limits if jax else self.limits, parse_gpu_index(name)
        if index is not None:
            return limits.get(index)
        return next(iter(limits.values())) if len(set(limits.values())) == 1 else None

    def failure(self, match: Match, kind: Kind = "pool", xla: bool = False) -> None:
        failure = read_failure(match, kind, xla)
        if self._since_dump < _NEARBY and not self._awaiting_stats:
            failure.dump_before = self.last_dump
        key = (failure.kind, failure.sizes, failure.shape, failure.allocator)
        if earlier := self.failures.get(key):  # the log line, then the exception, perhaps twice
            failure.location = failure.location or earlier.location
            failure.op = failure.op or earlier.op
            failure.dump_before = failure.dump_before or earlier.dump_before
            failure.raised |= earlier.raised
            failure.maybe_jax &= earlier.maybe_jax
        failure.refusal = self.refusal_of(failure)
        if failure.refusal and failure.sizes:
            failure.refusal.claimed = True
        _retain_record(self.failures, key, failure)

    def refusal_of(self, failure: Failure) -> Refusal | None:
        latest_first = list(reversed(self.refusals.values()))
        if failure.kind != "pool":
            return None
        if failure.sizes:
            alike = (refusal for refusal in latest_first if failure.find_size(refusal))
            return min(alike, key=lambda r: (r.optional, not r.dump.in_use), default=None)
        return next((r for r in latest_first if not (r.optional or r.claimed)), None)

    def host_failure(self, match: Match) -> None:
        self.failure(match, "host", xla=True)

    def xla_failure(self, match: Match) -> None:
        self.failure(match, xla=True)

    def tpu_failure(self, match: Match, kind: Kind = "pool") -> None:
        self.failure(match, kind, xla=True)
        self.signs.add("tpu")

    def tpu_on_chip(self, match: Match) -> None:
        self.tpu_failure(match, "on_chip")

    def program(self, match: Match) -> None:
        self.tpu_failure(match, "program")
        self.largest_buffers = []

    def allocation(self, match: Match) -> None:
        self.tpu_failure(match, "allocation")

    def on_chip(self, match: Match) -> None:
        self.failure(match, "on_chip", xla=True)

    def pytorch_failure(self, match: Match) -> None:
        self.failure(match, "pytorch")

    def device(self, match: Match) -> None:
        if size := int(match["size"]):  # plugins such as Metal print 0, and have no limit
            self._create(self.limits, Figure(size * MIB, MIB), match)
            self.tensorflow_pool = quote_message(match, match.end())

    def xla_device(self, match: Match) -> None:
        self._create(self.jax_limits, parse_figure(match["size"]), match)
        self.signs.add("jax")

    def _create(self, limits: dict[int, Figure], limit: Figure, match: Match) -> None:
        limits[int(match["index"])] = limit
        _retain_record(self.created, limit, quote_message(match, match.end()))
        self.driver_last = None  # that was an earlier run's

    def card(self, match: Match) -> None:
        if len(self.cards) < KEPT:
            free = parse_optional_figure(match.groupdict().get("free"))
            self.cards.append((parse_figure(match["total"]).size, free and free.size))

    def card_now(self, match: Match) -> None:
        self.card_free_now, self.card_line = int(match["free"]), quote_message(match)
        self.card(match)

    def driver_refusals(self, match: Match) -> None:
        self.driver_count += 1 + match["run"].count(" device")
        self.driver_line = self.driver_line or quote_message(match, match.start("run"))
        self.driver_first = self.driver_first or int(match["first"])
        sizes = compile_pattern(r"\((COUNT)(?: bytes|B)\)").findall(match["run"][-_NEARBY:])
        self.driver_last = int(sizes[-1] if sizes else match["first"])
        self.error = None

    def virtual_refusals(self, match: Match) -> None:
        self.driver_refusals(match)
        self.driver_virtual = True

    def host_refusal(self, match: Match) -> None:
        if not self.host_size:
            self.host_size, self.host_line = int(match["size"]), quote_message(match)
        self.error = None

    def library_refusal(self, match: Match) -> None:
        self.library_refused = quote_message(match)
        self.library_failed |= bool(
            compile_pattern(_IN_AN_ERROR).search(
                get_preceding_text(match) + get_following_text(match)
            )
        )

    def library_failure(self, match: Match) -> None:
        self.library_refused = quote_message(match)
        self.library_failed = True

    def library_doubt(self, match: Match) -> None:
        self.library_stalled = self.library_stalled or quote_message(match)

    def mismatch(self, match: Match) -> None:
        self.mismatched = quote_message(match)

    def arguments(self, match: Match) -> None:
        self.overrun = Overrun(
            parse_figure(match["size"]), parse_figure(match["limit"]), True, quote_message(match)
        )

    def rematerialization(self, match: Match) -> None:
        budget = Figure(0) if match["negative"] else parse_figure(match["limit"])
        if budget.size or not self.overrun:  # 0 is what arguments over the limit leave
            self.overrun = Overrun(parse_figure(match["size"]), budget, False, quote_message(match))

    def autotuning(self, match: Match) -> None:
        self.autotuner_failed = self.autotuner_failed or quote_message(match)

    def fallback(self, match: Match) -> None:
        """XLA could try none of its convolution algorithms, and goes on with the default."""
        self.failures = {key: f for key, f in self.failures.items() if not f.in_autotuning}
        self.fell_back, self.autotuner_failed = quote_message(match), None
        self.unfamiliar.forget_statuses()

    def buffers(self, match: Match) -> None:
        self.program_bytes, self.largest_buffers = parse_figure(match["size"]).size, []

    def buffer(self, match: Match) -> None:
        if len(self.largest_buffers) < _BUFFERS_KEPT:
            self.largest_buffers.append(read_buffer(match))

    def exhausted(self, match: Match) -> None:
        self.unfamiliar.status(match)

    def shortage(self, match: Match) -> None:
        self.unfamiliar.shortage(match)

    def other_resource(self, match: Match) -> None:
        self.other_shortage = quote_message(match)
        self.unfamiliar.forget_statuses()

    def large_host_request(self, match: Match) -> None:
        self.warned_of_host = quote_message(match)

    def kill(self, match: Match) -> None:
        self.killed = quote_message(match)

    def abort(self, match: Match) -> None:
        self.error, self.aborted = "a failed check", True

    def exception(self, match: Match) -> None:
        if (name := _expand_first_word(match)) != "Error":
            self.error = name


def _expand_first_word(match: Match) -> str:
    """The name that a message's first word is the end of."""
    lead_in = get_preceding_text(match)
    return lead_in[len(lead_in.rstrip(ascii_letters)) :] + match[0].split()[0].rstrip(":")


def _retain_record[Key, Record](records: dict[Key, Record], key: Key, record: Record) -> None:
    """Remember the first few records and the latest ones, in order."""
    records.pop(key, None)
    records[key] = record
    if len(records) > KEPT:
        del records[list(records)[KEPT_FIRST]]

"""The line that a message is in: how to quote it, and whether it reports an error or only talks."""

import re
from functools import lru_cache
from typing import NamedTuple

from repro.logs.scanner import get_following_text, get_preceding_text

Match = re.Match[str]

LOG_PREFIX = r"\.(?:cc|h):\d+\]"
_LONGEST_LEAD, _LONGEST_QUOTE = 200, 400

# A wrapped message may also start a line with "if" or "with", but opens no string or call.
_CODE = (
    r"""^[\s\d>"-]*(?:(?:except|raise|catch|class|#|//)\s|(?:if|elif|with|assert)\s.*["'(]"""
    r"|(?:print|log\w*\.\w+|self\.\w+)\()|\bexcept\s[\w.,( ]*\Z"
)
_HEDGE = (
    r"(?i)\b(?:(?:if|when|should) (?:you|it|this|the \w+)\b|in case|such as|to (?:fix|catch|handle)"
    r"|(?:avoid|prevent)(?:s|ing)?\s|against\s|risk of|(?:no|without|not an?) \Z"
    r"|(?:says?|catches|handles|(?:look|check|search)\w* for)\s"
    r"|(?:may|might|can|could|will|would)(?: also| still| then)? "
    r"(?:cause|lead|result|run|get|see|hit|raise|trigger|mean|indicate|be due|fail))"
)
_EXCEPTION = r"\W*[\w.]+(?:Error|Exception): "
# What marks a line as an error, a warning, or failing those, a report that something failed.
_ERROR = (
    r"\w(?:Error|Exception) ?[:(]|\b(?:ERROR|FATAL|CRITICAL)\b|[A-Z]_ERROR_|what\(\):"
    r"|StatusCode\.\Z|(?i:assert: )"
    r"|(?i:\b(?:error|fatal|exception|panic)(?: ?[:\]|]| -?\d| in\b| at\b))"
    r"|\b[EF]\d{4} |(?:^|: )[EF] \S+:\d+\]|(?i:resource.?exhausted:)"
)
_WARNING = r"\b[IW]\d{4} |(?:^|: )[IW] \S+:\d+\]|\b(?:INFO|DEBUG)\b|(?i:warn)"
_FAILED = (
    r"(?i)\b(?:failed|failure|aborted|aborting|terminated|killed|crashed)\b(?:[:,.(]| with| due)"
    r"|(?:allocat|reserv|request)\w* .{0,40}?\d ?(?:[KMGT]i?B|bytes)|bytes failed"
    r"|(?:oom|memory) wh(?:en|ile) (?:allocating|trying)|malloc: "
)
_MEMORY = r"(?i)mem|oom|[mc]alloc|ram\b|hbm|byte|\d ?[KMGT]i?B?\b|buffer|tensor\b|work|heap|bad al"
_ANOTHER_FAULT = r"static TLS|CUDA_ERROR_(?!OUT_OF_MEM)|register allocation|at some point"
_A_SETTING = r"\w*[:=] ?(?i:false|no|none|0)\s*\Z"
_GPU_CALL = (
    r"\b(?:cu|cuda|hip|gpu|nccl)[A-Z]\w+|NCCL|MIOpen"
    r"|(?i:\b(?:cuda|hip|gpu|cudnn|cublas) ?(?:error|assert|fail|call|runtime|driver))"
)
_DIGITS_AS_ZEROS = str.maketrans("123456789", "000000000")


class _Line(NamedTuple):
    lead: str
    words: str
    tail: str

    @property
    def unprefixed_lead(self) -> str:
        return re.split(LOG_PREFIX, self.lead)[-1]


def quote_message(match: Match, end: int | None = None) -> str:
    """The message with the rest of its line, less the logger's prefix."""
    line = _extract_line(match)
    if len(lead := line.unprefixed_lead) > _LONGEST_LEAD:
        lead = "..." + lead[-_LONGEST_LEAD:]
    rest = line.words + line.tail if end is None else match.string[match.start() : end]
    text = " ".join(re.sub(r"[^ -~]", " ", lead + rest).split())
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def is_talk(match: Match) -> bool:
    """Source code, advice, or a warning of what might happen."""
    return _is_talk(_normalize_line(match).lead)


def is_status(match: Match) -> bool:
    """Whether "resource exhausted" is an error's code here, and not a phrase in a sentence."""
    line = _normalize_line(match)
    heads_a_message = r"\w{0,9}(?: \(see above for traceback\))?(?:[:(]| +Traceback)"
    bare = re.fullmatch(r"[\w.]*", line.lead) and line.tail.strip() == "Error"
    return bool(
        bare or re.match(heads_a_message, get_following_text(match))
    ) or _is_marked_as_error(line)


def is_memory_error(match: Match) -> bool:
    """Whether words such as "out of memory" or "failed to allocate" report an error here."""
    # A setting is read from the line itself, since its form cannot tell "oom: 0" from "oom: 3".
    return _is_memory_error(_normalize_line(match)) and not re.match(
        _A_SETTING, _extract_line(match).tail
    )


def is_from_a_gpu_call(match: Match) -> bool:
    """A library or a custom op passes on the driver's answer. A failed "alloc" may be a pool's."""
    return _is_from_a_gpu_call(_normalize_line(match))


@lru_cache
def _is_talk(lead: str) -> bool:
    # An exception has happened, whatever it advises: only the words just before can deny it.
    ends = r"[.!?;:,] " if re.match(_EXCEPTION, lead) else r"[.!?] "
    sentence = re.split(f"{LOG_PREFIX}|{ends}", lead)[-1][-120:]
    return bool(re.search(_CODE, lead) or re.search(_HEDGE, sentence))


@lru_cache
def _is_memory_error(line: _Line) -> bool:
    said = line.unprefixed_lead + line.words + line.tail
    if (line.words.islower() and "_" in line.words) or re.search(_ANOTHER_FAULT, said):
        return False
    return bool(re.search(_MEMORY, said)) and _is_marked_as_error(line)


@lru_cache
def _is_from_a_gpu_call(line: _Line) -> bool:
    call = line.unprefixed_lead + line.tail
    return "alloc" not in line.words.lower() and bool(re.search(_GPU_CALL, call))


def _is_marked_as_error(line: _Line) -> bool:
    lead, _, tail = line
    if re.search(_ERROR, lead) or re.match(r"(?:Error|Exception)[:(]", tail):
        return True
    if re.search(_WARNING, lead):
        return False
    stands_alone = re.search(r"(?:^|[:\]] |[A-Z]_)\s*(?:[A-Z]\w* )?\Z", lead) and re.match(
        r"\w*(?: memory)?(?:[.!]?\s*\Z|[:!] \D| \(| while)", tail
    )
    return bool(stands_alone or re.search(_FAILED, "".join(line)))


@lru_cache(maxsize=1)
def _normalize_line(match: Match) -> _Line:
    """Lines that differ only in their numbers read alike, and a loop may print millions."""
    return _Line(*(part.translate(_DIGITS_AS_ZEROS) for part in _extract_line(match)))


@lru_cache(maxsize=1)
def _extract_line(match: Match) -> _Line:
    """In a log of one line, it ends at the next entry."""
    lead, words = get_preceding_text(match).rpartition("\n")[2].rpartition("\r")[2], match[0]
    rest = "" if words.endswith("\n") else get_following_text(match)
    ends = r"[\r\n]|\d{4}-\d\d-\d\d \d\d:|\b[IWEF]\d{4} \d"
    return _Line(lead, words, re.split(ends, rest, maxsplit=1)[0])

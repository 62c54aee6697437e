"""Where the script is each time that it runs something, and when it goes round a loop."""

import sys
import threading
from types import FrameType
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

from .frames import classify_code, find_caller, has_backward_jump, is_within_a_step

MAX_CALL_SITES = 20_000

Stack = Tuple[int, ...]
"""For each frame, innermost first: the id of its code, and its position in that code."""


class CallSite(NamedTuple):
    stack: Stack
    source: Optional[str]
    role: Optional[str]
    phase: Optional[str]
    in_graph: bool
    sites: Dict[str, int]
    """The number of its note, by name scope."""
    loops: Dict[int, int]
    """The number of the loop that it repeats, or 0, by the id of the place before it."""


class CallSiteTracker:
    def __init__(self, note: Callable[..., int]):
        self._note = note
        self._known: Dict[Stack, CallSite] = {}
        self._last: Dict[int, CallSite] = {}

    def here(self, scope: str) -> Tuple[int, int]:
        """The site's number; and the loop's, if one has just begun another step."""
        frame: Optional[FrameType] = sys._getframe(2)
        stack: List[int] = []
        while frame:
            stack += id(frame.f_code), frame.f_lasti
            frame = frame.f_back
        place = self._known.get(tuple(stack)) or self._register_site(tuple(stack))
        site = place.sites.get(scope)
        if site is None:
            site = self._note(
                "site", scope.strip("/"), place.source, place.role, place.phase, place.in_graph
            )
            if site:
                place.sites[scope] = site
        if place.phase == "building":  # A loop that makes layers takes no steps.
            return site, 0
        thread = threading.get_ident()
        before, self._last[thread] = self._last.get(thread), place
        if before is None:
            return site, 0
        if id(before) not in place.loops:
            place.loops[id(before)] = self._detect_loop(before, place)
        return site, place.loops[id(before)]

    def _register_site(self, stack: Stack) -> CallSite:
        if len(self._known) == MAX_CALL_SITES:
            self._known.clear()
            self._last.clear()
        frame: Optional[FrameType] = sys._getframe()
        phase, in_graph = None, False
        while frame:
            known = classify_code(frame.f_code)
            phase, in_graph = phase or known.phase, in_graph or known.runs_graphs
            frame = frame.f_back
        source, role = find_caller()
        self._known[stack] = CallSite(stack, source, role, phase, in_graph, {}, {})
        return self._known[stack]

    def _detect_loop(self, before: CallSite, after: CallSite) -> int:
        """A loop has gone round if the outermost frame that moved has moved back, or none has."""
        pairs = zip(reversed(before.stack), reversed(after.stack))
        depth, (old, new) = next(
            ((n, pair) for n, pair in enumerate(pairs) if pair[0] != pair[1]), (0, (0, 0))
        )
        # Reversed, a frame's position comes before its code.
        same_code = depth % 2 == 0 and before.stack[-depth - 2] == after.stack[-depth - 2]
        if not same_code or new > old:
            return 0
        code = after.stack[-depth - 2]
        if is_within_a_step(code) and not has_backward_jump(code, new, old):
            # It was called again, as when a loop's whole body is one `tf.random.normal`.
            outer = after.stack[len(after.stack) - depth :]
            callers = zip(outer[::2], outer[1::2])
            code = next((each for each, at in callers if has_backward_jump(each, at, at)), code)
        if is_within_a_step(code):
            return 0
        return self._note("loop", after.source, after.phase, hash(after.stack), depth)

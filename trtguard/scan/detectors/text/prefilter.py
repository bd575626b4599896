"""Tells which patterns can match in which parts of a text, with one hyperscan pass."""

import platform
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias

from trtguard.runtime.patterns import merged
from trtguard.scan.detectors.text.disk_cache import load_or_make
from trtguard.scan.detectors.text.rule import Hint

# For each hint that occurs, the stretches of the text in which a match that holds it can start.
Regions: TypeAlias = dict[Hint, list[tuple[int, int]]]

BLOCK = 2048
REACH = 320  # No pattern needs more characters than this to tell that it matches.
# Python's own `re` searches about this many characters in the time that hyperscan takes to compile.
_SHORT_RUN = 250_000
_COST_OF_A_CALL = 16  # In characters.


class Prefilter:
    def __init__(self, hints: Sequence[Hint], database: Any) -> None:
        self._hints, self._database = hints, database
        self._lock = threading.Lock()  # A database has one scratch space.

    def regions(self, text: str) -> Regions:
        stretches: dict[int, list[tuple[int, int]]] = defaultdict(list)

        def on_match(index: int, _start: int, end: int, _flags: int, _context: None) -> None:
            if lead := self._hints[index].lead:
                end = block + (end if is_ascii else len(data[:end].decode(errors="ignore")))
                stretches[index].append((max(end - lead, 0), end))
            else:
                stretches[index].append((block, block + BLOCK))

        with self._lock:
            for block in range(0, len(text), BLOCK):
                data = text[block : block + BLOCK + REACH].encode(errors="replace")
                is_ascii = data.isascii()
                self._database.scan(data, match_event_handler=on_match)
        return {self._hints[index]: merged(found) for index, found in stretches.items()}


class DeferredPrefilter:
    """A pre-filter that is compiled only when enough text has come to pay for that.

    A build may not use a saved one, and most models hold only a few kilobytes of names.
    """

    def __init__(self, hints: tuple[Hint, ...]) -> None:
        self._hints, self._searched = hints, 0

    def regions(self, text: str) -> Regions:
        self._searched += len(text) + _COST_OF_A_CALL
        if self._searched > _SHORT_RUN and self._compiled:
            return self._compiled.regions(text)
        data = text.encode(errors="replace")
        return {hint: [(0, len(text))] for hint, pattern in self._patterns if pattern.search(data)}

    @cached_property
    def _patterns(self) -> list[tuple[Hint, re.Pattern[bytes]]]:
        return [(hint, re.compile(_over_bytes(hint.pattern))) for hint in self._hints]

    @cached_property
    def _compiled(self) -> Prefilter | None:
        return _load_or_compile(self._hints, trust_cache=False)


@cache
def open_prefilter(
    hints: tuple[Hint, ...], *, trust_cache: bool
) -> Prefilter | DeferredPrefilter | None:
    """The pre-filter for these hints, or None if hyperscan is missing or cannot run."""
    return _load_or_compile(hints, trust_cache=True) if trust_cache else DeferredPrefilter(hints)


def _load_or_compile(hints: tuple[Hint, ...], *, trust_cache: bool) -> Prefilter | None:
    try:
        import hyperscan
    except ImportError:
        return None

    def compile_hints() -> bytes:
        database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        database.compile(
            [_over_bytes(hint.pattern) for hint in hints],
            flags=[0 if hint.lead else hyperscan.HS_FLAG_SINGLEMATCH for hint in hints],
        )
        return bytes(hyperscan.dumpb(database))

    sources = [hints, vars(hyperscan)["__version__"], platform.machine()]
    # A database that was saved on another kind of processor is refused, and is then compiled here.
    for trusted in (True, False) if trust_cache else (False,):
        try:
            compiled = load_or_make("prefilter", sources, compile_hints, trust_cache=trusted)
            database = hyperscan.loadb(compiled, hyperscan.HS_MODE_BLOCK)
            database.scratch = hyperscan.Scratch(database)
        except hyperscan.error:
            continue
        return Prefilter(hints, database)
    return None


def _over_bytes(hint: str) -> bytes:
    def either_case(match: re.Match[str]) -> str:
        return f"(?:{'|'.join(sorted({match[0], match[0].upper()}))})"

    return re.sub(r"[^\x00-\x7f]", either_case, hint).encode()

"""Rewrites a stream of log text: first its dumps, then the values that a finder returns."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from typing import TypeAlias

from trtguard.runtime.logs.interface import DUMP_RULES, Style
from trtguard.runtime.logs.quoting import Quoting, quote_for_number, whole_escapes
from trtguard.runtime.logs.scanner import DumpScanner, Piece
from trtguard.runtime.patterns import merged
from trtguard.runtime.placeholders import REDACTED
from trtguard.runtime.regexes import re

Stretch: TypeAlias = tuple[int, int]
Finder: TypeAlias = Callable[[str], Iterable[Stretch]]

_LONG_LINE = 1 << 17
_MARGIN = 4096  # What a finder may need to see on each side of a cut in a long line.
_MOST_PASSES = 4
# A value that runs over quotes or lines is replaced between them, so that they stay.
_BETWEEN = re.compile(r'(?:[^"\\\r\n]++|\\++(?!"))++')
_CORE = re.compile(r"[-+]?\w(?:.*\w)?")
_NUMBER_START = re.compile(r"[\d.]{0,40}+-?")  # Read backwards.
_NUMBER_END = re.compile(r"[\d.]{0,40}+(?:[eE][-+]?\d{1,3})?")


class Redactor:
    """Give it text in pieces of any size. Each call returns what is ready to be written."""

    def __init__(self, style: Style, find: Finder, rules: Collection[str] = DUMP_RULES) -> None:
        self._scanner = DumpScanner(style, rules)
        self._find = find
        self._held = ""
        self._context = ""  # The last of what was given out, if that ended within a line.
        self._quoting = Quoting()

    @property
    def is_waiting(self) -> bool:
        """Whether whole lines are held back because a dump may go on."""
        return self._scanner.is_waiting

    def feed(self, text: str) -> str:
        return self._rewrite(self._scanner.feed(text))

    def pause(self) -> str:
        return self._rewrite(self._scanner.pause())

    def close(self) -> str:
        return self._rewrite(self._scanner.close(), is_last=True)

    def _rewrite(self, pieces: list[Piece], *, is_last: bool = False) -> str:
        text = self._held + "".join(p if isinstance(p, str) else p.redacted for p in pieces)
        cut = seen = len(text) if is_last else max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - cut > _LONG_LINE:
            cut, seen = len(text) - _MARGIN, len(text)
        if not cut:
            self._held = text
            return ""
        shift = len(self._context)
        found = []
        for start, end in merged(self._find(self._context + text[:seen])):
            if end > shift and start - shift < cut:
                found.append((max(start - shift, 0), end - shift))
                cut = max(cut, end - shift)
        is_whole_lines = not shift and cut == seen
        self._held, text = text[cut:], text[:cut]
        done = replaced(text, found, copy(self._quoting), self._context)
        if found and is_whole_lines:
            done = self._rescanned(text, done)
        self._quoting.advance(text)
        self._context = (self._context + done[-_MARGIN:])[-_MARGIN:].rpartition("\n")[2]
        return done

    def _rescanned(self, original: str, text: str) -> str:
        """Search the changed lines again: removing one value can bring a label next to another."""
        earlier, lines = original.split("\n"), text.split("\n")
        for _ in range(_MOST_PASSES):
            changed = [place for place, line in enumerate(lines) if line != earlier[place]]
            # A label does not reach over the line between these.
            batch = "\n;\n".join(lines[place] for place in changed)
            if not (found := merged(self._find(batch))):
                break
            earlier = lines.copy()
            again = replaced(batch, found, Quoting()).split("\n")[::2]
            for place, line in zip(changed, again, strict=True):
                lines[place] = line
        return "\n".join(lines)


def replaced(text: str, found: Iterable[Stretch], quoting: Quoting, context: str = "") -> str:
    """The text with these stretches redacted, in such a way that JSON stays JSON."""
    pieces, done = [], 0
    for stretch in found:
        for start, end in _parts(text, *stretch):
            if (start := max(start, done)) >= end:
                continue
            quoting.advance(text[done:start])
            first, last = _whole_number(text, start, end, done)
            before = (context + text[:first] if first < 200 else text[first - 200 : first])[-200:]
            quote = quote_for_number(before, text[first : last + 4], last - first, quoting)
            quoting.advance(text[start : last if quote else end])
            if quote:
                start, end = first, last
            pieces += [text[done:start], quote, REDACTED, quote]
            done = end
    return "".join([*pieces, text[done:]])


def _parts(text: str, start: int, end: int) -> list[Stretch]:
    if "\\" in text[max(0, start - 6) : end]:
        start, end = whole_escapes(text, start, end)
    parts = [part.span() for part in _BETWEEN.finditer(text, start, end)]
    if parts == [(start, end)]:
        return parts
    cores = (_CORE.search(text, *part) for part in parts)
    return [whole_escapes(text, *core.span()) for core in cores if core]


def _whole_number(text: str, start: int, end: int, earliest: int) -> Stretch:
    head = _NUMBER_START.match(text[max(earliest, start - 41) : start][::-1])
    tail = _NUMBER_END.match(text, end)
    assert head and tail
    return start - head.end(), tail.end()

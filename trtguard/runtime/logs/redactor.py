"""Rewrites a stream of log text until the rules find nothing in it.

Removing one thing can change what the rules make of its neighbours: a label comes next to another
value, or goes with the path that held it. So the text is checked again as it will be written.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import replace
from itertools import accumulate
from typing import TypeAlias

from trtguard.runtime.logs.contents import ContentFilter
from trtguard.runtime.logs.interface import CONTENT_RULES, LogValue, Style
from trtguard.runtime.logs.quoting import Quoting
from trtguard.runtime.logs.replacing import replaced, to_remove
from trtguard.runtime.placeholders import REDACTED

Finder: TypeAlias = Callable[[str], Iterable[LogValue]]

_LONG_LINE = 1 << 17
_MARGIN = 4096  # What a finder may need to see on each side of a cut.
_MOST_PASSES = 8


class Redactor:
    """Give it text in pieces of any size. Each call returns what is ready to be written.

    `find` may be asked about a line more than once. `find_new` sees each line once, in order, and
    without what `find` found.
    """

    def __init__(
        self,
        style: Style,
        find: Finder,
        rules: Collection[str] = CONTENT_RULES,
        find_new: Finder = lambda _: (),
    ) -> None:
        self._style, self._find, self._find_new = style, find, find_new
        self._first, self._last = ContentFilter(style, rules), ContentFilter(style, rules)
        self._held = ""
        self._context = ""  # The last line that was given out, and any start of the next.
        self._quoting = Quoting()

    @property
    def is_waiting(self) -> bool:
        """Whether whole lines are held back because a dump may go on."""
        return self._first.is_waiting or self._last.is_waiting

    def feed(self, text: str) -> str:
        return self._last.feed(self._without_values(self._first.feed(text)))

    def pause(self) -> str:
        return self._last.feed(self._without_values(self._first.pause())) + self._last.pause()

    def close(self) -> str:
        text = self._without_values(self._first.close(), is_last=True)
        return self._last.feed(text) + self._last.close()

    def _without_values(self, text: str, *, is_last: bool = False) -> str:
        text = self._held + text
        cut = seen = len(text) if is_last else max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - cut > _LONG_LINE:
            cut, seen = len(text) - _MARGIN, len(text)
            cut = text.rfind(" ", cut - 256, cut) + 1 or cut
        if not cut:
            self._held = text
            return ""
        found = self._after(self._context, text[:seen])
        found = [each for each in found if each.start < cut]
        cut = max(cut, found[-1].end) if found else cut
        self._held, text = text[cut:], text[:cut]
        done = self._without(text, found)
        done = self._without(done, to_remove(done, self._find_new(done)))
        self._quoting.advance(text)
        tail = (self._context + done[-_MARGIN:])[-_MARGIN:]
        self._context = tail[tail.rfind("\n", 0, max(tail.rfind("\n"), 0)) + 1 :]
        return done

    def _without(self, text: str, found: list[LogValue]) -> str:
        done = replaced(text, found, self._style, copy(self._quoting), self._context)
        return self._settled(text, done) if found else done

    def _after(self, context: str, text: str) -> list[LogValue]:
        """What is to be removed from `text`, which follows `context`."""
        whole, shift = context + text, len(context)
        return [
            replace(each, start=max(each.start - shift, 0), end=each.end - shift)
            for each in to_remove(whole, self._find(whole))
            if each.end > shift
        ]

    def _settled(self, original: str, text: str) -> str:
        """Search the changed lines again, with their neighbours, until nothing more is found."""
        earlier, lines = original.split("\n"), text.split("\n")
        for passes in range(1, 2 * _MOST_PASSES):
            changed = (row for row, line in enumerate(lines) if line != earlier[row])
            near = {row + step for row in changed for step in (-1, 0, 1)}
            rows = sorted(row for row in near if 0 <= row < len(lines))
            if not (found := self._in_rows(lines, rows)):
                break
            earlier = lines.copy()
            for row, values in found.items():
                quoting = Quoting() if row else copy(self._quoting)
                lines[row] = replaced(lines[row], values, self._style, quoting)
                # Only a user's pattern that matches around a placeholder goes on for so long.
                if passes >= _MOST_PASSES or lines[row] == earlier[row]:
                    lines[row] = REDACTED + "\r" * lines[row].endswith("\r")
        return "\n".join(lines)

    def _in_rows(self, lines: list[str], rows: list[int]) -> dict[int, list[LogValue]]:
        """What is to be removed from each of these lines, by offsets into that line."""
        chosen = set(rows)
        # A label does not reach over the line that stands for those left out.
        texts = [lines[row] + ("\n" if row + 1 in chosen else "\n;\n") for row in rows]
        starts = [0, *accumulate(map(len, texts))]
        found: dict[int, list[LogValue]] = {}
        for each in self._after(self._context if 0 in chosen else "", "".join(texts)):
            index = bisect_right(starts, each.start) - 1
            while index < len(rows) and (first := starts[index]) < each.end:
                row, index = rows[index], index + 1
                start, end = max(each.start - first, 0), min(each.end - first, len(lines[row]))
                if start < end:
                    found.setdefault(row, []).append(replace(each, start=start, end=end))
        return found

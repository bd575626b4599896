"""Skips the lines in which no dump can start, ten times as fast as searching them."""

import string
from collections import deque

from trtguard.runtime.regexes import re

_WINDOW = 1 << 13


def _classes(members: dict[str, str]) -> bytes:
    return bytes.maketrans(
        "".join(members.values()).encode(),
        "".join(name * len(characters) for name, characters in members.items()).encode(),
    )


# Text is first reduced to classes of characters, so that each hint can start with a fixed one,
# which is what makes Python's search quick. "?" stands for all that is not ASCII.
_NUMERIC = _classes(
    {"0": string.digits, "[": "({", " ": "\t,;|?\\", "=": ":", '"': "'", "\n": "\r", "e": "E"}
)
_HEX = _classes({"h": string.hexdigits + "xX", " ": ",:", "_": "h"})
_WORDS = _classes({"w": string.ascii_letters + string.digits + "_+/%\\-"})
_HINTS = [
    (table, re.compile(hint + rb"[^\n]*+"))
    for table, hint in (
        (
            _NUMERIC,
            rb'\[[\[ "]{0,64}+(?:(?=\n)|(?:[-+.0e]++|(?i:nan|-?inf|null))[f")\]]*+(?![^ \n]))',
        ),
        (_NUMERIC, rb"\[[-+.0e]{1,64}\.\.\."),
        (_NUMERIC, rb"0[.f]? ++(?:[-+.0ef]++ ++){2}[-+.]*+0"),
        (_NUMERIC, rb"\n[-+.0e ]++(?=\n)"),
        (_NUMERIC, rb"\] ?= ?[-+.0]"),
        (_NUMERIC, rb"_(?:val|data|contents?)= "),
        (_NUMERIC, rb'b ?"'),
        (_HEX, rb"hh ++(?:h{2,4}+ ++){7}"),
        (_WORDS, b"w" * 60),
    )
]
# The keys of coordinates, backwards from the sign that follows them.
_KEY = re.compile(
    rb'=[ "]{0,5}+(?:(?:0|ni[mM]|xa[mM])_?)?(?:[xXyYwh]|tfel|thgir|thgieh|pot|mottob)'
    rb"(?:tdiw|c|_?nigiro)?(?![a-zA-Z])[^\n]*+"
)


class Screen:
    def __init__(self, text: str, stop: int) -> None:
        self._text, self._stop = text, stop
        self._lines: deque[tuple[int, int]] = deque()  # The latest window's suspect lines.
        self._done = 0

    def next_suspect(self, start: int) -> tuple[int, int]:
        """From `start` on, the first line, or rest of one, that needs a closer look."""
        while True:
            while self._lines and self._lines[0][1] <= start:
                self._lines.popleft()
            if self._lines:
                return max(start, self._lines[0][0]), self._lines[0][1]
            start = max(start, self._done)
            if start >= self._stop:
                return self._stop, self._stop
            self._look_from(start)

    def _look_from(self, start: int) -> None:
        text, stop = self._text, self._stop
        self._done = text.rfind("\n", start, min(stop, start + _WINDOW)) + 1
        if not self._done or (start and text[start - 1] != "\n"):
            # A very long line, or the rest of one whose start the hints would need.
            self._done = text.find("\n", start, stop) + 1 or stop
            self._lines.append((start, self._done))
            return
        data = b"\n" + text[start : self._done].encode("ascii", "replace")
        for escape in (b"\\n", b"\\r", b"\\t") if b"\\" in data else ():
            data = data.replace(escape, b"  ")
        reduced = {table: data.translate(table) for table in (_NUMERIC, _HEX, _WORDS)}
        places = [found.end() for table, hint in _HINTS for found in hint.finditer(reduced[table])]
        places += [len(data) - key.start() for key in _KEY.finditer(reduced[_NUMERIC][::-1])]
        for end in sorted({data.index(b"\n", place) for place in places}):
            self._lines.append((start + data.rfind(b"\n", 0, end), start + end))

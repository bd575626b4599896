"""The prefix that a logger repeats on each line of a long message, whatever its format."""

import re

_TOKEN = re.compile(r"\d+|[ \t]+|[A-Za-z]+|[^\n]", re.ASCII)
_DIGITS = bytes.maketrans(b"123456789", b"000000000")
_ENDINGS = " \t:]|=>"
_LONGEST = 400


class Prefix:
    """Recognises, on later lines, the start of a dump's first line with other numbers in it."""

    def __init__(self, before: str) -> None:
        self._first = before.rpartition("\n")[2]
        # Only a dump that began inside a string goes on after a later line's opening quote.
        self._endings = _ENDINGS + '"' * (self._first.count('"') % 2)
        self._last = ""
        self._outline = b""

    def of(self, text: str, start: int, stop: int) -> str:
        """The prefix of the line at `start`, or nothing."""
        if self._last:
            line = text[start : start + len(self._last)]
            if line == self._last or _outline(line) == self._outline:
                return line
        end = 0
        line = text[start : min(stop, start + _LONGEST)].partition("\n")[0]
        for ours, token in zip(_TOKEN.findall(self._first), _TOKEN.finditer(line), strict=False):
            word = token[0]
            is_alike = ours == word or any(
                ours[0] in kind and word[0] in kind for kind in ("0123456789", " \t")
            )
            if not is_alike:
                break
            if word[-1] in self._endings:
                end = token.end()
        return line[:end]

    def is_new(self, prefix: str) -> bool:
        """Whether this prefix differs from the last, as one with a later timestamp does."""
        earlier = self._last or self._first
        if len(prefix) >= len(self._last):
            self._last, self._outline = prefix, _outline(prefix)
        return not earlier.startswith(prefix.rstrip())


def _outline(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_DIGITS)

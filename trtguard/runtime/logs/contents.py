"""Removes what is taken out whole, whatever it says: first dumps, then prompts and answers."""

import re
from collections import deque
from collections.abc import Collection, Iterable

from trtguard.runtime.logs.interface import CONTENT_RULES, PROMPT_LOGGING, Style
from trtguard.runtime.logs.prompts import PromptPiece, PromptScanner
from trtguard.runtime.logs.scanner import DumpScanner, Piece

_LINE_END = re.compile(r"\r\n?|\n")
_LONE_RETURN = re.compile(r"\r(?!\n)")


class ContentFilter:
    """Give it text in pieces of any size. Each call returns what is ready."""

    def __init__(self, style: Style, rules: Collection[str] = CONTENT_RULES) -> None:
        self._line_ends = _LineEnds()
        self._dumps = DumpScanner(style, rules)
        self._prompts = PromptScanner() if PROMPT_LOGGING in rules else None

    @property
    def is_waiting(self) -> bool:
        """Whether whole lines are held back because a dump may go on."""
        return self._dumps.is_waiting

    def feed(self, text: str) -> str:
        return self._without_prompts(self._dumps.feed(self._line_ends.unified(text)))

    def pause(self) -> str:
        return self._without_prompts(self._dumps.pause())

    def close(self) -> str:
        rest = self._line_ends.unified("", is_last=True)
        text = self._without_prompts(self._dumps.feed(rest) + self._dumps.close())
        return text + redacted(self._prompts.close()) if self._prompts else text

    def _without_prompts(self, pieces: list[Piece]) -> str:
        text = "".join(map(self._line_ends.restored, pieces))
        return redacted(self._prompts.feed(text)) if self._prompts else text


class _LineEnds:
    """Turns a lone `\\r` into the `\\n` that `scan-logs` reads it as, and back."""

    def __init__(self) -> None:
        self._held = ""  # A last `\r`, which a `\n` may follow.
        self._returns: deque[int] = deque()  # The numbers of the lines that ended in one.
        self._read = self._written = 0  # In lines.

    def unified(self, text: str, *, is_last: bool = False) -> str:
        text = self._held + text
        self._held = "\r" * (text.endswith("\r") and not is_last)
        text = text.removesuffix(self._held)
        if "\r" in text and _LONE_RETURN.search(text):
            ends = enumerate(_LINE_END.findall(text), self._read)
            self._returns.extend(number for number, end in ends if end == "\r")
            text = _LONE_RETURN.sub("\n", text)
        self._read += text.count("\n")
        return text

    def restored(self, piece: Piece) -> str:
        text = piece if isinstance(piece, str) else piece.redacted
        self._written += text.count("\n") if isinstance(piece, str) else piece.line_breaks
        if not self._returns or self._returns[0] >= self._written:
            return text
        returns = set()
        while self._returns and self._returns[0] < self._written:
            returns.add(self._returns.popleft())
        *lines, last = text.split("\n")
        numbered = enumerate(lines, self._written - len(lines))
        return "".join(line + "\n\r"[number in returns] for number, line in numbered) + last


def redacted(pieces: Iterable[Piece | PromptPiece]) -> str:
    """A scanner's text, with a replacement for each piece that it found."""
    return "".join(piece if isinstance(piece, str) else piece.redacted for piece in pieces)

"""Removes what is taken out whole, whatever it says: first dumps, then prompts and answers."""

from collections.abc import Collection, Iterable

from trtguard.runtime.logs.interface import CONTENT_RULES, PROMPT_LOGGING, Style
from trtguard.runtime.logs.prompts import PromptPiece, PromptScanner
from trtguard.runtime.logs.scanner import DumpScanner, Piece


class ContentFilter:
    """Give it text in pieces of any size. Each call returns what is ready."""

    def __init__(self, style: Style, rules: Collection[str] = CONTENT_RULES) -> None:
        self._dumps = DumpScanner(style, rules)
        self._prompts = PromptScanner() if PROMPT_LOGGING in rules else None

    @property
    def is_waiting(self) -> bool:
        """Whether whole lines are held back because a dump may go on."""
        return self._dumps.is_waiting

    def feed(self, text: str) -> str:
        return self._without_prompts(self._dumps.feed(text))

    def pause(self) -> str:
        return self._without_prompts(self._dumps.pause())

    def close(self) -> str:
        text = self._without_prompts(self._dumps.close())
        return text + redacted(self._prompts.close()) if self._prompts else text

    def _without_prompts(self, pieces: list[Piece]) -> str:
        text = redacted(pieces)
        return redacted(self._prompts.feed(text)) if self._prompts else text


def redacted(pieces: Iterable[Piece | PromptPiece]) -> str:
    """A scanner's text, with a replacement for each piece that it found."""
    return "".join(piece if isinstance(piece, str) else piece.redacted for piece in pieces)

"""Text of any length, as items of bounded length."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from trtguard.formats.items import Location, Text, TextKind

LONGEST_TEXT = 1 << 16
_OVERLAP = 300


@dataclass
class Cutter:
    """Cuts one running text. Each piece starts with the end of the one before."""

    at: Location
    context: str = ""
    kind: TextKind = TextKind.PROSE
    counts_lines: bool = False  # Whether a line end in the text is one in the file.
    _tail: str = field(default="", repr=False)

    def cut(self, text: str) -> Iterator[Text]:
        start = 0
        while start < len(text):
            end = start + LONGEST_TEXT
            if end < len(text):
                half = start + LONGEST_TEXT // 2
                end = text.rfind("\n", half, end) + 1 or text.rfind(" ", half, end) + 1 or end
            piece = self._tail + text[start:end]
            if piece.strip():
                yield Text(piece, self.at, self.context, self.kind, len(self._tail))
            self._tail = _tail(piece)
            if self.counts_lines and self.at.line:
                passed = piece.count("\n") - self._tail.count("\n")
                self.at = replace(self.at, line=self.at.line + passed)
            start = end


def _tail(piece: str) -> str:
    """The end of a piece, from the start of a line or word: half a value would read as another."""
    tail = piece[-_OVERLAP:]
    if len(tail) == len(piece):
        return tail
    return tail[tail.find("\n", 0, _OVERLAP // 2) + 1 or tail.find(" ", 0, _OVERLAP // 2) + 1 :]

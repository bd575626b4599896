"""Redacts one message at a time, and learns which kinds of message need no work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trtguard.runtime.logs.identifiers import IDENTIFIERS, Identifier
from trtguard.runtime.logs.paths import ENDING, image_paths
from trtguard.runtime.logs.quoting import Quoting
from trtguard.runtime.logs.redactor import Stretch, merged, replaced
from trtguard.runtime.logs.run import Style
from trtguard.runtime.logs.scanner import DumpScanner

# A message's outline has this digit for every digit. No rule excuses numbers made of it, as
# they do a box of zeros and ones or a shape that starts with 1.
_OUTLINE = bytes.maketrans(b"0123456789", b"7777777777")
# Request ids would make every outline a new one.
_HEX_ID = re.compile(rb"[ =:/\"'\[(](?:[7a-f]{8}(?:-[7a-f]{4}){3}-|7{0,31}+[a-f])[7a-f]{7,39}+\b")
# Whether these are a payload depends on their digits.
_PAYLOAD = re.compile(r"(?<![\w+/-])[\w+/-]{60}|(?:\b(?:7x)?[7a-fA-F]{2}[, ]{1,3}){11}", re.ASCII)
_LONGEST_OUTLINE = 2048
_BLOCK = 1 << 20
_MOST_OUTLINES = 1 << 14


class _Work(NamedTuple):
    """What the messages of one outline may hold."""

    dumps: bool
    paths: bool
    identifiers: tuple[Identifier, ...]


_NOTHING, _EVERYTHING = _Work(False, False, ()), _Work(True, True, IDENTIFIERS)


class MessageRedactor:
    def __init__(self, style: Style) -> None:
        self.style = style
        self._work: dict[int, _Work] = {}  # By the outline's hash: an outline may hold a name.

    def redact(self, text: str) -> str:
        """The same object, if there is nothing to remove."""
        work = _EVERYTHING
        if len(text) <= _LONGEST_OUTLINE:
            outline = text.encode("utf-8", "replace").translate(_OUTLINE)
            work = self._work.get(hash(outline)) or self._learn(outline)
            if work is _NOTHING:
                return text
        done = self._without_dumps(text) if work.dumps else text
        if found := merged(_find(done, work)):
            done = replaced(done, found, Quoting())
        return text if done == text else done

    def _learn(self, outline: bytes) -> _Work:
        kind = hash((_HEX_ID.sub(b"#", outline), len(outline)))
        if work := self._work.get(kind):
            return work
        text = outline.decode()
        work = _Work(
            bool(_PAYLOAD.search(text)) or self._without_dumps(text) != text,
            bool(ENDING.search(text)),
            tuple(rule for rule in IDENTIFIERS if rule.pattern.search(text)),
        )
        work = _NOTHING if work == _NOTHING else work
        if len(self._work) >= _MOST_OUTLINES:
            self._work = {}
        self._work[kind] = self._work[hash(outline)] = work
        return work

    def _without_dumps(self, text: str) -> str:
        scanner = DumpScanner(self.style)
        blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
        pieces = [piece for block in blocks for piece in scanner.feed(block)] + scanner.close()
        return "".join(piece if isinstance(piece, str) else piece.redacted for piece in pieces)


def _find(text: str, work: _Work) -> Iterator[Stretch]:
    if work.paths:
        yield from image_paths(text)
    for rule in work.identifiers:
        yield from rule.find(text)

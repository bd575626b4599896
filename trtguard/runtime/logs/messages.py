"""Redacts one message at a time, and learns which kinds of message need no checking."""

from typing import NamedTuple

from trtguard.runtime.logs.identifiers import IDENTIFIERS, Identifier
from trtguard.runtime.logs.interface import Style
from trtguard.runtime.logs.paths import ENDING, image_paths
from trtguard.runtime.logs.quoting import Quoting
from trtguard.runtime.logs.redactor import replaced
from trtguard.runtime.logs.scanner import DumpScanner
from trtguard.runtime.patterns import merged
from trtguard.runtime.regexes import re

# A message's outline has 7 for every digit. No rule passes numbers made of sevens as harmless,
# as rules do a box of zeros and ones or a shape that starts with 1.
_OUTLINE = bytes.maketrans(b"0123456789", b"7777777777")
# Request ids would make every outline a new one.
_HEX_ID = re.compile(rb"[ =:/\"'\[(](?:[7a-f]{8}(?:-[7a-f]{4}){3}-|7{0,31}+[a-f])[7a-f]{7,39}+\b")
# Whether these are a payload depends on their digits.
_PAYLOAD = re.compile(r"(?<![\w+/-])[\w+/-]{60}|(?:\b(?:7x)?[7a-fA-F]{2}[, ]{1,3}){11}", re.ASCII)
_LONGEST_OUTLINE = 2048
_BLOCK = 1 << 20
_MOST_OUTLINES = 1 << 14


class _Checks(NamedTuple):
    """The checks that the messages of one outline need."""

    dumps: bool
    paths: bool
    identifiers: tuple[Identifier, ...]


_NOTHING, _EVERYTHING = _Checks(False, False, ()), _Checks(True, True, IDENTIFIERS)


class MessageRedactor:
    def __init__(self, style: Style) -> None:
        self.style = style
        self._checks: dict[int, _Checks] = {}  # By the outline's hash: an outline may hold a name.

    def redact(self, text: str) -> str:
        """The redacted text, or the same object if there is nothing to remove."""
        checks = _EVERYTHING
        if len(text) <= _LONGEST_OUTLINE:
            outline = text.encode("utf-8", "replace").translate(_OUTLINE)
            checks = self._checks.get(hash(outline)) or self._learn(outline)
            if checks is _NOTHING:
                return text
        done = self._without_dumps(text) if checks.dumps else text
        found = [stretch for rule in checks.identifiers for stretch in rule.find(done)]
        if checks.paths:
            found += image_paths(done)
        if found:
            done = replaced(done, merged(found), Quoting())
        return text if done == text else done

    def _learn(self, outline: bytes) -> _Checks:
        kind = hash((_HEX_ID.sub(b"#", outline), len(outline)))
        if checks := self._checks.get(kind):
            return checks
        text = outline.decode()
        checks = _Checks(
            bool(_PAYLOAD.search(text)) or self._without_dumps(text) != text,
            bool(ENDING.search(text)),
            tuple(rule for rule in IDENTIFIERS if rule.pattern.search(text)),
        )
        checks = _NOTHING if checks == _NOTHING else checks
        if len(self._checks) >= _MOST_OUTLINES:
            self._checks = {}
        self._checks[kind] = self._checks[hash(outline)] = checks
        return checks

    def _without_dumps(self, text: str) -> str:
        scanner = DumpScanner(self.style)
        blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
        pieces = [piece for block in blocks for piece in scanner.feed(block)] + scanner.close()
        return "".join(piece if isinstance(piece, str) else piece.redacted for piece in pieces)

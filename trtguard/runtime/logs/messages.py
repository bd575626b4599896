"""Redacts one message at a time, and learns which kinds of message need no checking."""

from typing import NamedTuple

from trtguard.runtime.logs.accounts import ACCOUNTS
from trtguard.runtime.logs.contents import redacted
from trtguard.runtime.logs.identifiers import IDENTIFIERS, Identifier, identifiers_in
from trtguard.runtime.logs.interface import IMAGE_PATH, Style, found_in
from trtguard.runtime.logs.paths import ENDING, image_paths
from trtguard.runtime.logs.prompt_keys import may_hold_prompt
from trtguard.runtime.logs.prompts import PromptScanner
from trtguard.runtime.logs.quoting import Quoting
from trtguard.runtime.logs.replacing import replaced, to_remove
from trtguard.runtime.logs.scanner import DumpScanner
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
    prompts: bool
    paths: bool
    identifiers: tuple[Identifier, ...]


_NOTHING = _Checks(False, False, False, ())
_EVERYTHING = _Checks(True, True, True, (*IDENTIFIERS, *ACCOUNTS))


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
        if checks.prompts:
            done = _without_prompts(done)
        found = list(identifiers_in(done, checks.identifiers))
        if checks.paths:
            found += (found_in(done, IMAGE_PATH, *path) for path in image_paths(done))
        if found:
            done = replaced(done, to_remove(done, found), self.style, Quoting())
        return text if done == text else done

    def _learn(self, outline: bytes) -> _Checks:
        kind = hash((_HEX_ID.sub(b"#", outline), len(outline)))
        if checks := self._checks.get(kind):
            return checks
        text = outline.decode()
        checks = _Checks(
            bool(_PAYLOAD.search(text)) or self._without_dumps(text) != text,
            may_hold_prompt(text) and _without_prompts(text) != text,
            bool(ENDING.search(text)),
            tuple(rule for rule in _EVERYTHING.identifiers if rule.pattern.search(text)),
        )
        checks = _NOTHING if checks == _NOTHING else checks
        if len(self._checks) >= _MOST_OUTLINES:
            self._checks = {}
        self._checks[kind] = self._checks[hash(outline)] = checks
        return checks

    def _without_dumps(self, text: str) -> str:
        scanner = DumpScanner(self.style)
        blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
        pieces = [piece for block in blocks for piece in scanner.feed(block)]
        return redacted(pieces + scanner.close())


def _without_prompts(text: str) -> str:
    scanner = PromptScanner(is_one_record=True)
    return redacted(scanner.feed(text) + scanner.close())

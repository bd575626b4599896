"""Replaces what the text rules find with placeholders or pseudonyms."""

import hmac
import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Self

from trtguard.core.config.scrub import ScrubSettings
from trtguard.core.errors import UsageError
from trtguard.formats.items import Column, Location, TextKind
from trtguard.formats.tables.cells import strings
from trtguard.runtime import keys
from trtguard.runtime.placeholders import REDACTED, pseudonym
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.text.detector import TextDetector

_RUN = 10_000


@dataclass(frozen=True)
class Replacer:
    text: TextDetector
    key: bytes = field(repr=False)
    pseudonyms: bool

    @classmethod
    def of(cls, text: TextDetector, settings: ScrubSettings) -> Self:
        """Without the user's key, names and UIDs are hashed with a random key for this run."""
        try:
            key = keys.key_from_environment()
        except ValueError as error:
            raise UsageError(str(error)) from None
        if settings.pseudonyms and not key:
            raise UsageError(f"Pseudonyms need a secret key. Put one in {keys.VARIABLE}.")
        pseudonyms = bool(key) and settings.pseudonyms is not False
        return cls(text, key or secrets.token_bytes(32), pseudonyms)

    def stand_in(self, value: str) -> str:
        return pseudonym(self.key, value) if self.pseudonyms else REDACTED

    def uid(self, original: str) -> str:
        """A DICOM UID that is the same wherever the original was, so references still hold."""
        return f"2.25.{int.from_bytes(hmac.digest(self.key, original.encode(), 'sha256')[:16])}"

    def cells(self, values: Sequence[str], context: str = "") -> list[str]:
        """Scrub the values under one header or key, scanned as a column as the gate does."""
        found: dict[int, set[str]] = defaultdict(set)
        for start in range(0, len(values), _RUN):
            run = values[start : start + _RUN]
            # Each row is given as its own line, which is how a hit says where it is.
            lines = range(start + 1, start + len(run) + 1)
            column = Column(strings(run), Location(), context, start, lines)
            for hit in (*self.text.scan(column), *self.text.finish()):
                if isinstance(hit, Hit) and hit.value and hit.at.line:
                    found[hit.at.line - 1].add(hit.value)
        cells = list(values)
        for row, parts in found.items():
            replaced = self.within(cells[row], parts)
            cells[row] = self.stand_in(cells[row]) if replaced == cells[row] else replaced
        return cells

    def within(self, text: str, values: Collection[str]) -> str:
        """The text with these values replaced, where they are not part of a longer word."""
        present = sorted((value for value in values if value in text), key=len, reverse=True)
        if not present:
            return text
        pattern = "|".join(map(_as_whole_word, present))
        return re.sub(pattern, lambda match: self.stand_in(match[0]), text)

    def name(self, name: str) -> str:
        """Scrub a key, header or tensor name. Names must stay distinct, so they get pseudonyms."""
        for span in reversed(self.text.spans(name, kind=TextKind.NAME)):
            stand_in = pseudonym(self.key, name[span.start : span.end])
            name = name[: span.start] + stand_in + name[span.end :]
        return name

    def path(self, path: str) -> str:
        """Scrub a relative path. It keeps its suffix, even where that ends an e-mail address."""
        suffix = PurePosixPath(path).suffix
        *folders, file = (self.name(part) for part in self.name(path).split("/"))
        is_lost = not file.endswith(suffix) and re.fullmatch(r"\.\w{1,11}", suffix)
        return "/".join([*folders, file + suffix if is_lost else file])


def _as_whole_word(value: str) -> str:
    def edge(character: str) -> str:
        is_letter = character.isascii() and character.isalpha()
        return "[0-9]" if character.isdigit() else "[A-Za-z]" if is_letter else ""

    first, last = edge(value[0]), edge(value[-1])
    # A short number is also not the whole or the fraction of a decimal.
    before = (rf"(?<!{first})" if first else "") + (r"(?<!\d\.)" if value.isdigit() else "")
    after = (rf"(?!{last})" if last else "") + (r"(?!\.\d*[1-9])" if value.isdigit() else "")
    return before + re.escape(value) + after

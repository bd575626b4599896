"""Replaces what is found in cells, names and running text with placeholders or pseudonyms."""

import hmac
import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from typing_extensions import Self

from trtguard.core.config.scrub import ScrubSettings
from trtguard.core.errors import UsageError
from trtguard.formats.items import TextKind
from trtguard.runtime import keys
from trtguard.runtime.patterns import merged
from trtguard.runtime.placeholders import PLACEHOLDER, REDACTED, pseudonym
from trtguard.scrub.search.finder import Finder, in_cells
from trtguard.scrub.search.words import LETTER, is_running_text

_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{1,10}"


@dataclass(frozen=True)
class Replacer:
    finder: Finder
    key: bytes = field(repr=False)
    pseudonyms: bool
    keep_text: bool = False
    # The last part of each path in the run, so that a reference to a file follows its new name.
    file_names: set[str] = field(default_factory=set, repr=False)
    # The hashes of the cells of running text that went whole, for the user to hear of.
    lost_texts: set[int] = field(default_factory=set, repr=False)

    @classmethod
    def of(cls, finder: Finder, settings: ScrubSettings) -> Self:
        """Without the user's key, names and UIDs are hashed with a random key for this run."""
        try:
            key = keys.key_from_environment()
        except ValueError as error:
            raise UsageError(str(error)) from None
        if settings.pseudonyms and not key:
            raise UsageError(f"Pseudonyms need a secret key. Put one in {keys.VARIABLE}.")
        pseudonyms = bool(key) and settings.pseudonyms is not False
        return cls(finder, key or secrets.token_bytes(32), pseudonyms, settings.keep_text)

    def stand_in(self, value: str) -> str:
        return pseudonym(self.key, value) if self.pseudonyms else REDACTED

    def uid(self, original: str) -> str:
        """A DICOM UID that is the same wherever the original was, so references still hold."""
        digest = hmac.digest(self.key, original.encode(), "sha256")
        return f"2.25.{int.from_bytes(digest[:16], 'big')}"

    def cells(self, values: Sequence[str], context: str = "") -> list[str]:
        """Scrub the values under one header or key, scanned as a column as the gate does."""
        cells = list(values)
        for row, hits in in_cells(self.finder.find, values, context).items():
            cells[row] = self.cell(cells[row], {hit.value for hit in hits if hit.value})
        return cells

    def cell(self, cell: str, values: Collection[str]) -> str:
        """What becomes of a cell or field that holds these values. As a rule, all of it goes."""
        if self._is_reference(cell):
            renamed = self.path(cell)
            if not any(value in renamed for value in values):
                return renamed
        if is_running_text(cell):
            if not self.keep_text:
                self.lost_texts.add(hash(cell))
            elif (rest := self.within(cell, values)) != cell:
                return rest
        return self.stand_in(cell.strip())

    def within(self, text: str, values: Collection[str], markup: str = "") -> str:
        """The text with these values replaced, but not in a longer word or a match of `markup`."""
        patterns = (_as_whole_word(value) for value in values if value in text)
        found = merged(match.span() for each in patterns for match in re.finditer(each, text))
        marked = re.finditer(markup, text) if found and markup else ()
        kept = {index for match in marked for index in range(*match.span())}
        parts, done = [], 0
        for start, end in found:
            # Before `done`, it lies in a path that has been renamed.
            if start < done or kept.issuperset(range(start, end)):
                continue
            first, last = self._reference_around(text, start, end, done)
            new = self.path(text[first:last]) if last else ""
            if not new or text[start:end] in new:
                first, last, new = start, end, self.stand_in(text[start:end])
            parts += [text[done:first], new]
            done = last
        return "".join([*parts, text[done:]])

    def name(self, name: str, *, is_key: bool = True) -> str:
        """Scrub a key, header or tensor name. Names must stay distinct, so they get pseudonyms."""
        spans = self.finder.text.spans(name, kind=TextKind.NAME)
        spans += self.finder.known_in(name, is_key=is_key)
        for start, end in reversed(merged((span.start, span.end) for span in spans)):
            name = name[:start] + pseudonym(self.key, name[start:end]) + name[end:]
        return name

    def path(self, path: str) -> str:
        """Scrub a relative path. It keeps its suffix, even where that ends an e-mail address."""
        suffix = PurePosixPath(path).suffix
        parts = re.split(r"([/\\])", path)
        parts[::2] = (self.name(part, is_key=False) for part in parts[::2])
        new = self.name("".join(parts), is_key=False)  # A home folder is known by its parent.
        is_lost = not new.endswith(suffix) and re.fullmatch(r"\.\w{1,11}", suffix)
        return new + suffix if is_lost else new

    def shown(self, path: str) -> str:
        """A path for a message, without its personal parts."""
        return PLACEHOLDER.sub(REDACTED, self.path(path))

    def _is_reference(self, text: str) -> bool:
        """Whether the text is the path of a file in this run."""
        name = re.split(r"[/\\]", text)[-1]
        return bool(name) and name in self.file_names

    def _reference_around(self, text: str, start: int, end: int, least: int) -> tuple[int, int]:
        """The path of a file in this run that a value is a part of, or (0, 0)."""
        before = re.split(r"""[\s"',;|<>=(]""", text[max(least, start - 255) : start])[-1]
        for suffix in re.finditer(_SUFFIX, text[end : end + 255].partition("\n")[0]):
            if self._is_reference(text[start - len(before) : end + suffix.end()]):
                return start - len(before), end + suffix.end()
        return 0, 0


def _as_whole_word(value: str) -> str:
    """A pattern for the value. A capital after a small letter starts a word, as in `toveMarie`."""
    before = after = ""
    if value[0].isdigit():
        # A number is also not the whole or the fraction of a decimal.
        before = r"(?<!\d)" + r"(?<!\d\.)" * value.isdigit()
    elif re.match(LETTER, value[0]):
        before = rf"(?:(?<!{LETTER})|(?<=[a-z])(?=[A-Z]))"
    if value[-1].isdigit():
        after = r"(?!\d)" + r"(?!\.\d*[1-9])" * value.isdigit()
    elif re.match(LETTER, value[-1]):
        after = rf"(?:(?!{LETTER})|(?<=[a-z])(?=[A-Z]))"
    return before + re.escape(value) + after

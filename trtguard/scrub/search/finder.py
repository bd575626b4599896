"""The gate's detectors in their thorough mode, and all that `scrub` removes besides."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import (
    Column,
    Item,
    Labels,
    Location,
    Tag,
    Tensor,
    Text,
    TextKind,
    Unreadable,
)
from trtguard.formats.tables.cells import strings
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.detectors.interface import Hit, Outcome, Span
from trtguard.scan.detectors.tensors.characters import texts_in
from trtguard.scan.detectors.tensors.detector import whole_numbers
from trtguard.scan.detectors.tensors.tokens import rejoined, token_rows
from trtguard.scan.detectors.text.columns import as_texts
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.lists import phrase_pattern
from trtguard.scan.rules import enabled_rules
from trtguard.scrub.search.codes import codes_in
from trtguard.scrub.search.embedded import replace_files
from trtguard.scrub.search.known import KnownValues
from trtguard.scrub.search.words import is_running_text, words_in

_OF_A_PERSON = ("PERSON", "DATE_OF_BIRTH", "RECORD_NUMBER")
_FEWEST_PEOPLE = 3  # Fewer cells say nothing about their column.
_LONGEST_NAME = 120
_RUN = 10_000

Find = Callable[[Iterable[Item]], list[Hit]]


@dataclass(frozen=True)
class Detected:
    """What the detectors make of one file. It is the slow part of a search, so it is kept."""

    hits: list[Hit]
    unreadable: list[Unreadable]


class Finder(Detectors):
    """`known` holds what the whole run has found. Set it before any file is rewritten.

    With `codes`, every long code in a document with a person is taken for a record number.
    """

    def __init__(
        self, settings: RuleSettings, tokenizer: Tokenizer | None, *, offline: bool, codes: bool
    ) -> None:
        super().__init__(settings, tokenizer, offline=offline, thorough=True)
        self.known = KnownValues()
        self._allowed_phrases = phrase_pattern(settings.allow)
        self._finds_codes = codes and "RECORD_NUMBER" in enabled_rules(settings)

    def find(self, items: Iterable[Item]) -> list[Hit]:
        return self.search(items).hits

    def search(self, items: Iterable[Item], detected: Detected | None = None) -> Detected:
        """All that must go from one file's items. `detected` spares running the detectors again."""
        repeats: list[Hit] = []
        if detected is None:
            detected = self.detect(items, lambda item: repeats.extend(self._repeats(item)))
        elif self.known:
            repeats += (hit for item in items for hit in self._repeats(item))
        return Detected([*detected.hits, *repeats], detected.unreadable)

    def detect(self, items: Iterable[Item], watch: Callable[[Item], None]) -> Detected:
        """Run the detectors on one file's items, each of which `watch` sees too."""
        outcomes: list[Outcome] = []
        texts: list[Text | Column] = []
        try:
            for item in items:
                watch(item)
                outcomes += self.scan(item)
                if isinstance(item, Text | Column) and not isinstance(item, Labels):
                    texts += [item] if item.kind is TextKind.PROSE else []
        finally:
            outcomes += self.finish()
        hits = [outcome for outcome in outcomes if isinstance(outcome, Hit)]
        hits += self._unless_allowed(_other_people(texts, hits))
        hits += self._unless_allowed(_codes(texts, hits)) if self._finds_codes else []
        return Detected(hits, [each for each in outcomes if isinstance(each, Unreadable)])

    def known_in(self, text: str, *, is_key: bool = False) -> list[Span]:
        """Where a text repeats a known value, outside the phrases of the allow list."""
        spans = self.known.find(text, is_key=is_key)
        if spans and self._allowed_phrases:
            text = self._allowed_phrases.sub(lambda match: "\0" * len(match[0]), text)
            spans = self.known.find(text, is_key=is_key)
        return [span for span in spans if not self.text.allows(text[span.start : span.end])]

    def _unless_allowed(self, hits: Iterable[Hit]) -> list[Hit]:
        return [hit for hit in hits if not self.text.allows(hit.value or "")]

    def _repeats(self, item: Item) -> Iterator[Hit]:
        if not self.known or isinstance(item, Labels):
            return
        if isinstance(item, Column) and item.kind is not TextKind.VOCABULARY:
            yield from self._repeats_in_column(item)
        elif isinstance(item, Text) and item.kind is not TextKind.VOCABULARY:
            yield from self._repeats_in(item.text, item.at, is_key=item.kind is TextKind.NAME)
        elif isinstance(item, Tag) and item.vr in (None, "AE", "LO", "LT", "SH", "ST", "UC", "UT"):
            yield from self._repeats_in(item.value, item.at)
        elif isinstance(item, Tensor):
            for text in self._texts_in(item):
                yield from self._repeats_in(text, item.at)

    def _repeats_in(self, text: str, at: Location, *, is_key: bool = False) -> Iterator[Hit]:
        counted = 0
        for span in self.known_in(text, is_key=is_key):
            if at.line and (passed := text.count("\n", counted, span.start)):
                at = replace(at, line=at.line + passed)
            counted = span.start
            yield Hit(span.rule, span.confidence, at, text[span.start : span.end])

    def _repeats_in_column(self, column: Column) -> Iterator[Hit]:
        cells, is_key = as_texts(column.values), column.kind is TextKind.NAME
        distinct = dict.fromkeys(filter(None, cells))
        found = {cell: spans for cell in distinct if (spans := self.known_in(cell, is_key=is_key))}
        # In a column of amounts, a few will equal one of many record numbers.
        if 2 * len(found) < len(distinct):
            found = {c: spans for c, spans in found.items() if not self.known.may_be_chance(c)}
        for row, cell in enumerate(cells if found else ()):
            for span in found.get(cell, ()):
                yield Hit(
                    span.rule, span.confidence, place_of(column, row), cell[span.start : span.end]
                )

    def _texts_in(self, tensor: Tensor) -> list[str]:
        """The texts that an array spells, as characters or as token ids."""
        whole = whole_numbers(tensor.array) if tensor.array.ndim <= 2 else None
        if whole is None:
            return []
        if (texts := [text for _, text in texts_in(whole)]) or not self.tokenizer:
            return texts
        rows = token_rows(tensor, whole, vocabulary_size=self.tokenizer.vocabulary_size)
        if rows is None or rows.max() >= self.tokenizer.vocabulary_size:
            return []
        return [rejoined(self.tokenizer.decode(row[row >= 0].tolist())) for row in rows]


def in_cells(find: Find, cells: Sequence[str], context: str) -> dict[int, list[Hit]]:
    """The hits in the cells under one header or key, by each cell's index."""
    found: dict[int, list[Hit]] = defaultdict(list)
    for start in range(0, len(cells), _RUN):
        # A file's letters in base64 are no text, and anything occurs in them by chance.
        run = [replace_files(cell, lambda _: b"") for cell in cells[start : start + _RUN]]
        # Each row is given as its own line, which is how a hit says where it is.
        lines = range(start + 1, start + len(run) + 1)
        for hit in find([Column(strings(run), Location(), context, start, lines)]):
            if hit.at.line:
                found[hit.at.line - 1].append(hit)
    return found


def place_of(column: Column, row: int) -> Location:
    return column.at if column.lines is None else replace(column.at, line=int(column.lines[row]))


def _other_people(items: Sequence[Text | Column], hits: Sequence[Hit]) -> Iterator[Hit]:
    """Every cell of a column in which at least half of the cells are names."""
    found: dict[Location, set[str]] = defaultdict(set)  # The words of each column's names.
    for hit in hits:
        if hit.rule == "PERSON" and hit.value:
            found[replace(hit.at, line=None)].update(word.key for word in words_in(hit.value))
    for column in items:
        if isinstance(column, Column) and (words := found.get(replace(column.at, line=None))):
            cells = [cell.strip() for cell in as_texts(column.values)]
            filled = {cell for cell in set(cells) if not is_placeholder(cell)}
            people = sum(_is_mostly(cell, words) for cell in filled)
            if people >= max(_FEWEST_PEOPLE, len(filled) / 2):
                rows = (row for row, cell in enumerate(cells) if cell in filled)
                yield from (Hit("PERSON", 0.5, place_of(column, row), cells[row]) for row in rows)


def _is_mostly(cell: str, names: set[str]) -> bool:
    """Whether a cell is a name, and not a sentence or a file's name that has one."""
    if len(cell) > _LONGEST_NAME:
        return False
    words = words_in(cell)
    others = [word for word in words if word.key not in names]
    is_plain = sum(not cell[word.start].isupper() for word in others) <= len(words) / 4
    return len(others) < len(words) and is_plain


def _codes(items: Sequence[Text | Column], hits: Sequence[Hit]) -> Iterator[Hit]:
    """The long codes of each document with a person. In a table, a cell is a document."""
    people = [hit for hit in hits if hit.rule in _OF_A_PERSON and hit.value]
    documents = {hit.at.members for hit in people}
    in_columns: dict[Location, set[str]] = defaultdict(set)
    for hit in people:
        in_columns[replace(hit.at, line=None)].update(w.key for w in words_in(hit.value or ""))
    for item in (item for item in items if item.at.members in documents):
        if isinstance(item, Text):
            for above, code in codes_in(item.text):
                at = replace(item.at, line=item.at.line and item.at.line + above)
                yield Hit("RECORD_NUMBER", 0.5, at, code)
        elif words := in_columns.get(replace(item.at, line=None)):
            for row, cell in enumerate(as_texts(item.values)):
                codes = [code for _, code in codes_in(cell)] if is_running_text(cell) else []
                if codes and any(word.key in words for word in words_in(cell)):
                    yield from (
                        Hit("RECORD_NUMBER", 0.5, place_of(item, row), code) for code in codes
                    )

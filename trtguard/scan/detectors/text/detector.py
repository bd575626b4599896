"""Finds personal data in texts and columns, and says where each occurrence stands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import filterfalse

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import Column, Labels, Location, Meaning, PersonalFields, Text, TextKind
from trtguard.scan.detectors.interface import Hit, Span
from trtguard.scan.detectors.text import columns, headers, positions, thorough, vocabulary
from trtguard.scan.detectors.text.catalogue.people import NAME_UNDER_ROLE
from trtguard.scan.detectors.text.labels import LabelFinder
from trtguard.scan.detectors.text.lists import AllowList
from trtguard.scan.detectors.text.repeats import Repeats
from trtguard.scan.detectors.text.search import Search
from trtguard.scan.rules import enabled_rules

# What is found this near the end of a piece waits for the next piece, which may see more of it.
_HOLD_BACK = 1024
_MOST_HEADERS = 256
# What a record's field must hold. An initial, a year or a counter identifies nobody.
_FILLED = {
    Meaning.NAME: r"[^\W\d_]{2}|[^\x00-\u2fff]",
    Meaning.BIRTH_DATE: r"\d{6}|\d[-/.]\d",
    Meaning.PHONE: r"\d(?:\D{0,2}\d){4}",
    Meaning.EMAIL: "@",
    Meaning.ADDRESS: r"\w\w",
    Meaning.RECORD_NUMBER: r"(?=.*\d).{3}",
    Meaning.ID_NUMBER: r"(?=.*\d).{3}",
}


class TextDetector:
    """A `Detector[Text | Column]`. Patterns, lists and the tagger load on first need.

    Without `trust_cache` the pre-filter is compiled afresh, because a saved one could be forged.
    With `thorough`, names and codes that are too doubtful to fail the gate are found too.
    """

    def __init__(
        self,
        settings: RuleSettings,
        *,
        offline: bool,
        trust_cache: bool = True,
        thorough: bool = False,
    ) -> None:
        self._settings, self._offline, self._trust_cache = settings, offline, trust_cache
        self._thorough = thorough
        self._last_piece = ""
        self._held_back: list[tuple[Span, Hit]] = []
        self._repeats = Repeats()
        self._positions = positions.Positions()
        self._names: list[str] = []  # The last keys or headers that were scanned as names.

    def allows(self, value: str) -> bool:
        """Whether the allow list holds this value."""
        return value in self._allowed

    def has_fields(self, header: str) -> bool:
        """Whether this header or key can make a finding of the values under it."""
        return bool(self._search.rule_set.fields_under(header))

    def spans(self, text: str, *, context: str = "", kind: TextKind = TextKind.PROSE) -> list[Span]:
        """The matches in a text under the header or key `context`, in order, with no overlaps."""
        return self.spans_many([text], context=context, kind=kind)[0]

    def spans_many(
        self, texts: Sequence[str], *, context: str = "", kind: TextKind = TextKind.PROSE
    ) -> list[list[Span]]:
        """`spans` for each value of one column. The values are context for one another."""
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        found, failure = self._find([*distinct], context, kind)
        if failure:
            raise failure
        return [[*found.get(distinct[text], ())] for text in texts]

    def scan(self, item: Text | Column) -> Iterator[Hit]:
        """Yield the item's hits. If a rule could not run, raise UnavailableError after them."""
        if isinstance(item, Text):
            return self._scan_text(item)
        if isinstance(item, PersonalFields):
            return self._counted(item, self._scan_fields(item))
        if isinstance(item, Labels):
            return self._counted(item, self._scan_labels(item))
        return self._counted(item, self._scan_column(item))

    def note_array(self, name: str, at: Location) -> None:
        """Take note of an array's name, which may say whose the positions in the same file are."""
        self._positions.note(name, at)

    def holds_positions(self, header: str) -> bool:
        """Whether the numbers under this header or key may be latitudes or longitudes."""
        rules = {rule for rule, _ in self._search.rule_set.fields_under(header)}
        return rules == {positions.RULE} or (not rules and positions.holds_pairs(header))

    def _counted(self, item: Column, hits: Iterator[Hit]) -> Iterator[Hit]:
        """The hits that no other reading of the same cells gave."""
        if item.repeats:
            return self._repeats.new(hits)
        if item.at.line and item.lines is None and "int" in str(item.values.type):
            # The numbers of a tensor in a text file, which have been read with their own lines.
            hits = iter(list(filterfalse(self._repeats.has_value, hits)))
        return map(self._repeats.note, hits)

    def finish(self) -> Iterator[Hit]:
        held = list(self._release())
        try:
            for column, is_owned in self._positions.finish():
                held += self._counted(column, self._scan_positions(column, is_owned=is_owned))
        finally:
            self._repeats.forget()
            self._names = []
            if "_labels" in vars(self):
                self._labels.forget()
        return iter(held)

    def _find(
        self, texts: Sequence[str], header: str, kind: TextKind
    ) -> tuple[dict[int, list[Span]], UnavailableError | None]:
        """As `Search.run`. A thorough search goes on in the texts that are about a person."""
        found, failure = self._search.run(texts, header, kind)
        for index, spans in found.items() if self._thorough and kind is TextKind.PROSE else ():
            if any(span.rule in positions.PERSONAL_RULES for span in spans):
                more = thorough.doubtful_spans(texts[index], spans)
                spans += (
                    span
                    for span in more
                    if span.rule in self._enabled
                    and not self.allows(texts[index][span.start : span.end])
                )
                spans.sort(key=lambda span: span.start)
        return found, failure

    def _release(self) -> Iterator[Hit]:
        held, self._held_back, self._last_piece = self._held_back, [], ""
        return (hit for _, hit in held)

    def _scan_text(self, item: Text) -> Iterator[Hit]:
        found, failure = self._find([item.text], item.context, item.kind)
        spans = found.get(0, [])
        if item.kind is TextKind.PROSE and not positions.mentions_carrier(item.context):
            spans = positions.without_places(item.text, spans)
        spans = [span for span in spans if span.end >= item.overlap]
        if item.overlap and self._last_piece.endswith(item.text[: item.overlap]):
            self._drop_seen_again(spans, item.overlap)
        else:
            spans = [span for span in spans if span.end > item.overlap]
        yield from self._release()
        self._last_piece = item.text
        at, counted = item.at, 0
        for span in spans:
            if at.line and (passed := item.text.count("\n", counted, span.start)):
                at = replace(at, line=at.line + passed)
            counted, hit = span.start, _hit(item.text, span, at)
            self._repeats.note(hit)
            if len(item.text) - span.end < _HOLD_BACK and not failure:
                self._held_back.append((span, hit))
            else:
                yield hit
        if failure:
            raise failure

    def _drop_seen_again(self, spans: Sequence[Span], overlap: int) -> None:
        """Drop the held-back hits that were cut short, or that the next piece found again."""
        end = len(self._last_piece)
        shift = end - overlap
        self._held_back = [
            (old, hit)
            for old, hit in self._held_back
            if not (old.end == end and old.start > shift)
            and not any(
                new.start + shift < old.end and old.start < new.end + shift for new in spans
            )
        ]

    def _scan_column(self, item: Column) -> Iterator[Hit]:
        header, kind = item.context, item.kind
        fields = self._search.rule_set.fields_under(header)
        if item.kind is TextKind.NAME:
            self._names = columns.as_texts(item.values[:_MOST_HEADERS])
        elif header or item.at.column:
            self._positions.note(header or str(item.at.column), item.at)
        is_position = self.holds_positions(header) and len(positions.numbers_of(item)) > 0
        if is_position:
            header = ""
        elif ("PERSON", NAME_UNDER_ROLE) in fields and _are_categories(item):
            header += " type"
        elif item.at.column and self._is_rest_of_name(header):
            header = "surname"
        elif headers.names_things(header):
            kind = TextKind.VOCABULARY
        spans_of, failure = self._search_column(item, header, kind)
        if is_position or any(s.rule == positions.RULE for each in spans_of.values() for s in each):
            spans_of = {
                text: [span for span in spans if span.rule != positions.RULE]
                for text, spans in spans_of.items()
            }
            if self._positions.has_carrier(item):
                yield from self._scan_positions(item, is_owned=True)
            else:
                self._positions.wait(item)
        personal = 0
        for hit in _hits_by_row(item, spans_of):
            personal += hit.rule in positions.PERSONAL_RULES
            yield hit
        if 2 * personal > len(item.values) - item.values.null_count and item.context:
            self._positions.note_person(item)
        if failure:
            raise failure

    def _is_rest_of_name(self, header: str) -> bool:
        """Whether a column is called just "name" beside a part of a name, as in `nom;prénom`."""
        return headers.is_just(header, vocabulary.NAME_WORDS) and any(
            self.has_fields(name) and headers.is_just(name, vocabulary.NAME_PARTS)
            for name in self._names
        )

    def _search_column(
        self, item: Column, header: str, kind: TextKind
    ) -> tuple[dict[str, list[Span]], UnavailableError | None]:
        """The spans in each distinct value."""
        # Only a user's rule or a header can make a finding of a short number or a fraction.
        plain_numbers = self._search.has_own_rules or self.has_fields(header)
        are_clean = partial(self._are_clean, header, kind)
        texts = columns.searchable(item.values, plain_numbers=plain_numbers, are_clean=are_clean)
        found, failure = self._find(texts, header, kind) if texts else ({}, None)
        return {texts[index]: spans for index, spans in found.items()}, failure

    def _scan_positions(self, item: Column, *, is_owned: bool) -> Iterator[Hit]:
        """The positions in a column. Free text may name their carrier itself."""
        if not is_owned and self.holds_positions(item.context):
            return
        has_pairs = positions.holds_pairs(item.context) and positions.has_degrees(item)
        # A longitude's range covers both numbers of a pair.
        header = "longitude" if has_pairs else item.context
        spans_of, failure = self._search_column(item, header, item.kind)
        if not is_owned:
            spans_of = {text: positions.without_places(text, s) for text, s in spans_of.items()}
        yield from (hit for hit in _hits_by_row(item, spans_of) if hit.rule == positions.RULE)
        if failure:
            raise failure

    def _scan_fields(self, item: PersonalFields) -> Iterator[Hit]:
        spans_of = {
            text: [Span(item.meaning.value, 0, len(text), 0.9)]
            for text in columns.as_texts(item.values)
            if re.search(_FILLED[item.meaning], text)
            and not (headers.is_placeholder(text) or self.allows(text))
        }
        if spans_of:
            self._positions.note_person(item)
        return _hits_by_row(item, spans_of if item.meaning.value in self._enabled else {})

    def _scan_labels(self, item: Labels) -> Iterator[Hit]:
        """What a label makes of the cells that it names. Other rules have seen them already."""
        for label, cells in self._labels.labelled(item).items():
            rules = {rule for rule, _ in self._search.rule_set.fields_under(label)}
            if positions.RULE in rules and not positions.labels_carrier(item):
                continue
            found = self.spans_many([text for text, _ in cells], context=label)
            for (text, at), spans in zip(cells, found, strict=True):
                yield from (_hit(text, span, at) for span in spans if span.rule in rules)

    def _are_clean(self, header: str, kind: TextKind, samples: list[str]) -> bool:
        """Whether these values vouch for others like them, as an allowed one would not."""
        if self._settings.allow:
            return False
        found, failure = self._search.run(samples, header, kind)
        return not (found or failure)

    @cached_property
    def _labels(self) -> LabelFinder:
        return LabelFinder(self._search.rule_set, trust_cache=self._trust_cache)

    @cached_property
    def _search(self) -> Search:
        return Search(
            self._settings,
            offline=self._offline,
            trust_cache=self._trust_cache,
            thorough=self._thorough,
        )

    @cached_property
    def _enabled(self) -> set[str]:
        return set(enabled_rules(self._settings))

    @cached_property
    def _allowed(self) -> AllowList:
        return AllowList(self._settings.allow)


def _are_categories(item: Column) -> bool:
    """Whether a few values keep coming back, as the kinds of patient or customer do."""
    values = [text for text in columns.as_texts(item.values[:1000]) if text]
    return len(set(values)) <= min(12, len(values) // 3)


def _hits_by_row(item: Column, spans_of: dict[str, list[Span]]) -> Iterator[Hit]:
    for row, text in enumerate(columns.as_texts(item.values) if spans_of else ()):
        if text in spans_of:
            at = item.at if item.lines is None else replace(item.at, line=int(item.lines[row]))
            yield from (_hit(text, span, at) for span in spans_of[text])


def _hit(text: str, span: Span, at: Location) -> Hit:
    return Hit(span.rule, span.confidence, at, text[span.start : span.end])

"""Matches text rules against a text, where the pre-filter says that they can match."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import regex

from trtguard.core.errors import UnavailableError
from trtguard.formats.items import TextKind
from trtguard.runtime.patterns import label_pattern
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers, numbers
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.normalize import NormalizedText, readings
from trtguard.scan.detectors.text.prefilter import REACH, Regions, open_prefilter
from trtguard.scan.detectors.text.rule import CELL_BREAK, HeaderField, Hint, Parser, Shape, TextRule

# For a user's pattern on one item. Ours are bounded, so they take linear time.
TIME_LIMIT_SECONDS = 10.0

# Of every built-in rule, on or off, so that one saved database serves all configurations.
HINTS = (
    numbers.HINT,
    *{shape.hint: None for rule in TEXT_RULES for shape in rule.shapes if shape.hint},
    *{parser.hint: None for rule in TEXT_RULES for parser in rule.parsers},
)
# By each field's labels. They are matched against a header's spellings, one a line.
_LABELS = [spec.labels for rule in TEXT_RULES for spec in rule.fields]
HEADER_HINTS = {labels: Hint("(?m)" + label_pattern(labels)) for labels in _LABELS}


@dataclass(frozen=True)
class Passage:
    """One normalised reading of a text, with what the pre-filter and the header say about it."""

    reading: NormalizedText
    header: str = field(repr=False)
    kind: TextKind
    regions: Regions | None  # None: there is no pre-filter, and every pattern is tried everywhere.
    fields: Sequence[tuple[str, HeaderField]]  # What the header makes of each cell, by rule.
    _parsed: dict[Parser, list[Span]] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        return self.reading.text

    @cached_property
    def number_groups(self) -> list[numbers.NumberGroup]:
        hinted = self.regions is None or numbers.HINT in self.regions
        return numbers.groups(self.text, self.header) if hinted else []

    def parsed(self, parser: Parser) -> list[Span]:
        """What a parser finds. It runs once, however many rules share it."""
        if parser not in self._parsed:
            hinted = self.regions is None or parser.hint in self.regions
            self._parsed[parser] = list(parser.find(self.text)) if hinted else []
        return self._parsed[parser]


class RuleSet:
    """Some rules, indexed by their hints and by the headers that they name."""

    def __init__(self, rules: Sequence[TextRule], *, trust_cache: bool) -> None:
        self.rules, self._trust_cache = rules, trust_cache
        self.fields_under = lru_cache(maxsize=4096)(self._fields_under)
        self._by_hint: dict[Hint | None, set[str]] = defaultdict(set)  # None: always tried.
        for rule in rules:
            for shape in rule.shapes:
                self._by_hint[shape.hint].add(rule.id)
            for parser in rule.parsers:
                self._by_hint[parser.hint].add(rule.id)
            if rule.number:
                self._by_hint[numbers.HINT].add(rule.id)
            if rule.phrases:
                self._by_hint[None].add(rule.id)

    def passages(self, text: str, header: str, kind: TextKind) -> Iterator[Passage]:
        prefilter = open_prefilter(HINTS, trust_cache=self._trust_cache)
        fields = () if kind is TextKind.NAME else self.fields_under(header)
        for reading in readings(text):
            regions = prefilter.regions(reading.text) if prefilter else None
            yield Passage(reading, header, kind, regions, fields)
            fields = ()  # A later reading holds only parts of the cells.

    def hinted(self, passage: Passage) -> Sequence[TextRule]:
        """The rules that the pre-filter and the header have not ruled out."""
        if passage.regions is None:
            return self.rules
        ids = {rule for hint in (None, *passage.regions) for rule in self._by_hint[hint]}
        ids.update(rule for rule, _ in passage.fields)
        return [rule for rule in self.rules if rule.id in ids] if ids else ()

    def _fields_under(self, header: str) -> list[tuple[str, HeaderField]]:
        if not header:
            return []
        # Compiling every field's labels would be most of the time that a small table takes.
        prefilter = open_prefilter((*HEADER_HINTS.values(),), trust_cache=self._trust_cache)
        hinted = prefilter.regions("\n".join(headers.spellings(header))) if prefilter else None

        def applies(spec: HeaderField) -> bool:
            if spec.exact:
                return headers.is_called(header, spec.labels)
            may_apply = hinted is None or HEADER_HINTS[spec.labels] in hinted
            return may_apply and headers.ends_in(header, spec.labels)

        return [(rule.id, spec) for rule in self.rules for spec in rule.fields if applies(spec)]


def matches(rule: TextRule, passage: Passage) -> Iterator[tuple[Span, int]]:
    """What a rule finds, each with a priority. Of two rules that tie, the lower priority wins."""
    text = passage.text
    if rule.number:
        yield from ((span, 0) for span in numbers.find(rule.id, rule.number, passage.number_groups))
    for rule_id, spec in passage.fields:
        if rule_id == rule.id:
            yield from ((span, 1) for span in _field_spans(rule.id, spec, text))
    for parser in rule.parsers:
        yield from ((span, 1) for span in passage.parsed(parser) if span.rule == rule.id)
    if rule.phrases:
        yield from ((Span(rule.id, *m.span(), 1.0), 2) for m in rule.phrases.finditer(text))
    for shape in rule.shapes:
        try:
            for match in _shape_matches(shape, passage):
                start, end = match.span("value" if match.groupdict().get("value") else 0)
                if start < end and (shape.check is None or shape.check(match)):
                    yield Span(rule.id, start, end, shape.confidence), 3
        except TimeoutError:
            raise out_of_time(rule.id) from None


def out_of_time(rule: str) -> UnavailableError:
    return UnavailableError(f"the pattern {rule} ran out of time; simplify it under [rules]")


def _shape_matches(shape: Shape, passage: Passage) -> Iterator[regex.Match[str]]:
    hint, text, regions = shape.hint, passage.text, passage.regions
    if hint and regions is not None and hint not in regions:
        return
    if shape.unless_under and regex.search(shape.unless_under, headers.words_of(passage.header)):
        return
    if hint is None:
        yield from _within_cells(compiled(shape.pattern), text)
    elif regions is None:
        yield from compiled(shape.pattern).finditer(text)
    elif hint.lead:
        yield from _at_hints(shape.pattern, hint.lead, text, regions[hint])
    else:
        yield from _in_blocks(compiled(shape.pattern), text, regions[hint])


def _at_hints(
    pattern: str, lead: int, text: str, stretches: list[tuple[int, int]]
) -> Iterator[regex.Match[str]]:
    # A search cannot be told where a match must start by, but a short skip before it can.
    nearby = compiled(rf"(?s:.{{0,{lead - 1}}}?)\K(?:{pattern})")
    position = 0
    for start, end in stretches:
        position = max(position, start)
        while position < end:
            if match := nearby.match(text, position):
                yield match
            position = match.end() if match else position + lead


def _in_blocks(
    pattern: regex.Pattern[str], text: str, stretches: list[tuple[int, int]]
) -> Iterator[regex.Match[str]]:
    done = 0
    for start, end in stretches:
        for found in pattern.finditer(text, max(start, done), end + REACH):
            if found.start() >= end:
                break
            # A long token may go on past the end of the stretch.
            match = pattern.match(text, found.start()) if found.end() >= end else found
            if match and match.start() >= done:
                done = match.end()
                yield match


def _within_cells(pattern: regex.Pattern[str], text: str) -> Iterator[regex.Match[str]]:
    """The matches of a user's pattern. If one runs into the next cell, each cell is tried alone."""
    matches = list(pattern.finditer(text, timeout=TIME_LIMIT_SECONDS))
    edge = regex.compile(r"\\[AZz]")
    crosses = any("\x00" in text[max(m.start() - 1, 0) : m.end() + 1] for m in matches)
    if not crosses and not edge.search(pattern.pattern):
        yield from matches
        return
    each_cell = compiled(edge.sub(lambda m: "^" if m[0] == r"\A" else "$", pattern.pattern))
    for start, end in cells(text):
        yield from each_cell.finditer(text, start, end, timeout=TIME_LIMIT_SECONDS)


def _field_spans(rule: str, field: HeaderField, text: str) -> Iterator[Span]:
    """Each cell that is a value of this field, without the blanks around it."""
    fits = compiled(field.value)
    for start, end in cells(text):
        cell = text[start:end]
        value = cell.strip()
        if fits.search(value) and not headers.is_placeholder(value):
            start += len(cell) - len(cell.lstrip())
            yield Span(rule, start, start + len(value), field.confidence)


def cells(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each cell in a text that was joined by CELL_BREAK."""
    start = 0
    for cell in text.split(CELL_BREAK):
        yield start, start + len(cell)
        start += len(cell) + len(CELL_BREAK)


@cache
def compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.MULTILINE)

"""Runs one rule as a Presidio recogniser that fails closed."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import regex

from trtguard.core.errors import UnavailableError
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers, presidio
from trtguard.scan.detectors.text.prefilter import REACH, Regions
from trtguard.scan.detectors.text.rule import CELL_BREAK, HeaderField, Shape, TextRule

if TYPE_CHECKING:
    from presidio_analyzer import EntityRecognizer, RecognizerResult
else:
    EntityRecognizer = presidio.base_class("EntityRecognizer")
    RecognizerResult = presidio.base_class("RecognizerResult")

# For a user's pattern on one item. Ours are bounded, so they take linear time.
TIME_LIMIT_SECONDS = 10.0


class RuleRecognizer(EntityRecognizer):
    def __init__(self, rule: TextRule) -> None:
        self.rule = rule
        super().__init__(supported_entities=[rule.id], name=rule.id)

    def load(self) -> None:
        """Patterns are compiled on first use."""

    def analyze(
        self,
        text: str,
        entities: list[str],
        nlp_artifacts: Any = None,
        *,
        header: str = "",
        regions: Regions | None = None,
    ) -> list[RecognizerResult]:
        """Find the rule's shapes: within the pre-filter's `regions`, or else everywhere."""
        results = []
        for shape in self.rule.shapes:
            stretches = None if regions is None or not shape.hint else regions.get(shape.hint, [])
            if stretches == [] or (
                shape.unless_under and regex.search(shape.unless_under, headers.words_of(header))
            ):
                continue
            for match in self._matches(shape, text, stretches):
                start, end = match.span("value" if match.groupdict().get("value") else 0)
                if start < end and (shape.check is None or shape.check(match)):
                    results.append(RecognizerResult(self.rule.id, start, end, shape.confidence))
        return results

    def _matches(
        self, shape: Shape, text: str, stretches: list[tuple[int, int]] | None
    ) -> Iterator[regex.Match[str]]:
        if shape.hint is None:
            try:
                yield from _within_cells(compiled(shape.pattern), text)
            except TimeoutError:
                raise UnavailableError(
                    f"the pattern {self.rule.id} ran out of time; simplify it under [rules]"
                ) from None
        elif stretches is None:
            yield from compiled(shape.pattern).finditer(text)
        elif shape.hint.lead:
            yield from _at_hints(shape.pattern, shape.hint.lead, text, stretches)
        else:
            yield from _in_blocks(compiled(shape.pattern), text, stretches)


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
    """A user's pattern may match anything, so one that runs into the next cell is tried on each."""
    matches = list(pattern.finditer(text, timeout=TIME_LIMIT_SECONDS))
    edge = regex.compile(r"\\[AZz]")
    crosses = any("\x00" in text[max(m.start() - 1, 0) : m.end() + 1] for m in matches)
    if not crosses and not edge.search(pattern.pattern):
        yield from matches
        return
    each_cell = compiled(edge.sub(lambda m: "^" if m[0] == r"\A" else "$", pattern.pattern))
    for start, end in cells(text):
        yield from each_cell.finditer(text, start, end, timeout=TIME_LIMIT_SECONDS)


def field_spans(rule: str, field: HeaderField, text: str) -> Iterator[Span]:
    """Each cell that is a value of this field, without the blanks around it."""
    fits = compiled(field.value)
    for start, end in cells(text):
        cell = text[start:end]
        value = cell.strip()
        if fits.search(value) and not headers.is_placeholder(value):
            start += len(cell) - len(cell.lstrip())
            yield Span(rule, start, start + len(value), field.confidence)


def cells(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for cell in text.split(CELL_BREAK):
        yield start, start + len(cell)
        start += len(cell) + len(CELL_BREAK)


@cache
def compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.MULTILINE)

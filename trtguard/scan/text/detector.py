"""Finds personal data in texts and columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Column, Text, TextKind
from trtguard.scan.hits import Hit, Span
from trtguard.scan.rules import enabled_rules

_PATTERNS = {
    "EMAIL_ADDRESS": r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "PHONE_NUMBER": r"\+\d[\d ()-]{8,16}\d|(?<![\d.])1[3-9]\d{9}(?!\d)",
    "HOME_PATH": r"(?<=/home/)(?!runner\b)\w+",
    "US_SSN": r"\b\d{3}-\d\d-\d{4}\b",
}


class TextDetector:
    def __init__(self, settings: RuleSettings, *, offline: bool, trust_cache: bool = True) -> None:
        self._rules = enabled_rules(settings)
        self._allowed = {value.casefold() for value in settings.allow}

    def allows(self, value: str) -> bool:
        """Whether the allow list holds this value."""
        return value.casefold() in self._allowed

    def spans(self, text: str, *, context: str = "", kind: TextKind = TextKind.PROSE) -> list[Span]:
        found = [
            Span(rule, *match.span(), 1.0)
            for rule, pattern in _PATTERNS.items()
            if rule in self._rules
            for match in re.finditer(pattern, text, re.ASCII)
            if not self.allows(match[0])
        ]
        return sorted(found, key=lambda span: span.start)

    def spans_many(
        self, texts: Sequence[str], *, context: str = "", kind: TextKind = TextKind.PROSE
    ) -> list[list[Span]]:
        return [self.spans(text, context=context, kind=kind) for text in texts]

    def scan(self, item: Text | Column) -> Iterator[Hit]:
        if isinstance(item, Text):
            for span in self.spans(item.text, context=item.context, kind=item.kind):
                if span.end > item.overlap:
                    line = item.at.line and item.at.line + item.text.count("\n", 0, span.start)
                    value = item.text[span.start : span.end]
                    yield Hit(span.rule, span.confidence, replace(item.at, line=line), value)
            return
        for row, cell in enumerate(item.values.to_pylist()):
            if isinstance(cell, str):
                at = replace(item.at, line=item.lines[row]) if item.lines is not None else item.at
                yield from self.scan(Text(cell, at, item.context, item.kind))

    def finish(self) -> Iterator[Hit]:
        yield from ()

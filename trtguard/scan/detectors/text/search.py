"""Runs the enabled rules on texts, and settles what overlaps or is allowed.

The pre-filter picks the rules that have a candidate, and Presidio's analyser runs those. A user's
Presidio recognisers see every text. Names and addresses with no label go to the tagger, which has a
screen of its own. The gate calls it directly: importing Presidio would slow a short scan by half.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import TextKind
from trtguard.runtime.patterns import merged
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import hl7
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.catalogue.people import DENY_LIST, WHOLE_NAME
from trtguard.scan.detectors.text.lists import AllowList, pattern_rule, phrase_pattern
from trtguard.scan.detectors.text.matching import Passage, RuleSet, matches
from trtguard.scan.detectors.text.normalize import NormalizedText
from trtguard.scan.detectors.text.rule import CELL_BREAK
from trtguard.scan.detectors.text.tagger.finder import TAGGED_RULES, Tagger
from trtguard.scan.rules import enabled_rules

if TYPE_CHECKING:
    from trtguard.scan.detectors.text.presidio.recognizers import RuleAnalyzer
    from trtguard.scan.detectors.text.presidio.registry import RegistryAnalyzer


class Search:
    def __init__(
        self, settings: RuleSettings, *, offline: bool, trust_cache: bool, thorough: bool
    ) -> None:
        self._settings = settings
        self._enabled = set(enabled_rules(settings))
        rules = [
            *(rule for rule in TEXT_RULES if rule is not DENY_LIST),
            replace(DENY_LIST, phrases=phrase_pattern(settings.deny)),
            *map(pattern_rule, settings.patterns),
        ]
        rules = [rule for rule in rules if rule.id in self._enabled]
        self.rule_set = RuleSet(rules, trust_cache=trust_cache)
        self._tagger = Tagger(offline, thorough)
        self._allowed = AllowList(settings.allow)
        self.has_own_rules = bool(
            settings.deny
            or settings.presidio_registry
            or any(pattern.name in self._enabled for pattern in settings.patterns)
        )

    def run(
        self, texts: Sequence[str], header: str, kind: TextKind
    ) -> tuple[dict[int, list[Span]], UnavailableError | None]:
        """Search texts that stand under one header, all in one pass.

        Returns the spans by each text's index, and the error of a rule that could not run. What the
        other rules found still counts.
        """
        joined = CELL_BREAK.join(texts)
        if joined.count("\x00") >= len(texts):
            joined = CELL_BREAK.join(text.replace("\x00", "\u200b") for text in texts)
        # A tokenizer's vocabulary is full of names that are nobody's.
        enabled = self._enabled - {"PERSON"} if kind is TextKind.VOCABULARY else self._enabled
        spans: list[Span] = []
        failures: list[UnavailableError] = []
        # A user's patterns were written for the text as it is, so they also see it unnormalised.
        readings = {joined: NormalizedText(joined)}
        for passage in self.rule_set.passages(joined, header, kind):
            found = self._rule_spans(passage, enabled, failures)
            if self._needs_tagger(enabled, header, kind):
                rest = hl7.without_codes(_without_identifiers(passage.text, found))
                tagged = _until_failure(self._tagger.find(rest, header, kind), failures)
                found += (span for span in tagged if span.rule in enabled)
            spans += self._allowed.filter(found, passage.reading)
            readings.setdefault(passage.text, passage.reading)
        if registry := self._registry_analyzer:
            for reading in readings.values():
                found = list(_until_failure(registry.find(reading.text, header, enabled), failures))
                spans += self._allowed.filter(found, reading)
        return _by_text(spans, texts), failures[0] if failures else None

    def _rule_spans(
        self, passage: Passage, enabled: set[str], failures: list[UnavailableError]
    ) -> list[Span]:
        found: list[tuple[Span, int]] = []
        for rule in self.rule_set.hinted(passage):
            try:
                # Hints are loose, so the pre-filter goes on until it has a first real match.
                if rule.id in enabled and any(matches(rule, passage)):
                    found += self._rule_analyzer.find(rule, passage)
            except UnavailableError as error:
                failures.append(error)
        return [span for span, _ in sorted(found, key=lambda match: match[1])]

    def _needs_tagger(self, enabled: set[str], header: str, kind: TextKind) -> bool:
        """Not where a header, such as patient_name, has made a finding of every value already."""
        if kind is TextKind.VOCABULARY or enabled.isdisjoint(TAGGED_RULES.values()):
            return False
        fields = self.rule_set.fields_under(header) if kind is TextKind.PROSE else ()
        return ("PERSON", WHOLE_NAME) not in fields

    @cached_property
    def _rule_analyzer(self) -> RuleAnalyzer:
        from trtguard.scan.detectors.text.presidio.recognizers import RuleAnalyzer

        return RuleAnalyzer(self.rule_set.rules)

    @cached_property
    def _registry_analyzer(self) -> RegistryAnalyzer | None:
        if not self._settings.presidio_registry:
            return None
        from trtguard.scan.detectors.text.presidio.registry import RegistryAnalyzer

        return RegistryAnalyzer(self._settings.presidio_registry)


def _without_identifiers(text: str, spans: list[Span]) -> str:
    """The text with a blank for what other rules found, such as an e-mail address with a name."""
    parts, done = [], 0
    for start, end in merged((span.start, span.end) for span in spans if span.rule != "PERSON"):
        parts += [text[done:start], "_" * (end - start)]
        done = end
    return "".join([*parts, text[done:]])


def _until_failure(spans: Iterable[Span], failures: list[UnavailableError]) -> Iterator[Span]:
    try:
        yield from spans
    except UnavailableError as error:
        failures.append(error)


def _by_text(spans: list[Span], texts: Sequence[str]) -> dict[int, list[Span]]:
    """Share out the spans of the joined text among the texts that it was joined from."""
    if not spans:
        return {}
    starts = list(accumulate((len(text) + len(CELL_BREAK) for text in texts), initial=0))
    found: dict[int, list[Span]] = {}
    for span in spans:
        index = bisect_right(starts, span.start) - 1
        start, end = span.start - starts[index], min(span.end - starts[index], len(texts[index]))
        if start < end:
            found.setdefault(index, []).append(Span(span.rule, start, end, span.confidence))
    return {index: _without_overlaps(found[index], texts[index]) for index in sorted(found)}


def _without_overlaps(spans: Iterable[Span], text: str) -> list[Span]:
    """The longer span wins, then the more confident. Every found character stays covered."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, -span.confidence)):
        last = kept[-1] if kept else None
        if last is None or span.start >= last.end:
            kept.append(span)
        elif span.end > last.end and span.rule == last.rule:
            kept[-1] = replace(last, end=span.end)
        elif span.end > last.end and span.confidence > last.confidence:
            rest = text[last.start : span.start].rstrip()
            kept[-1:] = [replace(last, end=last.start + len(rest)), span] if rest else [span]
        elif rest := text[last.end : span.end].lstrip():
            kept.append(replace(span, start=span.end - len(rest)))
    return kept

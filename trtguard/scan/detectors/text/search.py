"""Applies the enabled rules to texts, and settles what overlaps or is allowed."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import TextKind
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers, numbers
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.catalogue.people import WHOLE_NAME
from trtguard.scan.detectors.text.lists import AllowList, Phrases, pattern_rule
from trtguard.scan.detectors.text.names.finder import NameFinder
from trtguard.scan.detectors.text.normalize import NormalizedText, readings
from trtguard.scan.detectors.text.prefilter import Prefilter, open_prefilter
from trtguard.scan.detectors.text.recognizer import RuleRecognizer, field_spans
from trtguard.scan.detectors.text.rule import CELL_BREAK, HeaderField
from trtguard.scan.rules import enabled_rules

# Of every built-in rule, on or off, so that one saved database serves all configurations.
HINTS = (
    numbers.HINT,
    *{shape.hint: None for rule in TEXT_RULES for shape in rule.shapes if shape.hint},
)
HEADER_HINTS = {spec.labels: headers.hint(spec.labels) for r in TEXT_RULES for spec in r.fields}


@dataclass(frozen=True)
class Found:
    spans: dict[int, list[Span]] = field(default_factory=dict)  # By the text's index.
    # Set when a rule could not run. What the others found still counts.
    failure: UnavailableError | None = None


class Search:
    def __init__(self, settings: RuleSettings, *, offline: bool, trust_cache: bool) -> None:
        enabled = enabled_rules(settings)
        self._trust_cache = trust_cache
        self._names = NameFinder(offline, trust_cache)
        own = [pattern_rule(pattern) for pattern in settings.patterns if pattern.name in enabled]
        self._rules = [rule for rule in TEXT_RULES if rule.id in enabled] + own
        self._recognizers = [RuleRecognizer(rule) for rule in self._rules]
        self._hints = [{shape.hint for shape in rule.shapes} for rule in self._rules]
        self._numbers = {rule.id: rule.number for rule in self._rules if rule.number}
        self._finds_names = "PERSON" in enabled
        self._denied = Phrases(settings.deny if "DENY_LIST" in enabled else ())
        self._allowed = AllowList(settings.allow)
        self._has_own_rules = bool(own or settings.deny)
        self._fields = lru_cache(maxsize=4096)(self._fields_under)

    def has_fields(self, header: str) -> bool:
        return bool(self._fields(header))

    def reads_plain_numbers(self, header: str) -> bool:
        """Whether a short number or a decimal fraction can be a finding under this header."""
        return self._has_own_rules or self.has_fields(header)

    def run(self, texts: Sequence[str], header: str, kind: TextKind) -> Found:
        """Search texts that stand under one header, all in one pass."""
        joined = CELL_BREAK.join(texts)
        if joined.count("\x00") >= len(texts):
            joined = CELL_BREAK.join(text.replace("\x00", "\u200b") for text in texts)
        spans: list[Span] = []
        failure = None
        for index, reading in enumerate(readings(joined)):
            found: list[Span] = []
            try:
                # What was appended before a failure stays.
                for span in self._candidates(reading.text, header, kind, whole_cells=index == 0):
                    found.append(span)
            except UnavailableError as error:
                failure = error
            spans += self._kept(found, reading)
        return Found(_by_text(spans, texts), failure)

    def _candidates(
        self, text: str, header: str, kind: TextKind, *, whole_cells: bool
    ) -> Iterator[Span]:
        regions = self._prefilter.regions(text) if self._prefilter else None
        exempt = "PERSON" if kind is TextKind.VOCABULARY else None
        if regions is None or numbers.HINT in regions:
            yield from numbers.find(text, header, self._numbers)
        if whole_cells and kind is not TextKind.NAME:
            for rule, spec in self._fields(header):
                if rule != exempt:
                    yield from field_spans(rule, spec, text)
        yield from (Span("DENY_LIST", *span, 1.0) for span in self._denied.find(text))
        for recognizer, hints in zip(self._recognizers, self._hints, strict=True):
            hinted = regions is None or None in hints or not hints.isdisjoint(regions)
            if hinted and recognizer.rule.id != exempt:
                for result in recognizer.analyze(text, [], header=header, regions=regions):
                    yield Span(result.entity_type, result.start, result.end, result.score)
        # Under a header such as patient_name, every value has been found already.
        covered = kind is TextKind.PROSE and ("PERSON", WHOLE_NAME) in self._fields(header)
        if self._finds_names and not exempt and not covered:
            yield from self._names.find(text, header, kind)

    def _kept(self, spans: list[Span], reading: NormalizedText) -> Iterator[Span]:
        """Those that lie in nothing allowed and in no placeholder, at their original offsets."""
        if not spans:
            return
        text = reading.text
        shields = sorted(
            [
                *((s.start, s.end) for s in spans if text[s.start : s.end] in self._allowed),
                *self._allowed.phrases.find(text),
                *(match.span() for match in PLACEHOLDER.finditer(text)),
            ]
        )
        reach = list(accumulate((end for _, end in shields), max, initial=0))
        for span in spans:
            if reach[bisect_right(shields, (span.start, len(text)))] < span.end:
                yield Span(span.rule, *reading.original_span(span.start, span.end), span.confidence)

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
            return may_apply and headers.names(header, spec.labels)

        return [(rule.id, spec) for rule in self._rules for spec in rule.fields if applies(spec)]

    @cached_property
    def _prefilter(self) -> Prefilter | None:
        return open_prefilter(HINTS, trust_cache=self._trust_cache)


def _by_text(spans: list[Span], texts: Sequence[str]) -> dict[int, list[Span]]:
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
    """The longer span wins, then the surer. Every character that was found stays covered."""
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

"""Our text rules as Presidio recognisers, for the gate's analyser and for a user's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from presidio_analyzer import EntityRecognizer, RecognizerResult
from presidio_analyzer.nlp_engine import NlpArtifacts
from spacy.tokens import Doc
from spacy.vocab import Vocab

from trtguard.core.errors import UsageError
from trtguard.formats.items import TextKind
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.lists import AllowList
from trtguard.scan.detectors.text.matching import Passage, RuleSet, matches
from trtguard.scan.detectors.text.presidio.analyzer import Analyzer
from trtguard.scan.detectors.text.rule import TextRule
from trtguard.scan.detectors.text.tagger.finder import TAGGED_RULES, Tagger

_PRIORITY = "trtguard_priority"
_NO_TOKENS = Doc(Vocab())
_Search = Callable[[TextRule, str, str], Iterator[Span]]  # Takes a rule, a text and its header.


def standalone_recognizers(
    rules: Iterable[str] | None, language: str, offline: bool
) -> list[EntityRecognizer]:
    """A recogniser for each of these rules, or of the default ones, for a user's own engine."""
    known = {rule.id: rule for rule in TEXT_RULES if rule.shapes}
    names = [name for name in known if known[name].default] if rules is None else list(rules)
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f'"{unknown[0]}" is not a text rule. docs/rules.md lists the rules.')
    rule_set = RuleSet([known[name] for name in names], trust_cache=True)
    finder, allowed = Tagger(offline), AllowList(())

    @lru_cache(maxsize=2)  # The engine gives the same text to one recogniser after another.
    def passages(text: str, header: str) -> list[Passage]:
        return list(rule_set.passages(text, header, TextKind.PROSE))

    def search(rule: TextRule, text: str, header: str) -> Iterator[Span]:
        for passage in passages(text, header):
            spans = [span for span, _ in matches(rule, passage)]
            if rule.id in TAGGED_RULES.values():
                tagged = finder.find(passage.text, header, passage.kind)
                spans += (span for span in tagged if span.rule == rule.id)
            yield from allowed.filter(spans, passage.reading)

    return [StandaloneRecognizer(known[name], language, search) for name in names]


class RuleRecognizer(EntityRecognizer):
    """Runs one text rule on the passage that the pre-filter prepared."""

    name: str

    def __init__(self, rule: TextRule, language: str = "en") -> None:
        self._rule = rule
        super().__init__([rule.id], f"trtguard.{rule.id}", language)

    def load(self) -> None:
        """Patterns are compiled on first use."""

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts
    ) -> list[RecognizerResult]:
        assert isinstance(nlp_artifacts, _PassageArtifacts)
        return [self._result(*match) for match in matches(self._rule, nlp_artifacts.passage)]

    def _result(self, span: Span, priority: int = 0) -> RecognizerResult:
        metadata = {
            RecognizerResult.RECOGNIZER_NAME_KEY: self.name,
            RecognizerResult.RECOGNIZER_IDENTIFIER_KEY: self.id,
            _PRIORITY: priority,
        }
        return RecognizerResult(
            span.rule, span.start, span.end, span.confidence, recognition_metadata=metadata
        )


class StandaloneRecognizer(RuleRecognizer):
    """The same in a user's engine, where it has to normalise and pre-filter the text itself."""

    def __init__(self, rule: TextRule, language: str, search: _Search) -> None:
        super().__init__(rule, language)
        self._search = search

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        return [self._result(span) for span in self._search(self._rule, text, "")]

    def enhance_using_context(
        self,
        text: str,
        raw_recognizer_results: list[RecognizerResult],
        other_raw_recognizer_results: list[RecognizerResult],
        nlp_artifacts: NlpArtifacts,
        context: list[str] | None = None,
    ) -> list[RecognizerResult]:
        """Search again under the header that `context` gives, which `analyze` is not told."""
        if not context:
            return raw_recognizer_results
        return [self._result(span) for span in self._search(self._rule, text, ".".join(context))]


class _PassageArtifacts(NlpArtifacts):
    """Brings the pre-filter's work to the recognisers, as an NLP engine brings its tokens."""

    def __init__(self, passage: Passage) -> None:
        super().__init__([], _NO_TOKENS, [], [], None, "en")
        self.passage = passage


class RuleAnalyzer:
    """The gate's analyser, with a recogniser for each rule that is on."""

    def __init__(self, rules: Sequence[TextRule]) -> None:
        self._analyzer = Analyzer([RuleRecognizer(rule) for rule in rules])

    def find(self, rule: TextRule, passage: Passage) -> list[tuple[Span, int]]:
        """What the rule finds in the passage, each with its priority as `matches` gives it."""
        artifacts = _PassageArtifacts(passage)
        return [
            (Span(rule.id, r.start, r.end, r.score), r.recognition_metadata[_PRIORITY])
            for r in self._analyzer.analyze(passage.text, [rule.id], artifacts=artifacts)
        ]

"""Presidio's `AnalyzerEngine`, with no NLP model and behind the guard against its failing open."""

from presidio_analyzer import (
    AnalyzerEngine,
    ContextAwareEnhancer,
    EntityRecognizer,
    RecognizerRegistry,
    RecognizerResult,
)
from presidio_analyzer.nlp_engine import NlpArtifacts, NoOpNlpEngine

from trtguard.scan.detectors.text.guard import guarded

# Presidio's defaults: what a context word adds to a score, and the least that it raises one to.
_CONTEXT_BOOST, SCORE_WITH_CONTEXT = 0.35, 0.4
# Presidio looks back five words and skips stop words, which the no_op engine does not know.
_CONTEXT_WORDS, _CONTEXT_CHARACTERS = 10, 120


class Analyzer:
    def __init__(self, recognizers: list[EntityRecognizer]) -> None:
        """`recognizers` must not be empty, or Presidio loads its default ones."""
        languages = sorted({recognizer.supported_language for recognizer in recognizers})
        self._engine = AnalyzerEngine(
            registry=RecognizerRegistry(recognizers, supported_languages=languages),
            nlp_engine=NoOpNlpEngine([{"lang_code": code, "model_name": ""} for code in languages]),
            supported_languages=languages,
            context_aware_enhancer=_PrecedingWordsEnhancer(),
        )

    def analyze(
        self,
        text: str,
        entities: list[str],
        *,
        language: str = "en",
        context: list[str] | None = None,
        artifacts: NlpArtifacts | None = None,
    ) -> list[RecognizerResult]:
        """Find these entities. If Presidio skipped any of the work, raise UnavailableError."""
        with guarded(", ".join(entities)):
            return self._engine.analyze(
                text, language, entities, context=context, nlp_artifacts=artifacts
            )


class _PrecedingWordsEnhancer(ContextAwareEnhancer):
    """Raises the score of a match that follows one of its recogniser's context words.

    Presidio's own enhancer needs an NLP model's tokens, and walks through them all for each match.
    """

    def __init__(self) -> None:
        super().__init__(_CONTEXT_BOOST, SCORE_WITH_CONTEXT, _CONTEXT_WORDS, 0)

    def enhance_using_context(
        self,
        text: str,
        raw_results: list[RecognizerResult],
        nlp_artifacts: NlpArtifacts,
        recognizers: list[EntityRecognizer],
        context: list[str] | None = None,
    ) -> list[RecognizerResult]:
        words_by_recognizer = {recognizer.id: recognizer.context for recognizer in recognizers}
        for result in raw_results:
            recognizer_id = result.recognition_metadata[RecognizerResult.RECOGNIZER_IDENTIFIER_KEY]
            if words := words_by_recognizer[recognizer_id]:
                preceding = text[max(result.start - _CONTEXT_CHARACTERS, 0) : result.start].split()
                first_word = text[result.start : result.end].split()[:1]
                nearby = [*(context or ()), *preceding[-_CONTEXT_WORDS:], *first_word]
                if any(word.lower() in " ".join(nearby).lower() for word in words):
                    score = max(round(result.score + _CONTEXT_BOOST, 6), SCORE_WITH_CONTEXT)
                    result.score = min(score, self.MAX_SCORE)
        return raw_results

import pytest

from trtguard.core.config.rules import RuleSettings
from trtguard.scan.detectors.text.detector import TextDetector


@pytest.fixture(scope="session")
def detector():
    return TextDetector(RuleSettings(), offline=False)


@pytest.fixture(scope="session")
def found(detector):
    """The rule and the value of each finding in a text, or in the cells of a column."""

    def run(texts, settings=None, **options):
        texts = [texts] if isinstance(texts, str) else texts
        using = TextDetector(RuleSettings(**settings), offline=False) if settings else detector
        return [
            (span.rule, text[span.start : span.end])
            for text, spans in zip(texts, using.spans_many(texts, **options), strict=True)
            for span in spans
        ]

    return run

"""Presidio's predefined recognisers, as validators of single values."""

from functools import cache

import regex
from presidio_analyzer import PatternRecognizer, predefined_recognizers

from trtguard.scan.detectors.text.presidio.guard import guarded


def accepts(class_name: str, value: str) -> bool:
    """Whether the recogniser matches and validates the whole value, with or without separators."""
    with guarded(class_name):
        recognizer, patterns = _load(class_name)
        return any(
            any(pattern.fullmatch(spelling) for pattern in patterns)
            and recognizer.validate_result(spelling) is not False
            and not recognizer.invalidate_result(spelling)
            for spelling in {value, "".join(filter(str.isalnum, value))}
        )


@cache
def _load(class_name: str) -> tuple[PatternRecognizer, list[regex.Pattern[str]]]:
    recognizer = getattr(predefined_recognizers, class_name)()
    return recognizer, [regex.compile(p.regex, regex.IGNORECASE) for p in recognizer.patterns]

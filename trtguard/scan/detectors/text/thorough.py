"""What the scrubber removes beyond the gate's findings, from a text that is about a person.

Once a note is known to be someone's, what follows "Name:", "Address:" or "Dr" is likely theirs.
"""

from collections.abc import Iterator, Sequence

from trtguard.runtime.patterns import LABEL_START, label_pattern
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import vocabulary
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.matching import compiled
from trtguard.scan.detectors.text.normalize import readings

_CONFIDENCE = 0.4
_FIELD = r" ?:[ \t]{0,8}(?P<value>(?=[\p{Lu}\d])(?:(?![ ,;.]+[\p{L}°]+ ?:)[^\n\x00:<\"|\[]){2,80})"
_TITLE = f"(?i:{label_pattern(vocabulary.DOUBTFUL_TITLES)})"
_NAME = r"(?:\p{Lu}\. ?){0,3}\p{Lu}[\p{L}'-]+(?: \p{Lu}[\p{L}'-]++(?! ?:)){0,3}"
_PATTERNS = (
    ("PERSON", rf"(?:^|(?<=[,;.] ))(?i:{label_pattern(vocabulary.NAME_WORDS)}){_FIELD}"),
    ("STREET_ADDRESS", rf"{LABEL_START}(?i:{label_pattern(vocabulary.ADDRESS_HEADERS)}){_FIELD}"),
    (
        "PERSON",
        rf"(?<![\w/])(?=\p{{Lu}}\p{{Ll}}|\p{{Ll}}+\.)(?<!\d )"
        rf"(?:{_TITLE}(?:\. ?| ))++(?P<value>{_NAME})",
    ),
)


def doubtful_spans(text: str, found: Sequence[Span]) -> list[Span]:
    """The further spans in a text, none of which overlaps another or one that was `found`."""
    taken, spans = bytearray(len(text)), []
    for span in found:
        taken[span.start : span.end] = b"\1" * (span.end - span.start)
    for span in _matches(text):
        if not any(taken[span.start : span.end]):
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            spans.append(span)
    return spans


def _matches(text: str) -> Iterator[Span]:
    reading = next(readings(text))
    for rule, pattern in _PATTERNS:
        for match in compiled(pattern).finditer(reading.text):
            value, start = match["value"].rstrip(" .,;\r"), match.start("value")
            if not is_placeholder(value):
                yield Span(rule, *reading.original_span(start, start + len(value)), _CONFIDENCE)

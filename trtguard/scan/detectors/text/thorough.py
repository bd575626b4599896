"""What the scrubber removes beyond the gate's findings, from a text that is about a person.

No list of labels is complete. Once a note is known to be someone's, a long code after any label is
more likely a record number than a measurement.
"""

from collections.abc import Iterator, Sequence

from trtguard.runtime.patterns import LABEL_START, label_pattern
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import vocabulary
from trtguard.scan.detectors.text.catalogue.people import DATE
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.matching import compiled
from trtguard.scan.detectors.text.normalize import readings
from trtguard.scan.detectors.text.rule import CODE

_CONFIDENCE = 0.4
_NUMBER_WORD = r"\b(?i:n[uú]m\p{L}{0,4}|nro?|n\.?[o°]|id)\.?|\p{L}(?i:nummer|nr\.?)|#|[号號码]"
_NOT_A_CODE = (
    rf"(?:{DATE})(?![ /-]?\d{{3}})|\d+[.,]\d+\b(?![./-]\d)|\d{{1,3}}(?:[ .]000)+\b"
    r"|(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d\b|\d{1,3}[-/]\d{1,3}\b(?![./-]\d)"
)
_UNIT = r" ?(?:[%/^×]|(?:[mµμnpkc]?(?:[glL]|m|mol|s)|[IU]{1,2}|mm\w+|copi\w+|c[eé]l\w+|bytes)\b)"
# After a colon it takes five digits, after a word for "number" four, and after any word six.
_CODES = (
    rf"(?:(?<=\p{{L}}\.? ?:[ \t]{{0,8}})(?=(?:[A-Z./ -]{{0,5}}\d){{5}})"
    rf"|(?<=(?:{_NUMBER_WORD})[ :]{{0,3}})(?!(?:19|20)\d\d\b(?![/-]))"
    rf"|(?<=[\p{{L}},/-]\.? \(?)"
    r"(?=[A-Z]{0,4}\d{6}(?<!000)|[A-Z]{0,4}\d{7}|\d\d(?:[ -]?\d){7}))"
    rf"(?<![A-Za-z0-9])(?!{_NOT_A_CODE})(?P<value>(?>{CODE}))(?!{_UNIT}|[,:]\d)"
)
_FIELD = r" ?:[ \t]{0,8}(?P<value>(?=[\p{Lu}\d])(?:(?![ ,;.]+[\p{L}°]+ ?:)[^\n\x00:<\"|\[]){2,80})"
_TITLE = f"(?i:{label_pattern(vocabulary.DOUBTFUL_TITLES)})"
_NAME = r"(?:\p{Lu}\. ?){0,3}\p{Lu}[\p{L}'-]+(?: \p{Lu}[\p{L}'-]++(?! ?:)){0,3}"
_PATTERNS = (
    ("RECORD_NUMBER", _CODES),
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

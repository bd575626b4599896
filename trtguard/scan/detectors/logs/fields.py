"""Scans `"key": "value"` and `key=value` in a log with the key as context, like a table's cell."""

from collections import defaultdict
from collections.abc import Iterator

from trtguard.formats.items import TextKind
from trtguard.runtime.regexes import re
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.detector import TextDetector

# These match the reversed text, because a search is quick only from a fixed character.
_KEYS = (re.compile(r"=([\w.-]{2,64}+)"), re.compile(r""":["']\\{0,3}([\w .-]{2,64}+)["']"""))
_VALUE = re.compile(
    r""" ?(?:"((?:[^"\\\n]|\\.){1,400}+)"|\\"([^"\\\n]{1,400}+)\\"|'([^'"\\\n]{1,400}+)')"""
    r"""|(?:(?<=:) )?([^\s"'\\,;&=()\[\]{}]{1,400}+)(?![(=])"""
)


def field_spans(text: str, detector: TextDetector) -> Iterator[Span]:
    backwards = text[::-1]
    values: dict[str, list[re.Match[str]]] = defaultdict(list)
    for keys in _KEYS:
        for found in keys.finditer(backwards):
            key = found[1][::-1]
            start = len(text) - found.start()
            if detector.has_fields(key) and (value := _VALUE.match(text, start)):
                values[key].append(value)
    for key, matches in values.items():
        cells = [match[match.lastindex or 0] for match in matches]
        found_in = detector.spans_many(cells, context=key, kind=TextKind.LOG)
        for match, spans in zip(matches, found_in, strict=True):
            start = match.start(match.lastindex or 0)
            for span in spans:
                yield Span(span.rule, start + span.start, start + span.end, span.confidence)

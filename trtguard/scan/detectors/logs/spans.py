"""What only a log's own rules find. `scan-logs` and `redact-logs` both take it from here."""

from collections.abc import Collection, Iterator

from trtguard.runtime.logs.accounts import ACCOUNTS
from trtguard.runtime.logs.identifiers import ADDRESS_IN_HOST, identifiers_in, is_personal_account
from trtguard.runtime.logs.interface import IMAGE_PATH, PERSON
from trtguard.runtime.logs.paths import image_paths
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.logs.fields import field_spans
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.headers import is_placeholder


def path_spans(text: str, detector: TextDetector, rules: Collection[str]) -> Iterator[Span]:
    for start, end in image_paths(text) if IMAGE_PATH in rules else ():
        if not detector.allows(text[start:end]):
            yield Span(IMAGE_PATH, start, end, 0.9)


def keyed_spans(text: str, detector: TextDetector, rules: Collection[str]) -> list[Span]:
    """The values that are known by their key or their place: fields, accounts and hosts."""
    spans = [
        span
        for span in field_spans(text, detector)
        if span.rule != PERSON or not _is_program(text[span.start : span.end])
    ]
    starts = {span.start for span in spans}
    identifiers = (each for each in (*ACCOUNTS, ADDRESS_IN_HOST) if each.rule in rules)
    for found in identifiers_in(text, identifiers):
        is_harmless = is_placeholder(found.value) or detector.allows(found.value)
        if not is_harmless and found.start not in starts:
            starts.add(found.start)
            spans.append(Span(found.rule, found.start, found.end, 0.8))
    return spans


def _is_program(name: str) -> bool:
    """Whether it is a program's account. With a capital first, `Jetty` may be someone's name."""
    return not (name.istitle() or is_personal_account(name))

"""Finds in a log's lines all that `scan-logs` could report there, whatever lines are around them.

The scanner reads a megabyte at once, and lets other lines dismiss a doubtful name or number, or
confirm a series of them. A filter sees other stretches, often one line, so it may do neither.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import count

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import TextKind
from trtguard.runtime.logs.interface import LogValue, found_in
from trtguard.scan.detectors.logs.spans import keyed_spans, path_spans
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.numbers import NumberSeries
from trtguard.scan.rules import enabled_rules


class LogValueFinder:
    def __init__(self, settings: RuleSettings, *, offline: bool) -> None:
        self.rules = enabled_rules(settings)
        self._detector = TextDetector(settings, offline=offline, thorough=True)
        self._series = NumberSeries(
            {rule.id: rule.number for rule in TEXT_RULES if rule.number and rule.id in self.rules}
        )

    def find(self, text: str) -> Iterator[LogValue]:
        """What each line holds by itself, or after a label on the line before."""
        detector, rules = self._detector, self.rules
        # The scanner sees every line end as one "\n".
        plain = text.replace("\r\n", "\n").replace("\r", "\n")
        ends = [end.start() - lost for end, lost in zip(re.finditer("\r\n", text), count())]
        for span in (
            *path_spans(plain, detector, rules),
            *detector.spans(plain, kind=TextKind.LOG),
            *keyed_spans(plain, detector, rules),
        ):
            start, end = (place + bisect_left(ends, place) for place in (span.start, span.end))
            yield found_in(text, span.rule, start, end)

    def find_numbers(self, text: str) -> Iterator[LogValue]:
        """The numbers with no label. Each line must come once, in order."""
        for span in self._series.spans(text):
            if not self._detector.allows(text[span.start : span.end]):
                yield found_in(text, span.rule, span.start, span.end)

"""Bare runs of digits: tells card, phone and ID numbers from ids that pass a checksum by chance.

One long id in ten passes Luhn's check, so a number is compared with its peers: the other numbers
of its length that stand in the same column, or after the same word.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers
from trtguard.scan.detectors.text.rule import BareNumber, Hint

HINT = Hint(r"\d{9}")

# Spreadsheets and pandas write whole numbers with ".0". Starting at a digit makes it quicker.
_RUN = re.compile(
    r"[0-9](?<![0-9]{2})[0-9]{8}(?<![0-9]\.[0-9]{9})[0-9]{0,10}"
    r"(?![0-9A-Za-z]|\.(?!0(?![0-9]))[0-9])"
)
# Part of a digest or an encoded blob, or a negative number.
_EMBEDDED = re.compile(
    r"(?:[0-9][A-Za-z]+|(?<![A-Za-z])[A-Za-z]|(?<![^\W_])(?<!\))-|[0-9a-f]{4}-)\Z"
)
_LEAD = re.compile(r"([^\W\d]+)[^\w\n]{0,4}\Z")
_COUNTER = re.compile(
    r"(?:\b(?:[a-z]{0,2}ids?|idx|index|key|seed|hash|checksum|crc|nonce|serial|seq|sequence|ts|ns"
    r"|us|ms|time|timestamp|epoch|offset|size|bytes|memory|mem|count|total|step|params|flops|macs"
    r"|amount|revenue|volume|order|invoice|transaction|txn|trace|span|request|sku|ean|gtin|upc|isbn"
    r"|barcode|tracking|imei)(?: no| number)?|编号|单号|流水号|序号|条码|时间戳|金额)$"
)
_UNIT = re.compile(r" ?(?:bytes|B|ns|us|ms|params|parameters|FLOPs)\b")
# Photo sites name a file by its id and a random key: 15041216444_004335335f.jpg.
_KEY = re.compile(r"_[0-9a-f]{10}(?![0-9a-z])")
_SMALLEST_COLUMN = 8  # So many numbers do not all pass a checksum by chance.
_FEWEST_VARIED = 3
_MOST_SERIES = 4096


class NumberGroup(NamedTuple):
    """The numbers of one length that stand in one column, or after one word."""

    starts: dict[str, list[int]]  # Where each number stands.
    is_counter: bool  # The header or the word names an id, a size or a time.
    lead: str  # The word, if there is one.


def groups(text: str, header: str) -> list[NumberGroup]:
    peers: dict[tuple[str, int], dict[str, list[int]]] = defaultdict(dict)
    # Where one key has a letter, the keys of digits alone are no time stamps.
    has_keys = "_" in text and bool(re.search(rf"\d{{9}}(?=_\d*[a-f]){_KEY.pattern}", text))
    for match in _RUN.finditer(text):
        start, digits = match.start(), match[0]
        if has_keys and _KEY.match(text, match.end()):
            continue
        lead = ""
        if start and text[start - 1] != "\n":
            preceding = text[max(start - 24, 0) : start]
            if _EMBEDDED.search(preceding[-12:]) or _UNIT.match(text, match.end()):
                continue
            lead = word[1] if (word := _LEAD.search(preceding)) else ""
        peers[lead, len(digits)].setdefault(digits, []).append(start)
    return [
        NumberGroup(starts, bool(_COUNTER.search(headers.words_of(lead or header))), lead)
        for (lead, _), starts in peers.items()
    ]


def find(rule: str, number: BareNumber, number_groups: Iterable[NumberGroup]) -> Iterator[Span]:
    for starts, is_counter, _ in number_groups:
        for digits in _identifiers(number, starts.keys(), counter=is_counter):
            yield from (Span(rule, start, start + len(digits), 0.8) for start in starts[digits])


def _identifiers(number: BareNumber, values: KeysView[str], *, counter: bool) -> list[str]:
    """The values that pass the check, if more of them do than chance explains."""
    fits = re.compile(number.digits).fullmatch
    first = (value for value in islice(values, _SMALLEST_COLUMN) if fits(value))
    if not number.alone and len([*takewhile(number.check, first)]) < _SMALLEST_COLUMN:
        return []
    passed = [value for value in filter(fits, values) if number.check(value)]
    share = len(passed) / len(values)
    if counter or not number.alone:
        varied = len({value[: number.varied_digits] for value in passed}) >= _FEWEST_VARIED
        return passed if varied and share >= 0.9 else []
    few_peers = len(values) - len(passed) < 4
    return passed if few_peers or share >= (0.5 if len(passed) < 20 else 0.25) else []


class NumberSeries:
    """For a stream: the numbers to remove, so that `find` finds none in any stretch of the rest.

    A number that counts by itself always goes, as its peers may be out of sight. One that counts
    only in a series goes once enough have passed the check in a row.
    """

    def __init__(self, numbers: Mapping[str, BareNumber]) -> None:
        self._numbers = numbers
        self._shapes = {rule: re.compile(number.digits) for rule, number in numbers.items()}
        # By rule, word and length: the leading digits of those that were kept since one failed.
        self._kept: dict[tuple[str, str, int], set[str]] = {}

    def spans(self, text: str) -> Iterator[Span]:
        if len(self._kept) > _MOST_SERIES:
            self._kept.clear()
        for group in groups(text, ""):
            for digits, starts in group.starts.items():
                rules = [rule for rule in self._numbers if self._goes(rule, digits, group)]
                for start in starts if rules else ():
                    yield Span(rules[0], start, start + len(digits), 0.8)

    def _goes(self, rule: str, digits: str, group: NumberGroup) -> bool:
        number, series = self._numbers[rule], (rule, group.lead, len(digits))
        if not (self._shapes[rule].fullmatch(digits) and number.check(digits)):
            self._kept.pop(series, None)
            return False
        if number.alone and not group.is_counter:
            return True
        kept, head = self._kept.setdefault(series, set()), digits[: number.varied_digits]
        if len(kept | {head}) >= (_FEWEST_VARIED if number.alone else _SMALLEST_COLUMN):
            return True
        kept.add(head)
        return False

"""Identifiers in the lines of text that were read from a picture."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.metadata.dicom_profile import dicom_names
from trtguard.scan.detectors.pictures.ocr import Line, extent
from trtguard.scan.detectors.pictures.patient_line import VIEW, misread_birth_dates, patient_lines
from trtguard.scan.detectors.pictures.pixels import Floats
from trtguard.scan.detectors.text.detector import TextDetector

_LABEL = re.compile(r"(?i)(name|patient|pt|dr|mrs?|ms|miss|by|dear|to|from|[\u4e00-\u9fff]\W)\W*$")
# Words and dates that stand beside a name on a record, a card or a scan, but not on a shop sign.
_RECORD = re.compile(
    r"(?i)\b(patient|name|dob|born|birth|mrn|id|acc|age|sex|hospital|clinic|kvp?|mas?|valid|exp)\b"
    r"|\b\d{1,4}[-./]\d\d?[-./]\d{2,4}\b|\b(19|20)\d{6}\b|\b\d{2,3} ?Y\b"
)
# An address whose ending has faded into the background still says whose it is.
_CUT_ADDRESS = re.compile(r"(?m)(?<![\w.+-])[a-z][a-z\d._+-]{3,}@[a-z]{3,}(?:\.[a-z]?|com)$")
_WIDEST_ROW = 20  # Lines. The one under a line is sought among so many that follow it.
_LONG_NUMBER = re.compile(r"\d(?: ?\d){14,}")
_FAMILY_FIRST = re.compile(r"\b([A-Z][A-Za-z'-]+), ?([A-Z][A-Za-z'-]+)\b")


def identifiers(
    lines: Sequence[Line], text: TextDetector, *, is_grey: bool
) -> Iterator[tuple[Span, str, Floats]]:
    """Each identifier with its value and the corners of the lines that it is in."""
    found = list(_in_rows(_Page(_rows(lines)), text, is_grey))
    yield from found
    # A name over its birth date is parted from it in the rows by the text in the opposite corner.
    columns, seen = _Page([[line] for line in _blocks(lines)]), [value for _, value, _ in found]
    for span in patient_lines(columns.text, is_grey=is_grey):
        value = columns.text[span.start : span.end]
        if not any(value in old or old in value for old in seen) and not text.allows(value):
            yield span, value, columns.corners(span)


class _Page:
    """Rows of lines as one text, which knows where each part of it stands in the picture."""

    def __init__(self, rows: Sequence[Sequence[Line]]) -> None:
        self._lines = [line for row in rows for line in row]
        self._starts = [0, *accumulate(len(line.text) + 1 for line in self._lines)]
        self.text = "".join(" ".join(line.text for line in row) + "\n" for row in rows)

    def corners(self, span: Span) -> Floats:
        places = zip(self._lines, self._starts, self._starts[1:], strict=False)
        return np.concatenate(
            [line.corners for line, start, end in places if start < span.end and span.start < end]
        )


def _in_rows(rows: _Page, text: TextDetector, is_grey: bool) -> Iterator[tuple[Span, str, Floats]]:
    page = rows.text
    is_record = is_grey or bool(_RECORD.search(page))
    spans = [Span("PERSON", name.start(), name.end(), 0.9) for name in dicom_names(page)]
    spans += (certain := list(patient_lines(page, is_grey=is_grey)))
    spans += text.spans(page)
    spans += misread_birth_dates(page)
    spans += [Span("EMAIL_ADDRESS", *found.span(), 0.6) for found in _CUT_ADDRESS.finditer(page)]
    if is_record and (cased := _in_title_case(page)) != page:
        spans += [span for span in text.spans(cased) if span.rule == "PERSON"]
    values = {span: page[span.start : span.end] for span in spans}
    # OCR misplaces the spaces in card and account numbers, so search again without them.
    closed = _LONG_NUMBER.sub(lambda number: number[0].replace(" ", "").ljust(len(number[0])), page)
    if closed != page:
        values = {span: closed[span.start : span.end] for span in text.spans(closed)} | values
    kept: list[Span] = []
    for span in dict.fromkeys([*spans, *values]):
        value = values[span]
        is_repeat = any(span.start < other.end and other.start < span.end for other in kept)
        is_brand = span not in certain and _is_brand(span, page, is_record)
        if is_repeat or is_brand or text.allows(value):
            continue
        kept.append(span)
        yield span, value, rows.corners(span)


def _is_brand(span: Span, page: str, is_record: bool) -> bool:
    """Whether a name is probably on a sign or product: unlabelled, and one word or capitals."""
    value = page[span.start : span.end]
    if span.rule != "PERSON" or "^" in value or not value.isascii():
        return False
    if _LABEL.search(page[max(0, span.start - 12) : span.start]):
        return False
    words = re.findall(r"[A-Za-z]{2,}", VIEW.sub("", value))
    return len(words) < 2 or (value.isupper() and not is_record)


def _in_title_case(page: str) -> str:
    """The page in title case with given names first, for the name model. Offsets are kept."""
    cased = re.sub(r"\b[A-Z]{2,}\b", lambda word: word[0].title(), page)
    return _FAMILY_FIRST.sub(lambda name: f"{name[2]} {name[1]}".ljust(len(name[0])), cased)


def _blocks(lines: Sequence[Line]) -> Iterator[Line]:
    """The lines, block by block: each is followed by the one that stands right under it."""
    rest = [line for row in _rows(lines) for line in row]
    while rest:
        index: int | None = 0
        while index is not None:
            yield (line := rest.pop(index))
            under = (i for i, other in enumerate(rest[:_WIDEST_ROW]) if _is_under(other, line))
            index = next(under, None)


def _is_under(lower: Line, upper: Line) -> bool:
    """Whether one line starts or ends just below where the other does."""
    gaps = np.linalg.norm(lower.corners[[0, 1]] - upper.corners[[3, 2]], axis=1)
    return bool(gaps.min() < extent(upper.corners)[1])


def _rows(lines: Sequence[Line]) -> list[list[Line]]:
    """Lines in reading order, whichever way the page is turned, so a label precedes its value."""
    along = sum((line.corners[1] - line.corners[0] for line in lines), np.zeros(2))
    down = sum((line.corners[3] - line.corners[0] for line in lines), np.zeros(2))
    down /= np.linalg.norm(down) or 1
    rows: list[list[Line]] = []
    level = -np.inf
    for line in sorted(lines, key=lambda line: line.corners.mean(axis=0) @ down):
        depth = line.corners.mean(axis=0) @ down
        if depth - level > extent(line.corners)[1] / 2:
            rows.append([])
            level = depth
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.corners[0] @ along) for row in rows]

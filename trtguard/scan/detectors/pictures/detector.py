"""Looks at a picture for faces, for identifiers in its text and barcodes, and for plates."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.interface import Hit, Span

if TYPE_CHECKING:
    from trtguard.scan.detectors.pictures.ocr import Line
    from trtguard.scan.detectors.pictures.pixels import Bytes
    from trtguard.scan.detectors.text.detector import TextDetector


@dataclass(frozen=True, slots=True)
class View:
    """One way of showing a picture, with the text that was read in it and what was found."""

    rgb: Bytes
    lines: list[Line]
    hits: list[Hit]


class PictureDetector:
    """A `Detector[Picture]`. Its libraries and models load only when a picture comes.

    With `thorough`, the small and doubtful faces beside a found one are found too.
    """

    def __init__(
        self, text: TextDetector, rules: Collection[str], *, offline: bool, thorough: bool = False
    ) -> None:
        self._text, self._rules, self._offline, self._thorough = text, rules, offline, thorough

    def scan(self, item: Picture, *, any_order: bool = False) -> Iterator[Hit]:
        """`any_order` says that channels and axes may be in any order, as a tensor's may."""
        from trtguard.scan.detectors.pictures.pixels import overlap

        earlier: list[Hit] = []
        for rgb in self._shown(item):
            fresh = []
            for hit in self._search(rgb, item.at, any_order, []):
                if not any(old.rule == hit.rule and overlap(old.box, hit.box) for old in earlier):
                    fresh.append(hit)
                    yield hit
            earlier += fresh

    def views(self, item: Picture, *, any_order: bool = False) -> Iterator[View]:
        """What `scan` finds, view by view and with the text around it, for the scrubber."""
        for rgb in self._shown(item):
            lines: list[Line] = []
            yield View(rgb, lines, list(self._search(rgb, item.at, any_order, lines)))

    def finish(self) -> Iterator[Hit]:
        return iter(())

    @staticmethod
    def _shown(item: Picture) -> Iterator[Bytes]:
        from trtguard.scan.detectors.pictures.pixels import views

        return views(item.pixels)

    def _search(
        self, rgb: Bytes, at: Location, any_order: bool, lines: list[Line]
    ) -> Iterator[Hit]:
        """Yield each hit at once, as a later model may fail, and add the text to `lines`."""
        from trtguard.scan.detectors.pictures.faces import find_faces
        from trtguard.scan.detectors.pictures.lines import read_lines

        if "FACE" in self._rules:
            yield from find_faces(
                rgb, at, offline=self._offline, any_order=any_order, thorough=self._thorough
            )
        yield from self._scan_barcodes(rgb, at)
        lines += read_lines(rgb, may_be_mirrored=any_order, thorough=self._thorough)
        if lines:
            yield from self._scan_lines(rgb, lines, at, any_order)

    def _scan_lines(
        self, rgb: Bytes, lines: list[Line], at: Location, any_order: bool
    ) -> Iterator[Hit]:
        from trtguard.scan.detectors.pictures.captions import identifiers
        from trtguard.scan.detectors.pictures.pixels import bounds, is_grey, overlap
        from trtguard.scan.detectors.pictures.plates import RULES, find_plates

        hits = [
            Hit(span.rule, span.confidence, at, value, bounds(corners, rgb.shape))
            for span, value, corners in identifiers(lines, self._text, is_grey=is_grey(rgb))
            if span.rule in self._rules
        ]
        yield from hits
        if any(rule in self._rules for rule in RULES):
            for hit in find_plates(rgb, lines, at, offline=self._offline, any_order=any_order):
                is_new = not any(old.rule in RULES and overlap(old.box, hit.box) for old in hits)
                if is_new and hit.rule in self._rules and not self._text.allows(hit.value or ""):
                    yield hit

    def _scan_barcodes(self, rgb: Bytes, at: Location) -> Iterator[Hit]:
        from trtguard.scan.detectors.pictures.barcodes import read_barcodes

        for code in read_barcodes(rgb):
            spans = self._text.spans(code.text)
            if code.holder:
                start, end = code.holder
                spans = [span for span in spans if span.end <= start or span.start >= end]
                spans.append(Span("PERSON", start, end, 1.0))
            for span in spans:
                value = code.text[span.start : span.end]
                if span.rule in self._rules and not self._text.allows(value):
                    yield Hit(span.rule, span.confidence, at, value, code.box)

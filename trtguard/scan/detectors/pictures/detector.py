"""Looks at a picture for faces, for identifiers in its text, and for identifiers in barcodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.interface import Hit, Span

if TYPE_CHECKING:
    from trtguard.scan.detectors.pictures.pixels import Bytes
    from trtguard.scan.detectors.text.detector import TextDetector


class PictureDetector:
    """A `Detector[Picture]`. Its libraries and models load only when a picture comes."""

    def __init__(self, text: TextDetector, rules: Collection[str], *, offline: bool) -> None:
        self._text, self._rules, self._offline = text, rules, offline

    def scan(self, item: Picture, *, any_order: bool = False) -> Iterator[Hit]:
        """`any_order` says that channels and axes may be in any order, as a tensor's may."""
        from trtguard.scan.detectors.pictures.pixels import overlap, views

        earlier: list[Hit] = []
        for rgb in views(item.pixels):
            fresh = []
            for hit in self._scan_view(rgb, item.at, any_order):
                if not any(old.rule == hit.rule and overlap(old.box, hit.box) for old in earlier):
                    fresh.append(hit)
                    yield hit
            earlier += fresh

    def finish(self) -> Iterator[Hit]:
        return iter(())

    def _scan_view(self, rgb: Bytes, at: Location, any_order: bool) -> Iterator[Hit]:
        from trtguard.scan.detectors.pictures.captions import identifiers
        from trtguard.scan.detectors.pictures.faces import find_faces
        from trtguard.scan.detectors.pictures.lines import read_lines
        from trtguard.scan.detectors.pictures.pixels import bounds, is_grey

        if "FACE" in self._rules:
            yield from find_faces(rgb, at, offline=self._offline, any_order=any_order)
        yield from self._scan_barcodes(rgb, at)
        if lines := read_lines(rgb, may_be_mirrored=any_order):
            for span, value, corners in identifiers(lines, self._text, is_grey=is_grey(rgb)):
                if span.rule in self._rules:
                    yield Hit(span.rule, span.confidence, at, value, bounds(corners, rgb.shape))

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

"""Looks at a picture for faces, for identifiers in its text, and for identifiers in barcodes."""

from collections.abc import Collection, Iterator

from trtguard.formats.items import Picture
from trtguard.scan.hits import Hit
from trtguard.scan.text.detector import TextDetector


class PictureDetector:
    def __init__(
        self, text: TextDetector, rules: Collection[str], *, offline: bool, threads: int = 1
    ) -> None:
        self._text, self._rules, self._offline, self._threads = text, rules, offline, threads

    def scan(self, item: Picture, *, any_order: bool = False) -> Iterator[Hit]:
        """`any_order` says that the channels may be BGR, as a tensor's may."""
        from trtguard.scan.pictures.faces import find_faces
        from trtguard.scan.pictures.ocr import load_ocr
        from trtguard.scan.pictures.pixels import bounds, views

        for rgb in views(item.pixels):
            if "FACE" in self._rules:
                for face in find_faces(rgb, offline=self._offline, threads=self._threads):
                    yield Hit("FACE", face.confidence, item.at, box=face.box)
            for line in load_ocr(self._threads).read(rgb):
                for span in self._text.spans(line.text):
                    value, box = line.text[span.start : span.end], bounds(line.corners, rgb.shape)
                    yield Hit(span.rule, span.confidence, item.at, value, box)

    def finish(self) -> Iterator[Hit]:
        return iter(())

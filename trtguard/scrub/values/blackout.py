"""Paints over faces, text and barcodes."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.pictures.lines import all_writing
from trtguard.scan.detectors.pictures.pixels import bounds
from trtguard.scrub.search.words import folded
from trtguard.scrub.values.identity_documents import is_identity_document

_LONGEST_CAPTION = 12  # In lines. More make a document, which keeps its harmless lines.
_MARGIN = 3
_PART = re.compile(r"[\u4e00-\u9fff]{2,}|[^\W\d_]{3,}|\d{4,}")
_SAME_WORD = 0.8  # How alike two readings of one word are.


def boxes_to_hide(
    pixels: NDArray[Any], detector: PictureDetector, *, all_text: bool = False
) -> list[Box]:
    """The boxes of the findings, and of the text that belongs to the same person."""
    picture = Picture(pixels, Location())
    views = list(detector.views(picture, any_order=pixels.dtype.kind == "f"))
    hits = [hit for view in views for hit in view.hits]
    rules, values = {hit.rule for hit in hits}, {hit.value for hit in hits if hit.value}
    boxes = [hit.box for hit in hits if hit.box]
    for view in views:
        lines = view.lines
        if is_identity_document([line.text for line in lines], rules):
            boxes += [bounds(corners, view.rgb.shape) for corners in all_writing(view.rgb)]
        elif not all_text and (not values or len(lines) > _LONGEST_CAPTION):
            lines = [line for line in lines if _repeats(line.text, values)]
        boxes += [bounds(line.corners, view.rgb.shape) for line in lines]
    return boxes


def _repeats(text: str, values: Iterable[str]) -> bool:
    """Whether a line has one of the values or a part of one, such as a surname, however misread."""
    line = folded(text)
    words, closed = _PART.findall(line), re.sub(r"[\W_]", "", line)
    for value in map(folded, values):
        if re.sub(r"[\W_]", "", value) in closed:
            return True
        for part in _PART.findall(value.partition("@")[0]):  # A mail domain names nobody.
            if (len(part) > 3 or not part.isascii()) and part in closed:
                return True
            if any(SequenceMatcher(None, part, word).ratio() >= _SAME_WORD for word in words):
                return True
    return False


def black_out(pixels: NDArray[Any], boxes: list[Box], black: object = None) -> None:
    """Fill the boxes in place. Black is each channel's least value, whatever its normalisation."""
    if boxes and black is None:
        isfolded = pixels.dtype.kind == "u"
        black = 0 if isfolded else np.nanmin(pixels, axis=(0, 1))
    for left, top, right, bottom in boxes:
        rows = slice(max(0, top - _MARGIN), bottom + _MARGIN)
        area = pixels[rows, max(0, left - _MARGIN) : right + _MARGIN]
        area[...] = black
        if area.ndim == 3 and area.shape[2] == 4 and pixels.dtype.kind == "u":
            area[..., 3] = np.iinfo(pixels.dtype).max

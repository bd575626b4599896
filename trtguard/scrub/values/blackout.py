"""Paints over faces, text and barcodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.pictures.lines import read_lines
from trtguard.scan.detectors.pictures.pixels import bounds, views

_LONGEST_CAPTION = 12  # In lines. More make a document, which keeps its harmless lines.
_MARGIN = 3


def boxes_to_hide(
    pixels: NDArray[Any], detector: PictureDetector, *, all_text: bool = False
) -> list[Box]:
    """The boxes that the gate finds, and every line of a caption that has a finding.

    The dates and numbers in such a caption belong to the same person.
    """
    hits = list(detector.scan(Picture(pixels, Location()), any_order=pixels.dtype.kind == "f"))
    boxes = [hit.box for hit in hits if hit.box]
    if all_text or any(hit.rule != "FACE" for hit in hits):
        for view in views(pixels):
            lines = read_lines(view)
            if all_text or len(lines) <= _LONGEST_CAPTION:
                boxes += [bounds(line.corners, view.shape) for line in lines]
    return boxes


def black_out(pixels: NDArray[Any], boxes: list[Box], black: object = None) -> None:
    """Fill the boxes in place. Black is each channel's least value, whatever its normalisation."""
    if boxes and black is None:
        is_plain = pixels.dtype.kind == "u"
        black = 0 if is_plain else np.nanmin(pixels, axis=(0, 1))
    for left, top, right, bottom in boxes:
        rows = slice(max(0, top - _MARGIN), bottom + _MARGIN)
        area = pixels[rows, max(0, left - _MARGIN) : right + _MARGIN]
        area[...] = black
        if area.ndim == 3 and area.shape[2] == 4 and pixels.dtype.kind == "u":
            area[..., 3] = np.iinfo(pixels.dtype).max

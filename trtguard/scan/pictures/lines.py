"""The lines of text in a picture, at every size, looked for only where there are letters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trtguard.scan.pictures.network import Floats
from trtguard.scan.pictures.ocr import Line, extent, load_ocr
from trtguard.scan.pictures.pixels import Bytes, resized, tiles

_LONGEST_SIDE = 4096
_LEAST_CONFIDENCE = 0.6
# As lengths in heights. An identifier needs five letters or three Chinese characters, and
# anything shorter matters only beside such a line.
_SHORTEST, _SHORTEST_ALONE = 1.3, 2.4


def read_lines(rgb: Bytes, threads: int, *, may_be_mirrored: bool = False) -> list[Line]:
    scale = min(1, _LONGEST_SIDE / max(rgb.shape))
    view = resized(rgb, scale)
    found = [corners for corners in _find(view, threads) if _slimness(corners) >= _SHORTEST]
    if max(map(_slimness, found), default=0) < _SHORTEST_ALONE:
        return []
    ocr = load_ocr(threads)
    lines = (ocr.read_line(view, corners, may_be_mirrored=may_be_mirrored) for corners in found)
    return [
        replace(line, corners=line.corners / np.float32(scale))
        for line in lines
        if line.text and line.confidence >= _LEAST_CONFIDENCE
    ]


def _find(rgb: Bytes, threads: int) -> Iterator[Floats]:
    for left, top, right, bottom in tiles((0, 0, rgb.shape[1], rgb.shape[0]), 1600, 400):
        for corners in load_ocr(threads).find_lines(rgb[top:bottom, left:right]):
            yield corners + np.array([left, top], np.float32)


def _slimness(corners: Floats) -> float:
    length, height = extent(corners)
    return length / height

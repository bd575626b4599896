"""The lines of text in a picture, at every size, looked for only where there are letters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.ocr import Line, extent, load_ocr
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, bounds, resized, tiles
from trtguard.scan.detectors.pictures.text_screen import text_regions

_LONGEST_SIDE, _SHORTEST_SIDE = 4096, 80
_SHRINK = 0.3  # From one scale to the next. The screen sees letters over a sixfold range.
_LOWEST = 8  # With its margins. Lower lines are rails and wires, or too small to read.
_LOWEST_WHEN_SHRUNK = 14  # A lower line was seen better at the scale before.
_BAND_PIXELS, _BAND_OVERLAP = 1_500_000, 96  # The line finder needs 300 bytes for each pixel.
_LEAST_CONFIDENCE = 0.6
# Aspect ratios. An identifier needs five letters or three Chinese characters, and
# anything shorter matters only beside such a line.
_SHORTEST, _SHORTEST_ALONE = 1.3, 2.4


def read_lines(rgb: Bytes, *, may_be_mirrored: bool = False) -> list[Line]:
    scale = min(1, _LONGEST_SIDE / max(rgb.shape))
    view = resized(rgb, scale)
    found = _joined(line for line in _at_every_scale(view) if _aspect_ratio(line) >= _SHORTEST)
    found = [corners for corners in found if extent(corners)[1] >= _LOWEST]
    if max(map(_aspect_ratio, found), default=0) < _SHORTEST_ALONE:
        return []
    ocr = load_ocr()
    lines = (ocr.read_line(view, corners, may_be_mirrored=may_be_mirrored) for corners in found)
    return [
        replace(line, corners=line.corners / np.float32(scale))
        for line in lines
        if line.text and line.confidence >= _LEAST_CONFIDENCE
    ]


def _at_every_scale(rgb: Bytes) -> list[Floats]:
    view = rgb
    finer: list[Floats] = []
    while True:
        lines = [
            corners * np.float32(max(rgb.shape) / max(view.shape))
            for region in text_regions(view)
            for corners in _lines_around(view, region)
            if view is rgb or extent(corners)[1] >= _LOWEST_WHEN_SHRUNK
        ]
        finer += [line for line in lines if not any(_is_duplicate(line, other) for other in finer)]
        view = resized(view, _SHRINK)
        if max(view.shape) < _SHORTEST_SIDE:
            return finer


def _is_duplicate(coarse: Floats, fine: Floats) -> bool:
    """Whether a line in a shrunk picture is one that was seen whole, and sharper, before."""
    length, height = extent(coarse)
    is_there = np.linalg.norm(coarse.mean(axis=0) - fine.mean(axis=0)) < height / 2
    return bool(is_there and extent(fine)[0] > length - height)


def _lines_around(rgb: Bytes, region: Box, reach: int = 64) -> list[Floats]:
    """The lines in a region, which grows for as long as a line runs into its edge."""
    lines = list(_in_region(rgb, region))
    points = [np.reshape(region, (2, 2))]
    for corners in lines:
        ends = np.array([corners[[0, 3]].mean(axis=0), corners[[1, 2]].mean(axis=0)])
        is_cut = ((ends < np.add(region[:2], 2)) | (ends > np.subtract(region[2:], 2))).any(axis=1)
        outwards = (ends - ends[::-1]) * reach / extent(corners)[0]
        if _aspect_ratio(corners) >= _SHORTEST_ALONE:
            points.append((ends + outwards)[is_cut])
    wider = bounds(np.concatenate(points), rgb.shape)
    has_grown = np.abs(np.subtract(wider, region)).max() > 8
    return _lines_around(rgb, wider, 2 * reach) if has_grown else lines


def _in_region(rgb: Bytes, region: Box) -> Iterator[Floats]:
    left, top, right, bottom = region
    rows = _BAND_PIXELS // (right - left)
    for _, start, _, end in tiles((0, top, 1, bottom), rows, _BAND_OVERLAP):
        for corners in load_ocr().find_lines(rgb[start:end, left:right]):
            yield corners + np.array([left, start], np.float32)


def _joined(pieces: Iterable[Floats]) -> list[Floats]:
    """Merge the pieces of each line: searches overlap, and a busy background breaks lines up."""
    lines: list[Floats] = []
    for piece in sorted(pieces, key=extent, reverse=True):
        for index, line in enumerate(lines):
            if (whole := _extended(line, piece)) is not None:
                lines[index] = whole
                break
        else:
            lines.append(piece)
    return lines


def _extended(line: Floats, piece: Floats) -> Floats | None:
    """The line, made long enough to take in the piece, if the two touch end to end or coincide."""
    length, height = extent(line)
    along, down = (line[1] - line[0]) / length, (line[3] - line[0]) / height
    across, places = (piece - line[0]) @ down, (piece - line[0]) @ along
    is_in_step = (
        abs(across.mean() - height / 2) < 0.3 * height and 0.6 < np.ptp(across) / height < 1.6
    )
    if not is_in_step or places.min() > length or places.max() < 0:
        return None
    before, after = min(places.min(), 0), max(places.max() - length, 0)
    return np.asarray(line + np.outer([before, after, after, before], along), np.float32)


def _aspect_ratio(corners: Floats) -> float:
    length, height = extent(corners)
    return length / height

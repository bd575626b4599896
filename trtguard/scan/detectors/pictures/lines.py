"""The lines of text in a picture, at every size, looked for only where there are letters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.ocr import Line, extent, load_ocr
from trtguard.scan.detectors.pictures.overlays import lifted
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, bounds, grey, resized, tiles
from trtguard.scan.detectors.pictures.text_screen import (
    CELL,
    level_lines,
    text_regions,
    text_scores,
)

_LONGEST_SIDE, _SHORTEST_SIDE = 4096, 80
_SHRINK = 0.3  # From one scale to the next. The screen sees letters over a sixfold range.
_LOWEST = 8  # With its margins. Lower lines are rails and wires, or too small to read.
_LOWEST_WHEN_SHRUNK = 14  # A lower line was seen better at the scale before.
_BAND_PIXELS, _BAND_OVERLAP = 1_500_000, 96  # The line finder needs 300 bytes for each pixel.
_LEAST_CONFIDENCE, _LEAST_LIFTED, _CLEAR = 0.6, 0.75, 0.95
_DOCUMENT_SIDE = 1280  # A smaller picture of a document is enlarged, for its fine print.
_LEAST_CONTRAST = 2  # The line finder also has doubts about blank paper.
_HIGHEST = 96  # A higher line is seen better when shrunk, and is more often a pattern.
# Aspect ratios. An identifier needs five letters or three Chinese characters, and
# anything shorter matters only beside such a line.
_SHORTEST, _SHORTEST_ALONE = 1.3, 2.2


def read_lines(rgb: Bytes, *, may_be_mirrored: bool = False, thorough: bool = False) -> list[Line]:
    """The legible lines. Unless `thorough`, a short one is read only beside a long one."""
    scale = min(1, _LONGEST_SIDE / max(rgb.shape))
    view = resized(rgb, scale)
    scores = text_scores(view)
    found = _joined(c for c in _at_every_scale(view, scores) if _aspect_ratio(c) >= _SHORTEST)
    found = [corners for corners in found if extent(corners)[1] >= _LOWEST]

    def legible(places: Iterable[Floats]) -> list[Line]:
        read = (load_ocr().read_line(view, p, may_be_mirrored=may_be_mirrored) for p in places)
        return [line for line in read if line.text and line.confidence >= _LEAST_CONFIDENCE]

    long = legible(corners for corners in found if _aspect_ratio(corners) >= _SHORTEST_ALONE)
    short = legible(
        corners
        for corners in found
        if _aspect_ratio(corners) < _SHORTEST_ALONE
        and (thorough or any(_is_beside(corners, line.corners) for line in long))
    )
    lines = long + short
    for box in level_lines(scores):
        lines = _with_overlay(view, box, lines)
    return [replace(line, corners=line.corners / np.float32(scale)) for line in lines]


def _with_overlay(rgb: Bytes, box: Box, lines: list[Line]) -> list[Line]:
    """The lines, with the text in the box read again off its background if it was read badly."""
    left, top, right, bottom = box
    is_inside = [
        left < x < right and top < y < bottom
        for x, y in (old.corners.mean(axis=0) for old in lines)
    ]
    inside = list(compress(lines, is_inside))
    clear = sum(extent(line.corners)[0] for line in inside if line.confidence >= _CLEAR)
    if clear > right - left - 2 * CELL:
        return lines
    margin = np.array([6 * CELL, CELL])
    x, y, x_end, y_end = bounds(np.array([box[:2] - margin, box[2:] + margin]), rgb.shape)
    ink = lifted(rgb[y:y_end, x:x_end], (left - x, top - y, right - x, bottom - y))
    if ink is None:
        return lines
    whole = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) - (x, y)
    # The finder gives a better height than the screen does, but may see only a part of the line.
    pieces = [
        corners
        for corners in load_ocr().find_lines(ink)
        if _aspect_ratio(corners) >= _SHORTEST_ALONE
    ]
    if pieces:
        start, upper, end, lower = bounds(np.concatenate(pieces), ink.shape)
        start, end = min(start, left - x), max(end, right - x)
        whole = np.array([(start, upper), (end, upper), (end, lower), (start, lower)])
    line = load_ocr().read_upright(ink, whole.astype(np.float32))
    if line.confidence < _LEAST_LIFTED or _worth(line) <= sum(map(_worth, inside)):
        return lines
    others = (old for old, is_replaced in zip(lines, is_inside, strict=True) if not is_replaced)
    return [*others, replace(line, corners=line.corners + np.array([x, y], np.float32))]


def _worth(line: Line) -> float:
    """How much of a line was read: its length, marked down steeply for doubt."""
    return len(line.text.replace(" ", "")) * line.confidence**2


def all_writing(rgb: Bytes) -> Iterator[Floats]:
    """The corners of anything like writing, legible or not, sought everywhere and at every size."""
    scale = min(max(1, _DOCUMENT_SIDE / max(rgb.shape)), 2, _LONGEST_SIDE / max(rgb.shape))
    while max((view := resized(rgb, scale)).shape) >= _SHORTEST_SIDE:
        for corners in _in_region(view, (0, 0, view.shape[1], view.shape[0]), faint=True):
            left, top, right, bottom = bounds(corners, view.shape)
            is_blank = grey(view[top:bottom, left:right]).std() < _LEAST_CONTRAST
            if extent(corners)[1] < _HIGHEST and not is_blank:
                yield corners / np.float32(scale)
        scale /= 2


def _is_beside(short: Floats, line: Floats) -> bool:
    """Whether a short line is in another's row, or in a row next to it and not far along."""
    length, height = extent(line)
    offset = short.mean(axis=0) - line.mean(axis=0)
    along, down = offset @ (line[1] - line[0]) / length, offset @ (line[3] - line[0]) / height
    return bool(abs(down) < height or (abs(down) < 2 * height and abs(along) < length))


def _at_every_scale(rgb: Bytes, scores: Floats) -> list[Floats]:
    view = rgb
    finer: list[Floats] = []
    while True:
        lines = [
            corners * np.float32(max(rgb.shape) / max(view.shape))
            for region in text_regions(view, scores if view is rgb else text_scores(view))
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


def _in_region(rgb: Bytes, region: Box, *, faint: bool = False) -> Iterator[Floats]:
    left, top, right, bottom = region
    rows = _BAND_PIXELS // (right - left)
    for _, start, _, end in tiles((0, top, 1, bottom), rows, _BAND_OVERLAP):
        for corners in load_ocr().find_lines(rgb[start:end, left:right], faint=faint):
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

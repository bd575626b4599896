"""A cheap screen for text, so that the OCR models see only the parts of a picture that have any.

It is a network of 36,000 weights, trained by scripts/train_text_screen.py, that marks letters of
about 6 to 40 pixels in any direction, at a fifteenth of the cost of PP-OCR's line finder.
"""

import functools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from trtguard.core.inference import InferenceSession, open_session
from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, bounds, grey, signed, tiles

SCREEN = Path(__file__).with_name("text_screen.onnx")
CELL = 8  # The network gives one score for each square of this many pixels.
# A region needs a row or column of cells that is likely text, or some that are certain, as a
# slanted line has. On an even ground a short row will do. It takes in the possible text around it.
_POSSIBLE, _PROBABLE, _LIKELY, _CERTAIN = 0.35, 0.6, 0.88, 0.97
_SHORT_ROW, _ROW, _FEWEST_CERTAIN = 3, 5, 6
_STEEPER = 8  # On an even ground, the edges of letters are this many times steeper than the ground.
_AROUND = np.ones((2, 2), np.uint8)
_HIGHEST_LINE = 6  # In cells.


def text_regions(rgb: Bytes, scores: Floats) -> list[Box]:
    """Boxes that do not overlap, with room around any text in them."""
    mask = np.zeros(scores.shape, np.uint8)
    for x, y, width, height in _patches(rgb, scores):
        # A line's last letters may be faint, so there is more room along it than across it.
        across, down = (3, 1) if width >= height else (1, 3)
        cv2.rectangle(mask, (x - across, y - down, width + 2 * across, height + 2 * down), 1, -1)
    height, width = rgb.shape[:2]
    return [
        (x * CELL, y * CELL, min((x + w) * CELL, width), min((y + h) * CELL, height))
        for x, y, w, h in _merged(mask)
    ]


def _patches(rgb: Bytes, scores: Floats) -> Iterator[list[int]]:
    """The left, top, width and height, in cells, of each patch that is likely text."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((scores > _POSSIBLE).view(np.uint8))
    has_row, has_short_row = (
        np.bincount(labels[_best_row(scores, cells) > _LIKELY], minlength=count) > 0
        for cells in (_ROW, _SHORT_ROW)
    )
    is_text = has_row | (np.bincount(labels[scores > _CERTAIN], minlength=count) >= _FEWEST_CERTAIN)
    for label in np.flatnonzero((is_text | has_short_row)[1:]) + 1:
        patch = stats[label, :4].tolist()
        if is_text[label] or _has_even_ground(rgb, *patch):
            yield patch


def _has_even_ground(rgb: Bytes, x: int, y: int, width: int, height: int) -> bool:
    """Whether a patch has sharp marks with smooth ground between them, as leaves do not."""
    corners = np.array([(x - 1, y - 1), (x + width + 1, y + height + 1)]) * CELL
    left, top, right, bottom = bounds(corners, rgb.shape)
    relief = cv2.morphologyEx(grey(rgb[top:bottom, left:right]), cv2.MORPH_GRADIENT, _AROUND)
    flat, sharp = np.quantile(relief[::2, ::2], [0.3, 0.95])
    return bool(flat * _STEEPER < sharp)


def _best_row(scores: Floats, cells: int) -> Floats:
    """For each cell, the mean of the row or of the column around it, whichever is greater."""
    return np.asarray(np.maximum(cv2.blur(scores, (cells, 1)), cv2.blur(scores, (1, cells))))


def level_lines(scores: Floats) -> list[Box]:
    """The boxes of long, level lines of which the screen is certain."""
    is_text = (scores > _PROBABLE).view(np.uint8)
    bridged = cv2.morphologyEx(is_text, cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(bridged)
    certain = np.bincount(labels[scores > _CERTAIN], minlength=len(stats))
    return [
        (x * CELL, y * CELL, (x + width) * CELL, (y + height) * CELL)
        for (x, y, width, height, _), count in zip(stats[1:].tolist(), certain[1:], strict=True)
        if count >= _FEWEST_CERTAIN and height <= _HIGHEST_LINE and width >= max(3 * height, 9)
    ]


def text_scores(rgb: Bytes) -> Floats:
    """The probability of text in each cell."""
    rows, columns = (-(-side // CELL) for side in rgb.shape[:2])
    scores = np.zeros((rows, columns), np.float32)
    for left, top, right, bottom in tiles((0, 0, columns, rows), 128, 4):
        tile = rgb[top * CELL : bottom * CELL, left * CELL : right * CELL]
        part = scores[top:bottom, left:right]
        np.maximum(part, _screen().run(None, {"input": signed(tile)})[0][0, 0], out=part)
    return scores


def _merged(mask: Bytes) -> list[list[int]]:
    """The bounding boxes of the mask's regions, merged until none overlaps another."""
    while True:
        stats = cv2.connectedComponentsWithStats(mask)[2][1:]
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            return list(stats[:, :4].tolist())
        for x, y, width, height, _ in stats:
            mask[y : y + height, x : x + width] = 1


@functools.cache
def _screen() -> InferenceSession:
    return open_session(SCREEN, threads=1, fixed_shapes=False)

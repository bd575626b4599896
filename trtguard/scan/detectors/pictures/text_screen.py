"""A cheap screen for text, so that the OCR models see only the parts of a picture that have any.

It is a network of 36,000 weights, trained by scripts/train_text_screen.py, that marks letters of
about 6 to 40 pixels in any direction, at a fifteenth of the cost of PP-OCR's line finder.
"""

import functools
from pathlib import Path

import cv2
import numpy as np

from trtguard.core.inference import InferenceSession, open_session
from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.pixels import Bytes, signed, tiles

SCREEN = Path(__file__).with_name("text_screen.onnx")
CELL = 8  # The network gives one score for each square of this many pixels.
# A region needs one cell that is likely text, and takes in the possible text around it.
_LIKELY, _POSSIBLE = 0.88, 0.25
_FEWEST_CELLS = 5


def text_regions(rgb: Bytes) -> list[Box]:
    """Boxes that do not overlap, with room around any text in them."""
    scores = _scores(rgb)
    count, labels, stats, _ = cv2.connectedComponentsWithStats((scores > _POSSIBLE).view(np.uint8))
    mask = np.zeros(scores.shape, np.uint8)
    for label in np.intersect1d(labels[scores > _LIKELY], np.arange(1, count)):
        x, y, width, height, cells = stats[label].tolist()
        if cells >= _FEWEST_CELLS:
            # A line's last letters may be faint, so there is more room along it than across it.
            across, down = (3, 1) if width >= height else (1, 3)
            cv2.rectangle(
                mask, (x - across, y - down, width + 2 * across, height + 2 * down), 1, -1
            )
    height, width = rgb.shape[:2]
    return [
        (x * CELL, y * CELL, min((x + w) * CELL, width), min((y + h) * CELL, height))
        for x, y, w, h in _merged(mask)
    ]


def _scores(rgb: Bytes) -> np.ndarray:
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

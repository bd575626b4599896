"""Finding and reading lines of text, with rapidocr's models.

They are run directly: rapidocr's own pipeline logs, may download, and costs several times more.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from trtguard.core.inference import open_session
from trtguard.scan.detectors.pictures import models
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, padded, signed

_LINE_HEIGHT, _WIDEST_STRIP, _TURNER_WIDTH = 48, 4800, 192  # What the models take.
# In a fixed-width font, a full stop leaves room that is read as a space.
_GAP_IN_ADDRESS = re.compile(r"(\w@[\w-]+\.) (?=[a-z]{2,3}\b)")
_INK, _LEAST_INK = 0.3, 0.55  # For a pixel, and for a line's mean.
# What the probabilities of two characters are multiplied by.
_SPACE, _SPACE_BEFORE_CAPITAL, _CARET, _CARET_FOR_A = 1.5, 20, 40, 20_000
_SHARP = 0.93
_LEGIBLE, _LEGIBLE_UNMIRRORED = 0.85, 0.96  # Higher, as many mirrored letters are legible too.


@dataclass(frozen=True, slots=True)
class Line:
    text: str = field(repr=False)
    corners: Floats  # Clockwise from the top left, as the text is read.
    confidence: float


class Ocr:
    def __init__(self) -> None:
        self._finder, self._turner, self._reader = (
            open_session(models.text_model(name), threads=1, fixed_shapes=False)
            for name in (models.LINE_FINDER, models.LINE_TURNER, models.LINE_READER)
        )
        characters = self._reader.get_modelmeta().custom_metadata_map["character"]
        self._alphabet = ["", *characters.split("\n"), " "]
        self._caret, self._capital_a = map(self._alphabet.index, "^A")

    def find_lines(self, rgb: Bytes, *, faint: bool = False) -> Iterator[Floats]:
        """The corners of each line, starting with a long side. `faint` adds the doubtful ones."""
        ink = self._finder.run(None, {"x": signed(padded(rgb, 32)[..., ::-1])})[0][0, 0]
        count, labels, stats, _ = cv2.connectedComponentsWithStats((ink > _INK).view(np.uint8))
        for label in range(1, count):
            x, y, across, down, _ = stats[label]
            area = np.s_[y : y + down, x : x + across]
            is_line = labels[area] == label
            if min(across, down) > 2 and (faint or ink[area][is_line].mean() >= _LEAST_INK):
                yield _corners(np.argwhere(is_line)[:, ::-1] + (x, y))

    def read_line(self, rgb: Bytes, corners: Floats, *, may_be_mirrored: bool = False) -> Line:
        """The line, read the way up in which it is legible."""
        ways = [corners, corners[[2, 3, 0, 1]]]
        upside_down = self._upside_down(_strip(rgb, corners))
        is_level = np.ptp(corners[:2, 0]) > np.ptp(corners[:2, 1])
        if upside_down > (0.9 if is_level else 0.5):
            ways.reverse()
        if (upside_down <= 0.9) if is_level else not 0.1 < upside_down < 0.9:
            ways.pop()
        if may_be_mirrored:
            ways += [corners[[1, 0, 3, 2]], corners[[3, 2, 1, 0]]]
        readings = []
        for way in ways:
            readings.append(self.read_upright(rgb, way))
            if readings[-1].confidence >= (_LEGIBLE_UNMIRRORED if may_be_mirrored else _LEGIBLE):
                break
        return max(readings, key=lambda line: line.confidence)

    def _upside_down(self, strip: Bytes) -> float:
        batch = np.zeros((1, 3, _LINE_HEIGHT, _TURNER_WIDTH), np.float32)
        batch[..., : strip.shape[1]] = signed(strip[:, :_TURNER_WIDTH])
        return float(self._turner.run(None, {"x": batch})[0][0, 1])

    def read_upright(self, rgb: Bytes, corners: Floats) -> Line:
        """The line, read from the first of its corners."""
        steps = self._reader.run(None, {"x": signed(_strip(rgb, corners))})[0][0]
        best = self._likeliest(steps)
        kept = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        confidence = float(steps[kept].max(axis=1).mean()) if kept.size else 0.0
        text = _GAP_IN_ADDRESS.sub(r"\1", "".join(self._alphabet[i] for i in best[kept]))
        return Line(text.strip(), corners, confidence)

    def _likeliest(self, steps: Floats) -> NDArray[np.intp]:
        """The character at each step, corrected for the two that the reader is slow to see.

        It drops narrow spaces. It has seen few carets, and takes DICOM's for an A or for nothing.
        """
        best = steps.argmax(axis=1)
        top = steps[np.arange(len(steps)), best]
        caret = steps[:, self._caret] / top
        is_a = best == self._capital_a
        # Only a sharp line of nothing but capitals is likely to be a DICOM name with such an A.
        text = "".join(self._alphabet[index] for index in best)
        if is_a.any() and re.fullmatch(r"[A-Z]{8,}", text) and top[best != 0].mean() > _SHARP:
            caret[np.argmax(caret * is_a)] *= _CARET_FOR_A / _CARET
        space = steps[:, -1] / top * _SPACE
        for before, after in pairwise(np.flatnonzero(best)):
            if self._alphabet[best[before]].islower() and self._alphabet[best[after]].isupper():
                space[before + 1 : after] *= _SPACE_BEFORE_CAPITAL / _SPACE
        best[space > 1] = len(self._alphabet) - 1
        best[caret * _CARET > 1] = self._caret
        return np.asarray(best)


load_ocr = functools.cache(Ocr)


def extent(corners: Floats) -> tuple[float, float]:
    """A line's length and height, in pixels."""
    length, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    return float(length), float(height)


def _corners(points: np.ndarray) -> Floats:
    centre, (long, short), angle = cv2.minAreaRect(points.astype(np.int32))
    if long < short:
        long, short, angle = short, long, angle + 90
    grow = 1.6 * long * short / (long + short) + 2  # The finder marks only a line's core.
    angle = np.radians((angle + 90) % 180 - 90)
    along = np.array([np.cos(angle), np.sin(angle)]) * (long + grow) / 2
    down = np.array([-np.sin(angle), np.cos(angle)]) * (short + grow) / 2
    corners = np.array([-along - down, along - down, along + down, down - along]) + centre
    return np.asarray(corners, np.float32)


def _strip(rgb: Bytes, corners: Floats) -> Bytes:
    """The line, level and in BGR, at the height that the models take."""
    length, height = extent(corners)
    width = min(max(16, round(_LINE_HEIGHT * length / height)), _WIDEST_STRIP)
    target = np.array([(0, 0), (width, 0), (0, _LINE_HEIGHT)], np.float32)
    matrix = cv2.getAffineTransform(corners[[0, 1, 3]].astype(np.float32), target)
    strip = cv2.warpAffine(
        rgb, matrix, (width, _LINE_HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(strip[..., ::-1], np.uint8)

"""Reading the text in a picture, with rapidocr's models.

They are run directly: rapidocr's own pipeline logs, may download, and costs several times more.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from trtguard.scan.pictures import models
from trtguard.scan.pictures.network import Floats, open_session
from trtguard.scan.pictures.pixels import Bytes

_LINE_HEIGHT = 48  # What the reading model takes.


@dataclass(frozen=True, slots=True)
class Line:
    text: str = field(repr=False)
    corners: Floats  # Clockwise from the top left, as the text is read.
    confidence: float


class Ocr:
    def __init__(self, threads: int) -> None:
        self._finder = open_session(models.text_model("det"), threads)
        self._reader = open_session(models.text_model("rec"), threads)
        characters = self._reader.get_modelmeta().custom_metadata_map["character"]
        self._alphabet = ["", *characters.splitlines(), " "]

    def read(self, rgb: Bytes) -> list[Line]:
        return [self._read_line(rgb, corners) for corners in self._find_lines(rgb)]

    def _find_lines(self, rgb: Bytes) -> Iterator[Floats]:
        height, width = rgb.shape[:2]
        padded = cv2.copyMakeBorder(rgb, 0, -height % 32, 0, -width % 32, cv2.BORDER_REPLICATE)
        ink = self._finder.run(None, {"x": _batch(padded)})[0][0, 0]
        mask = (ink > 0.3).astype(np.uint8)
        for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            centre, (long, short), angle = cv2.minAreaRect(outline)
            if long < short:
                long, short, angle = short, long, angle + 90
            if short < 2:
                continue
            grow = 1.6 * long * short / (long + short) + 2
            angle = np.radians((angle + 90) % 180 - 90)
            along = np.array([np.cos(angle), np.sin(angle)]) * (long + grow) / 2
            down = np.array([-np.sin(angle), np.cos(angle)]) * (short + grow) / 2
            yield np.float32([-along - down, along - down, along + down, down - along]) + centre

    def _read_line(self, rgb: Bytes, corners: Floats) -> Line:
        long, short = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
        width = max(16, round(_LINE_HEIGHT * long / short))
        target = np.float32([(0, 0), (width, 0), (0, _LINE_HEIGHT)])
        matrix = cv2.getAffineTransform(np.float32(corners[[0, 1, 3]]), target)
        strip = cv2.warpAffine(rgb, matrix, (width, _LINE_HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        steps = self._reader.run(None, {"x": _batch(strip)})[0][0]
        best = steps.argmax(axis=1)
        kept = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        confidence = float(steps[kept, best[kept]].mean()) if kept.size else 0.0
        return Line("".join(self._alphabet[i] for i in best[kept]), corners, confidence)


@functools.cache
def load_ocr(threads: int) -> Ocr:
    return Ocr(threads)


def _batch(rgb: Bytes) -> Floats:
    return rgb.transpose(2, 0, 1)[None, ::-1].astype(np.float32) / 127.5 - 1

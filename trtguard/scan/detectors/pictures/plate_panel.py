"""What a line of text is written on: its colours, its edges and Europe's blue band."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.pictures.ocr import extent
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, grey

_HEIGHT = 32  # The line is looked at in this height, with these margins beside and above it.
_BESIDE, _ABOVE = 80, 40
_MIDDLE = slice(_ABOVE + _HEIGHT // 4, _ABOVE + _HEIGHT * 3 // 4)


@dataclass(frozen=True, slots=True)
class Panel:
    ground: tuple[float, float, float]  # RGB.
    has_dark_ink: bool
    shape: float | None  # Its width over its height, if the ground ends near the text on all sides.
    has_blue_band: bool

    @property
    def has_european_colours(self) -> bool:
        """Whether it is dark on white or yellow, in light of any tint."""
        red, green, blue = self.ground
        return self.has_dark_ink and green > 0.65 * max(red, blue) and red > 0.55 * green

    @property
    def has_chinese_colours(self) -> bool:
        """Whether it is white on blue, or dark on green or yellow."""
        red, green, blue = self.ground
        if self.has_dark_ink:
            return green > 1.15 * min(red, blue) + 8 and green > max(blue, 0.6 * red)
        return blue > 1.25 * red + 8 and blue > green


def panel_of(rgb: Bytes, corners: Floats) -> Panel:
    length, height = extent(corners)
    width = round(_HEIGHT * length / height)
    target = np.array([(0, 0), (width, 0), (0, _HEIGHT)]) + np.array([_BESIDE, _ABOVE])
    matrix = cv2.getAffineTransform(
        corners[[0, 1, 3]].astype(np.float32), target.astype(np.float32)
    )
    # Beyond the picture it is black, so the edge of a cropped plate counts as the panel's edge.
    view = cast(Bytes, cv2.warpAffine(rgb, matrix, (width + 2 * _BESIDE, _HEIGHT + 2 * _ABOVE)))
    inner = slice(_BESIDE + width // 6, _BESIDE + width - width // 8)
    shades = grey(view)
    threshold = cv2.threshold(shades[_MIDDLE, inner], 0, 1, cv2.THRESH_OTSU)[0]
    is_light = shades > threshold
    line = is_light[_ABOVE : _ABOVE + _HEIGHT, inner].copy()
    has_dark_ink = _ground_likeness(line) > _ground_likeness(~line)
    is_ground = is_light == has_dark_ink
    ground_pixels = view[_MIDDLE, inner][is_ground[_MIDDLE, inner]]
    red, green, blue = np.median(ground_pixels, axis=0).tolist() if ground_pixels.size else [0] * 3
    is_ground &= np.abs(view - np.array([red, green, blue])).max(axis=2) < 70
    across = _span(is_ground[_MIDDLE].mean(axis=0), _BESIDE + 4, _BESIDE + width - 4)
    down = _span(is_ground[:, inner].mean(axis=1), _MIDDLE.start, _MIDDLE.stop)
    shape = across / down if across and down else None
    return Panel((red, green, blue), has_dark_ink, shape, _has_blue_band(view, blue - red))


def _ground_likeness(is_shade: NDArray[np.bool_]) -> float:
    """How much one of a line's two shades is like the ground: plentiful, and in one long piece."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(is_shade.view(np.uint8), connectivity=4)
    middle = np.s_[_HEIGHT // 4 : _HEIGHT * 3 // 4]
    is_long = stats[:, cv2.CC_STAT_WIDTH] > _HEIGHT
    return float(
        is_shade[middle].mean()
        + (is_shade & np.take(is_long, np.asarray(labels, np.intp)))[middle].mean()
    )


def _span(ground_share: Floats, start: int, end: int) -> int | None:
    """The distance between the first rows or columns on either side that are not ground."""
    edges = np.flatnonzero(ground_share < 0.25)
    before, after = edges[edges < start], edges[edges >= end]
    return int(after[0] - before[-1]) if before.size and after.size else None


def _has_blue_band(view: Bytes, ground_blueness: float) -> bool:
    """Whether a narrow upright band, bluer than the ground, stands before the text."""
    red, green, blue = np.median(view[_MIDDLE, : _BESIDE + _HEIGHT * 3 // 4], axis=0).T
    is_blue = (
        (blue - red > max(ground_blueness, 0) + 25) & (blue > 1.4 * red) & (blue > 1.1 * green)
    )
    columns = np.flatnonzero(is_blue)
    if not columns.size:
        return False
    last_run = np.split(columns, np.flatnonzero(np.diff(columns) > 6) + 1)[-1]
    return bool(3 <= len(last_run) <= _HEIGHT and last_run[-1] > _BESIDE - 1.5 * _HEIGHT)

"""Boxes: how a row holds one, and how much two overlap."""

from dataclasses import dataclass

import numpy as np

from trtguard.engine.graph.editing import Array

# Each box is widened by this share of the picture, so that two equal boxes of no area overlap.
_MARGIN = 0.001


@dataclass(frozen=True)
class BoxFormat:
    start: int  # The first of its four channels.
    has_corners: bool  # x1, y1, x2, y2. Otherwise a centre, a width and a height.
    scale: float  # The picture's size in the boxes' unit, roughly.

    @classmethod
    def of(cls, rows: Array, start: int, *, stated: bool) -> "BoxFormat | None":
        """The format that some of FP32's rows fit. Unless `stated`, they must look like boxes."""
        values = rows[:, start : start + 4]
        values = values[values.any(1)]  # Rows of zeros are padding.
        if not len(values):
            return cls(start, True, 1.0) if stated else None
        has_corners = bool((values[:, 2:] >= values[:, :2]).all(1).mean() >= 0.98)
        found = cls(start, has_corners, float(np.quantile(np.abs(values), 0.99)) or 1.0)
        sizes = values[:, 2:] - values[:, :2] * has_corners
        plausible = (
            (sizes >= 0).all(1).mean() >= 0.98
            and np.median(sizes) > 0.005 * found.scale
            and np.median(values[:, :2] + sizes / 2 * has_corners) > 0.1 * found.scale
        )
        return found if stated or plausible else None

    def corners(self, rows: Array) -> Array:
        first, second = (rows[..., at : at + 2] for at in (self.start, self.start + 2))
        low, high = (
            (first, second) if self.has_corners else (first - second / 2, first + second / 2)
        )
        margin = _MARGIN * self.scale
        return np.concatenate([low - margin, np.maximum(low, high) + margin], -1)


def overlap(first: Array, second: Array) -> Array:
    """The intersection over union of boxes, given by their corners. The arrays broadcast."""
    a, b = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    shared = width * np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return np.asarray(np.nan_to_num(shared / np.maximum(union, 1e-30)))

"""Pixels of any depth as the 8-bit RGB views that the models take."""

from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.interface import Box

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float32]

# Workers are processes, one for each core.
cv2.setNumThreads(1)


def views(pixels: NDArray[Any]) -> Iterator[Bytes]:
    """The RGB views to search: colour, alpha and contrast stretches. A blank picture has none."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        # A viewer shows what the alpha channel draws; a model sees what lies under it.
        yield from views(pixels[..., :-1])
        yield from views(pixels[..., -1])
        return
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        pixels = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0)
    low, high = (float(pixels.min()), float(pixels.max())) if pixels.size else (0, 0)
    if low == high:
        return
    if pixels.dtype == np.uint8 and high - low > 127:
        yield _as_rgb(pixels)
        return
    yield _as_rgb(stretch(pixels, low, high))
    # Burned-in text, metal or padding can lie so far out that all else is left black.
    step = max(1, min(pixels.shape[:2]) // 128)
    sample = pixels[::step, ::step].astype(np.float64)
    inner = sample[(sample > low) & (sample < high)]
    if inner.size > sample.size // 10:
        # Of halves, since the gap between two values may be more than a float holds.
        dark, bright = (2 * np.percentile(inner / 2, [0.5, 99.5])).tolist()
        if 0 < bright - dark < (high - low) / 4:
            yield _as_rgb(stretch(pixels, dark, bright))


def stretch(values: NDArray[Any], low: float, high: float) -> Bytes:
    """Map `low` to `high` onto 0 to 255."""
    peak = max(abs(low), abs(high))
    if peak > 1e30 or high - low < 1e-30:  # The range or its inverse would overflow.
        values = values.astype(np.float64).clip(low, high) / peak
        low, high = low / peak, high / peak
    scaled: NDArray[Any] = values.astype(np.float32 if values.itemsize <= 4 else np.float64)
    with np.errstate(over="ignore"):  # Only what lies outside the range can, and it is clipped.
        scaled -= low
        scaled *= 255 / (high - low)
    return cast(Bytes, np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8))


def resized(rgb: Bytes, scale: float) -> Bytes:
    size = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
    if size == rgb.shape[1::-1]:
        return rgb
    # Halving is several times quicker than averaging by any other factor.
    while size[0] * 2 <= rgb.shape[1] and size[1] * 2 <= rgb.shape[0]:
        half = rgb.shape[1] // 2, rgb.shape[0] // 2
        rgb = cast(Bytes, cv2.resize(rgb, half, interpolation=cv2.INTER_LINEAR))
    method = cv2.INTER_LINEAR if scale < 1.5 else cv2.INTER_CUBIC
    return cast(Bytes, cv2.resize(rgb, size, interpolation=method))


def padded(rgb: Bytes, multiple: int) -> Bytes:
    """The picture with its edges repeated until each side is a multiple of `multiple`."""
    below, right = (-side % multiple for side in rgb.shape[:2])
    return cast(Bytes, cv2.copyMakeBorder(rgb, 0, below, 0, right, cv2.BORDER_REPLICATE))


def signed(pixels: Bytes) -> Floats:
    """One picture as a batch, channels first, scaled from -1 to 1."""
    batch = np.empty((1, 3, *pixels.shape[:2]), np.float32)
    for plane, colour in zip(batch[0], cv2.split(pixels), strict=True):
        np.multiply(colour, np.float32(2 / 255), out=plane)
    batch -= 1
    return batch


def grey(rgb: Bytes) -> Bytes:
    return cast(Bytes, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))


def is_grey(rgb: Bytes) -> bool:
    """Whether the picture is greyscale, apart from a few coloured annotations."""
    return bool(np.mean(np.ptp(rgb[::8, ::8], axis=2) > 8) < 0.03)


def overlap(a: Box | None, b: Box | None) -> bool:
    return bool(a and b and a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3])


def tiles(box: Box, side: int, overlap: int) -> Iterator[Box]:
    """Equal tiles of at most `side`, overlapping so that a smaller object is whole in one."""

    def cuts(start: int, end: int) -> list[tuple[int, int]]:
        count = max(1, -(-(end - start - overlap) // (side - overlap)))
        step = (end - start - overlap) / count
        return [
            (start + round(i * step), start + round((i + 1) * step) + overlap) for i in range(count)
        ]

    for top, bottom in cuts(box[1], box[3]):
        for left, right in cuts(box[0], box[2]):
            yield left, top, right, bottom


def bounds(points: NDArray[Any], shape: tuple[int, ...]) -> Box:
    """The box around (x, y) points, cut to a picture of this shape."""
    left, top = np.floor(points.min(axis=0)).clip(0).astype(int).tolist()
    right, bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
    return left, top, min(right, shape[1]), min(bottom, shape[0])


def _as_rgb(view: Bytes) -> Bytes:
    view = np.ascontiguousarray(view)
    is_grey = view.ndim == 2 or view.shape[2] == 1
    return cast(Bytes, cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)) if is_grey else view

"""Small pictures of synthetic samples. Callers never pass real ones."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SAMPLES = 12
_SIDE = 96
_SMALLEST_PICTURE = 8


def thumbnails(samples: Sequence[NDArray[Any]]) -> list[str]:
    """`data:` addresses: one for each picture, or for other inputs one map with a row a sample."""
    pictures = [picture for sample in samples if (picture := _as_picture(sample)) is not None]
    if pictures:
        return [_encode(picture, Image.Resampling.BOX, (_SIDE, _SIDE)) for picture in pictures]
    rows = [sample.ravel()[:128] for sample in samples]
    grid = np.zeros((len(rows), max(1, *map(len, rows))))
    for line, row in zip(grid, rows, strict=True):
        line[: len(row)] = row
    # Columns of a table have scales of their own.
    grid /= np.abs(grid).max(axis=0) + 1e-12
    return [_encode(grid, Image.Resampling.NEAREST, (6 * _SIDE, _SIDE))]


def _as_picture(sample: NDArray[Any]) -> NDArray[Any] | None:
    array = np.squeeze(sample)
    if array.ndim == 3 and array.shape[0] == 3:
        array = np.moveaxis(array, 0, -1)
    while array.ndim > 2 and array.shape[2:] != (3,):
        array = array[len(array) // 2]  # A volume shows its middle slice.
    return array if array.ndim > 1 and min(array.shape[:2]) >= _SMALLEST_PICTURE else None


def _encode(array: NDArray[Any], resampling: Image.Resampling, size: tuple[int, int]) -> str:
    values = array.astype(np.float32)
    levels = (values - values.min()) / (np.ptp(values) or 1) * 255
    buffer = io.BytesIO()
    Image.fromarray(levels.astype(np.uint8)).resize(size, resampling).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

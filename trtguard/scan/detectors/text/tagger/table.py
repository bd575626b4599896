"""A table with a row of INT8 numbers and a scale for each piece of the vocabulary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.text.tagger.tokenizer import PIECE_MASK


def quantized(matrix: NDArray[Any], levels: int = 127) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row as whole numbers from -`levels` to `levels`, and the rows' scales."""
    scales = np.abs(matrix).max(axis=1) / np.float32(levels)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def packed(matrix: NDArray[Any]) -> bytes:
    rows = np.empty(len(matrix), _row(matrix.shape[1]))
    rows["levels"], rows["scale"] = quantized(matrix)
    return rows.tobytes()


class PieceTable:
    def __init__(self, data: bytes, width: int) -> None:
        self._rows = np.frombuffer(data, _row(width))

    def __getitem__(self, tokens: NDArray[np.int32]) -> NDArray[np.float32]:
        rows = self._rows.take(tokens & PIECE_MASK)
        values: NDArray[np.float32] = rows["levels"] * rows["scale"][..., None]
        return values


def _row(width: int) -> np.dtype[Any]:
    return np.dtype([("levels", np.int8, width), ("scale", "<f4")])

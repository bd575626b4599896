"""Reduces a model's outputs, because exact scores help to rebuild its inputs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GRADES = np.array(["low", "medium", "high"])


def top_k(scores: ArrayLike, k: int = 1) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The `k` greatest scores along the last axis, best first, and their indices.

    Of equal scores the first comes first, as in ONNX's TopK. NaN comes last.
    """
    values = _numbers(scores)
    if values.ndim == 0 or not 1 <= k <= values.shape[-1]:
        raise ValueError(f"k must be from 1 to the length of the last axis, of {values.shape}.")
    indices = np.argsort(-values.astype(np.float64), axis=-1, kind="stable")[..., :k]
    # Both are copies, so that neither keeps the full scores or their order alive.
    return np.take_along_axis(values, indices, axis=-1), indices.astype(np.int64)


def grade(probabilities: ArrayLike, *, medium: float = 0.5, high: float = 0.8) -> Any:
    """The word "high", "medium" or "low" for a probability, or lists of them for an array."""
    if not 0 <= medium <= high <= 1:
        raise ValueError("The thresholds must hold 0 <= medium <= high <= 1.")
    values = _numbers(probabilities)
    if not ((values >= -0.001) & (values <= 1.001)).all():
        raise ValueError("Grades need probabilities from 0 to 1. Apply softmax or sigmoid first.")
    return _GRADES[(values >= medium).astype(int) + (values >= high)].tolist()


def _numbers(scores: ArrayLike) -> NDArray[Any]:
    values = np.asarray(scores)
    if values.dtype.kind not in "iuf":
        raise TypeError("Scores must be real numbers.")
    return values

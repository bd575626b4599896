"""Plain arrays, within a range or around a mean."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.synth.generators.encoding import as_npy
from trtguard.synth.recipe import Part


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    shape, dtype, settings = (count, *part.shape), np.dtype(part.dtype), part.settings
    span = settings.range
    if settings.vocabulary and not span:
        values: NDArray[Any] = random.integers(
            0, np.resize(settings.vocabulary, shape[1:][-1:]), shape
        )
    elif settings.mean or settings.std or (dtype.kind == "f" and not span):
        # The tails come from libm, whose last bit differs between machines.
        normal = np.rint(random.standard_normal(shape) * 65536) / 65536
        values = normal * np.resize(settings.std or 1, shape[1:][-1:])
        values += np.resize(settings.mean or 0, shape[1:][-1:])
        values = values.clip(*span) if span else values
    elif dtype.kind == "f" and span:
        values = span[0] + random.random(shape) * (span[1] - span[0])
    else:
        low, high = span or (0, 1)
        values = random.integers(math.ceil(low), max(math.ceil(low), math.floor(high)) + 1, shape)
    return as_npy(as_type(values, dtype))


def as_type(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest values that a type holds."""
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif dtype.kind == "f":
        values = values.clip(np.finfo(dtype).min, np.finfo(dtype).max)
    return values.astype(dtype)

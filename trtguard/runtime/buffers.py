"""Memory for a request's data that does not outlast the request."""

import math
import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@contextmanager
def zeroed_buffer(
    shape: int | Sequence[int], dtype: DTypeLike = np.float32
) -> Iterator[NDArray[Any]]:
    """An array of zeros that is zeroed again, with all its views, however the block ends.

    Copies of it are not. On Linux it is also left out of core dumps.
    """
    kind = np.dtype(dtype)
    sides = tuple(map(int, np.atleast_1d(shape)))
    if kind.hasobject or not kind.itemsize:
        raise TypeError("A buffer holds numbers or bytes. Python objects cannot be zeroed.")
    if any(side < 0 for side in sides):
        raise ValueError("A buffer's shape cannot be negative.")
    # Pages of its own, so that the advice covers nothing else. They are private to this process.
    memory = mmap.mmap(-1, max(1, math.prod(sides) * kind.itemsize), access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_DONTDUMP)
    raw = np.frombuffer(memory, np.uint8)
    try:
        yield np.ndarray(sides, kind, buffer=raw)
    finally:
        raw.fill(0)

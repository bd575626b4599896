"""One input's prepared samples, kept on disk so that memory does not grow with them."""

import math
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.core.errors import file_errors
from trtguard.core.signature import Shape

Array = NDArray[Any]
Finish = Callable[[Array], Array]


@dataclass(frozen=True, slots=True)
class _Run:
    """Neighbouring samples that are alike."""

    first: int
    offset: int
    shape: Shape
    dtype: np.dtype[Any]
    finish: Finish | None


class SampleStore:
    """Samples in a temporary file that has no name, so not even `kill -9` leaves it behind."""

    def __init__(self) -> None:
        self.count = 0
        self._runs: list[_Run] = []
        self._size = 0
        # Unbuffered, since no buffer of the library's could be zeroed.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, samples: Array, finish: Finish | None = None) -> None:
        """Keep samples along the first axis. `finish` is applied when one is taken out."""
        run = _Run(self.count, self._size, samples.shape[1:], samples.dtype, finish)
        last = self._runs[-1] if self._runs else None
        if not last or (last.shape, last.dtype, last.finish) != (run.shape, run.dtype, finish):
            self._runs.append(run)
        data = np.ascontiguousarray(samples).reshape(-1).view(np.uint8).data
        with file_errors("the prepared samples", "keep"):
            self._file.seek(self._size)
            while data:
                data = data[self._file.write(data) :]
        self.count += len(samples)
        self._size += samples.nbytes

    def shape(self, index: int) -> Shape:
        return self._run(index).shape

    def take(self, index: int) -> Array:
        run = self._run(index)
        sample = np.empty(math.prod(run.shape), run.dtype)
        self._file.seek(run.offset + (index - run.first) * sample.nbytes)
        rest = sample.view(np.uint8).data
        while rest:
            rest = rest[self._file.readinto(rest) :]
        if not run.finish:
            return sample.reshape(run.shape)
        finished = run.finish(sample.reshape(run.shape))
        sample.fill(0)
        return finished

    def _run(self, index: int) -> _Run:
        return self._runs[bisect_right(self._runs, index, key=lambda run: run.first) - 1]

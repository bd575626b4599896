"""Prepared samples, kept on disk so that memory does not grow with them."""

import math
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trtguard.core.errors import file_errors
from trtguard.core.signature import Shape
from trtguard.model.feeding import Array

Finish = Callable[[Array], Array]


class Spool:
    """A temporary file that has no name, so not even `kill -9` leaves it behind."""

    def __init__(self) -> None:
        self._size = 0
        with file_errors("the prepared samples", "keep"):
            # Unbuffered, since no buffer of the library's could be zeroed.
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, array: Array) -> int:
        """Append an array's bytes, and return where they start."""
        offset, data = self._size, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        with file_errors("the prepared samples", "keep"):
            self._file.seek(offset)
            while data:
                data = data[self._file.write(data) :]
        self._size += array.nbytes
        return offset

    def read(self, offset: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
        array = np.empty(math.prod(shape), dtype)
        rest = array.view(np.uint8).data
        with file_errors("the prepared samples"):
            self._file.seek(offset)
            while rest:
                rest = rest[self._file.readinto(rest) :]
        return array.reshape(shape)


@dataclass(frozen=True, slots=True)
class _Run:
    """Samples that are alike, and lie one after another in a spool."""

    first: int
    offset: int
    shape: Shape
    dtype: np.dtype[Any]
    finish: Finish | None

    def offset_of(self, index: int) -> int:
        return self.offset + (index - self.first) * math.prod(self.shape) * self.dtype.itemsize


class SampleStore:
    """A sequence of samples. Many can share one spool, and be joined in any order."""

    __slots__ = ("_runs", "_spool", "count")

    def __init__(self, spool: Spool) -> None:
        self.count = 0
        self._spool = spool
        self._runs: list[_Run] = []

    def add(self, samples: Array, finish: Finish | None = None) -> None:
        """Keep samples along the first axis. `finish` is applied when one is taken out."""
        offset = self._spool.write(samples)
        self._append(_Run(self.count, offset, samples.shape[1:], samples.dtype, finish))
        self.count += len(samples)

    def extend(self, other: "SampleStore", finish: Finish | None = None) -> None:
        """Append another store's samples without copying them. `finish` replaces their own."""
        for run in other._runs:
            self._append(replace(run, first=self.count + run.first, finish=finish or run.finish))
        self.count += other.count

    def shape(self, index: int) -> Shape:
        return self._run(index).shape

    def take(self, index: int) -> Array:
        run = self._run(index)
        sample = self._spool.read(run.offset_of(index), run.shape, run.dtype)
        if not run.finish:
            return sample
        finished = run.finish(sample)
        sample.fill(0)
        return finished

    def _append(self, run: _Run) -> None:
        last = self._runs[-1] if self._runs else None
        if not last or replace(last, first=run.first, offset=last.offset_of(run.first)) != run:
            self._runs.append(run)

    def _run(self, index: int) -> _Run:
        return self._runs[bisect_right(self._runs, index, key=lambda run: run.first) - 1]

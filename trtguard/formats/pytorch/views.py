"""Storages, which are flat runs of bytes, and the tensors that are views of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from trtguard.formats.text.number_lists import FEWEST_NUMBERS

_STORAGE_TYPES = {
    "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
    "Long": "int64", "Half": "float16", "BFloat16": "bfloat16", "Float": "float32",
    "Double": "float64", "ComplexFloat": "complex64", "ComplexDouble": "complex128",
    "Untyped": "uint8", "QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32",
}  # fmt: skip
_TYPES = {
    *_STORAGE_TYPES.values(), "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
}  # fmt: skip
_MOST_CHANNELS = 4


def element_type(name: str) -> np.dtype[Any] | None:
    """The type behind a name such as `torch.bfloat16` or `torch.FloatStorage`, if it is one."""
    module, _, own = name.rpartition(".")
    own = _STORAGE_TYPES.get(own.removesuffix("Storage"), own)
    if module.partition(".")[0] != "torch" or own not in _TYPES:
        return None
    return np.dtype(getattr(ml_dtypes, own, own))


@dataclass(frozen=True)
class TensorView:
    """A tensor as PyTorch describes it. The offset and the strides count elements."""

    storage: str  # The storage's key in the file.
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    conjugated: bool = False
    negated: bool = False

    def __post_init__(self) -> None:
        numbers = (self.offset, *self.shape, *self.strides)
        if len(self.shape) != len(self.strides) or not all(map(_is_count, numbers)):
            raise ValueError("not a tensor's description")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> tuple[int, int]:
        """The start and the size, in bytes, of the stretch of the storage that it lies in."""
        last = sum((size - 1) * stride for size, stride in self._axes)
        itemsize = self.dtype.itemsize
        return self.offset * itemsize, (last + 1) * itemsize if self.size else 0

    @property
    def is_dense(self) -> bool:
        """Whether it shows every element of its span."""
        reached = 1
        for size, stride in sorted(self._axes, key=lambda axis: axis[1]):
            if size > 1 and stride > reached:
                return False
            reached += (size - 1) * stride
        return True

    @property
    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def rows(self, start: int, stop: int) -> "TensorView":
        if not self.shape:
            return self
        offset = self.offset + start * self.strides[0]
        return replace(self, offset=offset, shape=(stop - start, *self.shape[1:]))

    def over(self, span: Any) -> NDArray[Any]:
        """The tensor as a view of a buffer with its span. numpy checks that it stays inside."""
        strides = [stride * self.dtype.itemsize if size > 1 else 0 for size, stride in self._axes]
        view: NDArray[Any] = np.ndarray(self.shape, self.dtype, span, strides=strides)
        return view


def whole_storage(view: TensorView, storage_size: int) -> list[TensorView]:
    """Views of all of a storage, in the shape that the tensor which `view` was cut from had.

    That shape is not saved, but a slice keeps its strides, and they give all but the first axis.
    """
    count = storage_size // view.dtype.itemsize
    steps = {*view.strides}
    is_picture = len(view.shape) == 3 and view.shape[0] <= _MOST_CHANNELS
    is_row = len(view.shape) == 1 and view.size >= FEWEST_NUMBERS and view.dtype.itemsize > 1
    if (is_picture or is_row) and view.is_dense and view.size and count % view.size == 0:
        steps.add(view.size)  # It is one sample of a batch.
    strides = [1]
    for step in sorted(steps):
        if strides[0] < step < count and step % strides[0] == 0:
            strides.insert(0, step)
    views, offset = [], 0
    while offset < count:  # A step such as [::3] leaves part of a row over.
        if rows := (count - offset) // strides[0]:
            shape = (rows, *(outer // inner for outer, inner in pairwise(strides)))
            views.append(TensorView(view.storage, view.dtype, offset, shape, tuple(strides)))
            offset += rows * strides[0]
        del strides[0]
    return views


def covers(views: Sequence[TensorView], storage_size: int) -> bool:
    """Whether the views are sure to show every byte of their storage."""
    end = 0
    for start, size in sorted(view.span for view in views if view.is_dense):
        if start > end:
            break
        end = max(end, start + size)
    return end >= storage_size


def _is_count(number: Any) -> bool:
    return type(number) is int and 0 <= number < 1 << 63

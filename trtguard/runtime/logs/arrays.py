"""Describes an array that was handed to a log call, without turning its values into text."""

import array
import math
from collections import deque
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.runtime.logs.interface import Style
from trtguard.runtime.logs.labels import Label, label_of
from trtguard.runtime.logs.numbers import describe_embedding, is_unit_vector
from trtguard.runtime.logs.payloads import describe_bytes
from trtguard.runtime.logs.values import Values

_FEWEST_VALUES = 16  # Fewer are cheap to format, and the text rules check them.
_FEWEST_BYTES = 256
_SLICE = 1 << 16
_SEQUENCES = (list, tuple, deque, array.array)
# The most values that the text rules may keep, or turn into relative boxes, under these labels.
_MOST_PRINTED = {Label.METRIC: 10_000, Label.SHAPE: 512, Label.SETTING: 36, Label.BOX: 400}


def is_large(value: Any) -> bool:
    """Whether this is numbers or raw bytes, and too many to format."""
    if isinstance(value, bytes | bytearray | memoryview):
        head = bytes(value[:_FEWEST_BYTES]) if len(value) >= _FEWEST_BYTES else b""
        is_text = head.decode("utf-8", "replace")[:-1].replace("\n", "").isprintable()
        return bool(head) and not (is_text and head.count(b" ") + head.count(b'"') > 8)
    size = 1
    for _ in range(8):
        if isinstance(value, _SEQUENCES) and value:
            size, value = size * len(value), value[0]
    if isinstance(value, Real) and not isinstance(value, bool):
        return size >= _FEWEST_VALUES
    return _is_array(value) and size * _size(value) >= _FEWEST_VALUES


def describe(value: Any, before: str, style: Style) -> str:
    """The replacement for a large value that follows the text `before`."""
    if isinstance(value, bytes | bytearray | memoryview):
        return describe_bytes(memoryview(value).nbytes)
    numbers = _numbers(value)
    if numbers is None:
        return f"[tensor count={_size(value) if _is_array(value) else len(value)}]"
    label = label_of(before)
    if numbers.size <= _MOST_PRINTED.get(label, 0):
        return str(numbers.tolist())
    values = Values()
    for start in range(0, numbers.size, _SLICE):
        values.add(numbers.flat[start : start + _SLICE])
    is_vector = numbers.squeeze().ndim == 1 and label <= Label.TENSOR and is_unit_vector(values)
    if label is Label.EMBEDDING or is_vector:
        return describe_embedding(values, style.key)
    return values.summary()


def _is_array(value: Any) -> bool:
    """Whether it is an array of numpy, torch, TensorFlow, JAX, CuPy or pandas."""
    kind = type(value)
    is_numeric = hasattr(kind, "__array__") or hasattr(kind, "__cuda_array_interface__")
    return is_numeric and hasattr(value, "shape")


def _size(value: Any) -> int:
    return math.prod(int(side or 0) for side in value.shape)


def _numbers(value: Any) -> NDArray[Any] | None:
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):  # It is ragged, or stays on its GPU.
        return None
    return numbers if numbers.dtype.kind in "biuf" else None

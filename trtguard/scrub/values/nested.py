"""Scrubs nested values and arrays of any element type, one path of keys at a time."""

import datetime
import decimal
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trtguard.formats.arrays import is_string
from trtguard.formats.text.decoding import decode_values
from trtguard.scan.detectors.tensors.layouts import Array
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.numbers import scrub_numbers

_SCALARS = (str, int, float, decimal.Decimal, datetime.date)
_SMALLEST_TENSOR = 8


def scrub_tree(
    roots: Sequence[Any],
    tools: ScrubTools,
    *,
    path: str = "",
    typed: bool = False,
    embedded: Callable[[str, ScrubTools], str] = lambda text, _: text,
) -> list[Any]:
    """A scrubbed copy. If `typed`, keys stay and a number or date that must go becomes null."""
    leaves: dict[str, list[tuple[Any, Any]]] = defaultdict(list)  # Each as container and key.
    rename = functools.cache(tools.replacer.name)

    def fill(container: Any, key: Any, value: Any, path: str) -> None:
        if isinstance(value, dict):
            copy: dict[Any, Any] = {}
            container[key] = copy
            for name, inner in value.items():
                fill(copy, name if typed else rename(name), inner, f"{path}.{name}".lstrip("."))
        elif isinstance(value, list | tuple) and (array := _as_tensor(value)) is not None:
            container[key] = array.tolist() if scrub_numbers(array, path, tools) else value
        elif isinstance(value, list | tuple):
            container[key] = items = [None] * len(value)
            for index, inner in enumerate(value):
                fill(items, index, inner, path)
        elif isinstance(value, bytes) and not is_string(value):
            container[key] = tools.scrub_inner(value, "")
        else:
            container[key] = embedded(value, tools) if isinstance(value, str) else value
            if isinstance(value, (*_SCALARS, bytes)) and not isinstance(value, bool):
                leaves[path].append((container, key))

    copies: list[Any] = [None] * len(roots)
    for index, root in enumerate(roots):
        fill(copies, index, root, path)
    for context, places in leaves.items():
        values = [container[key] for container, key in places]
        packed = [value if isinstance(value, bytes) else b"" for value in values]
        texts = decode_values(packed, tools.options.encoding)
        pairs = zip(values, texts, strict=True)
        before = [as_cell(text if isinstance(value, bytes) else value) for value, text in pairs]
        after = tools.replacer.cells(before, context)
        for (container, key), old, new in zip(places, before, after, strict=True):
            if new != old and isinstance(container[key], bytes):
                container[key] = new.encode()
            elif new != old:
                container[key] = None if typed and not isinstance(container[key], str) else new
    return copies


def as_cell(value: object) -> str:
    """A value as a CSV file would spell it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _as_tensor(values: Sequence[Any]) -> np.ndarray | None:
    first: Any = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, int | float):
        return None
    try:
        array = np.array(values)
    except ValueError:  # Its rows differ in length.
        return None
    return array if array.dtype.kind in "iuf" and array.size >= _SMALLEST_TENSOR else None


def scrub_array(array: Array, name: str, tools: ScrubTools) -> Array:
    """A scrubbed copy with the same shape. Strings may grow wider."""
    if array.dtype.names:
        fields = {key: scrub_array(array[key], key, tools) for key in array.dtype.names}
        layout = [(key, part.dtype, part.shape[array.ndim :]) for key, part in fields.items()]
        records = np.zeros(array.shape, layout)
        for key, part in fields.items():
            records[key] = part
        return records
    if array.dtype.kind in "USO":
        return _scrub_strings(array, name, tools)
    copy = np.array(array, order="C")
    if copy.dtype.kind in "biuf":
        scrub_numbers(copy, name, tools)
    return copy


def _scrub_strings(array: Array, name: str, tools: ScrubTools) -> Array:
    scrubbed = scrub_tree(array.ravel().tolist(), tools, path=name, typed=True)
    if array.dtype.kind != "O":
        return np.array(scrubbed, array.dtype.kind).reshape(array.shape)
    copy = array.copy().reshape(-1)
    for index, value in enumerate(scrubbed):
        copy[index] = scrub_array(value, name, tools) if isinstance(value, np.ndarray) else value
    return copy.reshape(array.shape)

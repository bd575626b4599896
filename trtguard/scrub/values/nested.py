"""Scrubs nested values and arrays of any element type, one path of keys at a time."""

import datetime
import decimal
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np

from trtguard.formats.arrays import is_string
from trtguard.formats.text.decoding import decode_values
from trtguard.scan.detectors.tensors.layouts import Array
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.numbers import scrub_numbers
from trtguard.scrub.values.tables import scrub_rows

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
        before = [as_cell(value) for value in _decoded(values, tools)]
        after = tools.replacer.cells(before, context)
        for (container, key), old, new in zip(places, before, after, strict=True):
            if new != old and isinstance(container[key], bytes):
                container[key] = new.encode()
            elif new != old:
                container[key] = None if typed and not isinstance(container[key], str) else new
    return copies


def replace_cells(tree: Any, found: Collection[str], replacer: Replacer) -> Any:
    """A copy of nested lists and objects, with a stand-in for each value that is one of `found`."""
    if isinstance(tree, dict):
        return {key: replace_cells(inner, found, replacer) for key, inner in tree.items()}
    if isinstance(tree, list):
        return [replace_cells(inner, found, replacer) for inner in tree]
    if isinstance(tree, str) and "\n" in tree:  # It may hold a table, or a line of one.
        tree = replacer.within(tree, [value for value in found if value in tree])
    spellings = (as_cell(tree).strip(), str(tree))
    return next((replacer.stand_in(text) for text in spellings if text in found), tree)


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


def scrub_array(array: Array, name: str, tools: ScrubTools, header: Sequence[str] = ()) -> Array:
    """A scrubbed copy with the same shape. Strings may grow wider. `header` names its columns."""
    if array.ndim == 2 and array.size and (header or array.dtype.kind in "USO"):
        array = _scrub_matrix(array, header, tools)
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
    elif copy.dtype.kind == "M":
        dates = np.datetime_as_string(copy.ravel(), unit="auto").tolist()
        is_found = np.not_equal(dates, tools.replacer.cells(dates, name)).reshape(copy.shape)
        copy[is_found] = np.datetime64("NaT")
    return copy


def _scrub_matrix(array: Array, header: Sequence[str], tools: ScrubTools) -> Array:
    """Scrub a matrix as a table. A number that must go becomes 0."""
    values = array.ravel().tolist()
    cells = [as_cell(value) for value in _decoded(values, tools)]
    rows = np.array(cells, object).reshape(array.shape).tolist()
    scrubbed = scrub_rows([header, *rows] if header else rows, tools, headed=bool(header))
    for index, cell in enumerate(chain.from_iterable(scrubbed[bool(header) :])):
        if cell != cells[index] and isinstance(values[index], str | bytes):
            values[index] = cell if isinstance(values[index], str) else cell.encode()
        elif cell != cells[index]:
            values[index] = 0
    if array.dtype.kind in "US":
        return np.array(values, array.dtype.kind).reshape(array.shape)
    copy = np.empty(array.size, array.dtype)
    for index, value in enumerate(values):
        copy[index] = value
    return np.reshape(copy, array.shape)


def _decoded(values: Sequence[Any], tools: ScrubTools) -> list[Any]:
    """The values, with text in place of bytes. None for bytes that are not text."""
    packed = [value if isinstance(value, bytes) else b"" for value in values]
    pairs = zip(values, decode_values(packed, tools.options.encoding), strict=True)
    return [text if isinstance(value, bytes) else value for value, text in pairs]


def _scrub_strings(array: Array, name: str, tools: ScrubTools) -> Array:
    scrubbed = scrub_tree(array.ravel().tolist(), tools, path=name, typed=True)
    if array.dtype.kind != "O":
        return np.array(scrubbed, array.dtype.kind).reshape(array.shape)
    copy = array.copy().reshape(-1)
    for index, value in enumerate(scrubbed):
        copy[index] = scrub_array(value, name, tools) if isinstance(value, np.ndarray) else value
    return np.reshape(copy, array.shape)

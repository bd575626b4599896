"""Nested values, as JSON and Parquet hold them, scrubbed one path of keys at a time."""

import datetime
import decimal
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trtguard.formats.arrays import is_string
from trtguard.scrub.arrays import scrub_numbers
from trtguard.scrub.scrubber import Scrubber

_SCALARS = (str, int, float, decimal.Decimal, datetime.date)
_SMALLEST_TENSOR = 8


def scrub_tree(
    roots: Sequence[Any],
    scrubber: Scrubber,
    *,
    path: str = "",
    typed: bool = False,
    embedded: Callable[[str, Scrubber], str] = lambda text, _: text,
) -> list[Any]:
    """A scrubbed copy. If `typed`, keys stay and a number or date that must go becomes null."""
    leaves: dict[str, list[tuple[Any, Any]]] = defaultdict(list)  # Each as container and key.
    rename = functools.cache(scrubber.replacer.name)

    def fill(container: Any, key: Any, value: Any, path: str) -> None:
        if isinstance(value, dict):
            copy: dict[Any, Any] = {}
            container[key] = copy
            for name, inner in value.items():
                fill(copy, name if typed else rename(name), inner, f"{path}.{name}".lstrip("."))
        elif isinstance(value, list | tuple) and (array := _as_tensor(value)) is not None:
            container[key] = array.tolist() if scrub_numbers(array, path, scrubber) else value
        elif isinstance(value, list | tuple):
            container[key] = items = [None] * len(value)
            for index, inner in enumerate(value):
                fill(items, index, inner, path)
        elif isinstance(value, bytes) and not is_string(value):
            container[key] = scrubber.scrub_inner(value)
        else:
            container[key] = embedded(value, scrubber) if isinstance(value, str) else value
            if isinstance(value, (*_SCALARS, bytes)) and not isinstance(value, bool):
                leaves[path].append((container, key))

    copies: list[Any] = [None] * len(roots)
    for index, root in enumerate(roots):
        fill(copies, index, root, path)
    for context, places in leaves.items():
        before = [spelled(container[key]) for container, key in places]
        after = scrubber.replacer.cells(before, context)
        for (container, key), old, new in zip(places, before, after, strict=True):
            if new != old and isinstance(container[key], bytes):
                container[key] = new.encode()
            elif new != old:
                container[key] = None if typed and not isinstance(container[key], str) else new
    return copies


def spelled(value: object) -> str:
    """A cell as it would stand in a CSV file."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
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

"""What the readers of tables need of a saved object: its lists, and its names of columns."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from trtguard.formats.pytorch.container import SavedObject
from trtguard.formats.pytorch.leaves import as_numbers, leaves
from trtguard.formats.pytorch.objects import Pairs
from trtguard.formats.tables.column_names import holds_names
from trtguard.formats.text.json_tokens import CLOSE, NULL, OPEN, STRING, Token


def column_names(saved: SavedObject) -> dict[str, list[str]]:
    """The lists of names that a matrix beside them may have for its columns, by their keys."""
    lists = defaultdict(list)
    if any(holds_names(key, (2,), np.dtype(str)) for key in saved.objects.keys):
        for value, name, *_ in leaves(saved):
            if isinstance(value, str):
                lists[name].append(value)
    return {
        name: names
        for name, names in lists.items()
        if holds_names(name.rpartition(".")[2], (len(names),), np.dtype(str))
    }


def tokens(value: Any, key: str | None = None) -> Iterator[Token]:
    """Lists and dictionaries as JSON's tokens, on no line. Arrays are read by themselves."""
    if isinstance(value, Pairs):
        yield OPEN, key, "{", 0
        for name, inner in value.pairs:
            yield from tokens(inner, name if isinstance(name, str) else "")
        yield CLOSE, None, "", 0
    elif isinstance(value, list | tuple) and (key is None or as_numbers(value) is None):
        yield OPEN, key, "[", 0
        for inner in value:
            yield from tokens(inner)
        yield CLOSE, None, "", 0
    elif isinstance(value, str | int | float):
        yield STRING, key, str(value), 0
    else:
        yield NULL, key, "", 0

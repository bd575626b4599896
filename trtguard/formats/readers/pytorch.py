"""PyTorch's .pt and .pth files: tensors under their keys, other values, and unused storage."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.arrays import decode_strings, read_array, read_blob, read_runs
from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Column, Item, Location, Tensor, Unreadable
from trtguard.formats.pytorch.container import SavedObject, open_legacy, verify
from trtguard.formats.pytorch.leaves import Leaf, leaves
from trtguard.formats.pytorch.objects import ForeignObject
from trtguard.formats.pytorch.tables import column_names, tokens
from trtguard.formats.pytorch.views import TensorView
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import read_cells, read_names, strings
from trtguard.formats.tables.column_names import names_for
from trtguard.formats.tables.row_lists import RowLists
from trtguard.formats.text.number_lists import read_identifier_numbers
from trtguard.formats.text.opaque_bytes import read_trailer

_FOREIGN = (
    "it holds a Python object that is no plain tensor, and building it could run code. Save only "
    "dense tensors, numbers and strings, in lists and dictionaries; export a model as ONNX."
)
_RUN_VALUES = 1 << 16


def read(source: Source) -> Iterator[Item]:
    """Read the older container. The reader of zip files hands the newer one to `read_saved`."""
    saved = open_legacy(source)
    end = source.stream.tell()
    yield from read_saved(saved, source)
    source.stream.seek(end)
    yield from read_trailer(source)


def read_saved(saved: SavedObject, source: Source) -> Iterator[Item]:
    yield from read_names(sorted(saved.objects.keys), source.at("key name"))
    tensors, is_foreign = _TensorReader(saved, source), False
    columns: dict[tuple[str, bool], list[str | None]] = defaultdict(list)  # By name and `sample`.
    names = column_names(saved)
    for leaf in leaves(saved):
        value = leaf.value
        if isinstance(value, bytes):
            value = decode_strings([value], source)[0] or value or ""
        if isinstance(value, ForeignObject):
            is_foreign = True
        elif isinstance(value, TensorView | np.ndarray | bytes):
            items = _read_binary(leaf, tensors, source, names)
            yield from items if leaf.sample else not_samples(items)
        else:
            columns[leaf.name, leaf.sample].append(None if value is None else str(value))
    # Strings that no value keeps, such as those under a key that is given twice.
    spelled = saved.pickle.strings.union(*(pickle.strings for pickle in saved.preamble))
    columns["", False] += sorted(spelled - saved.objects.strings)
    for (name, sample), values in columns.items():
        items = _read_column(values, name, source)
        yield from items if sample else not_samples(items)
    if any(values for (_, sample), values in columns.items() if sample):
        yield from RowLists(source, {}).read(tokens(saved.value))
    if is_foreign:
        yield Unreadable(_FOREIGN, source.at())
    for stored in saved.storages.values():
        verify(stored, source)


def _read_column(values: list[str | None], name: str, source: Source) -> Iterator[Item]:
    at = source.at(f"key {name}" if name else "")
    for start in range(0, len(values) if any(values) else 0, _RUN_VALUES):
        run = strings(values[start : start + _RUN_VALUES])
        yield from read_cells(Column(run, at, name, start), source)


def _read_binary(
    leaf: Leaf, tensors: "_TensorReader", source: Source, names: dict[str, list[str]]
) -> Iterator[Item]:
    value, name, place, _ = leaf
    at = source.at(place and f"{'key' if isinstance(value, bytes) else 'tensor'} {place}")
    if isinstance(value, bytes):
        yield from read_blob(value, source, at, name)
    elif isinstance(value, TensorView):
        header = names_for(name, value.shape, names)
        yield from guarded(tensors.read(value, name, at, header), "tensor", at)
    elif header := names_for(name, value.shape, names):
        yield from read_runs(
            value.shape, value.itemsize, lambda a, b: value[a:b], source, at, name, header=header
        )
    else:
        yield from read_array(Tensor(value, at, name), source)
        if value.dtype.kind in "iuf" and value.shape in ((1,), (2,)):
            yield from read_identifier_numbers(value[None], at, name, None)


class _TensorReader:
    """Reads tensors from their storages in the file, a run of rows at a time."""

    def __init__(self, saved: SavedObject, source: Source) -> None:
        self._saved, self._source = saved, source
        # Each run of a transposed tensor lies all over its storage.
        self._take = lru_cache(maxsize=1)(self._take_span)

    def read(
        self, view: TensorView, name: str, at: Location, header: Sequence[str]
    ) -> Iterator[Item]:
        stored, itemsize = self._saved.storages[view.storage], view.dtype.itemsize
        if view.size and sum(view.span) > stored.size:
            raise ValueError("it reaches past its storage")
        self._source.budget.spend(view.size * itemsize)
        row_span = view.rows(0, 1).span[1]
        is_transposed = bool(view.shape) and view.strides[0] * itemsize * 2 < row_span
        if view.size and view.shape and view.shape[0] > 1 and not is_transposed:
            # The elements between its rows are read too, so they count towards a run's size.
            itemsize *= max(1, view.strides[0] // math.prod(view.shape[1:]))

        def fetch(start: int, stop: int) -> NDArray[Any]:
            run = view if is_transposed else view.rows(start, stop)
            offset, size = run.span
            array = run.over(self._take(stored.start + offset, size, view.dtype))
            array = np.ascontiguousarray(array[start:stop] if is_transposed else array)
            array = array.conj() if view.conjugated else array
            return -array if view.negated else array

        yield from read_runs(view.shape, itemsize, fetch, self._source, at, name, header=header)

    def _take_span(self, start: int, size: int, dtype: np.dtype[Any]) -> Any:
        data = self._source.take_at(start, size)
        if not self._saved.is_big_endian:
            return data
        width = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
        return np.frombuffer(data, f">u{width}").astype(f"<u{width}")

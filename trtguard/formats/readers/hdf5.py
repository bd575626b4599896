"""HDF5: every data set, attribute and link, and what deleting a data set leaves behind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from trtguard.formats.arrays import read_array, read_runs
from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Item, Location, Tensor, Unreadable
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.tables.cells import read_names
from trtguard.formats.tables.column_names import holds_names, names_in_hdf5
from trtguard.formats.text.opaque_bytes import read_private, strings_in_binary
from trtguard.formats.text.prose import Cutter

# Generous sizes of the format's own records.
_FILE_OVERHEAD, _OBJECT_OVERHEAD, _CHUNK_OVERHEAD, _VALUE_OVERHEAD = 16 << 10, 4096, 160, 32
# Values of varying length may each be a whole picture, so few are read at a time.
_VARYING_SIZE = 1 << 16
_LARGEST_SEARCHED = 16 * MB
_ELSEWHERE = "its data lies in another file. Copy it in, or scan that file and waive this."

_BIT_FIELD = "it is a bit field, as pandas and PyTables write. Save the table as Parquet or CSV."


def read(source: Source) -> Iterator[Item]:
    with h5py.File(source.stream, "r") as file:
        space = _SpaceAccount(file.userblock_size)
        yield from _read_links(file, source, space)
        header = file.userblock_size
    yield from read_private(source.take_at(0, header), source, "user block")
    yield from space.read_unused(source)


def _read_links(file: h5py.File, source: Source, space: "_SpaceAccount") -> Iterator[Item]:
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
    paths = [name.decode(errors="replace") for name, _ in links]
    yield from read_names(paths, source.at("names"))
    yield from _read_attributes(file, source.within("root"), space)
    for (name, kind), path in zip(links, paths, strict=True):
        space.note(name.rpartition(b"/")[2], _OBJECT_OVERHEAD)
        place = source.within(f"data set {path}")
        if kind == h5py.h5l.TYPE_HARD:
            yield from guarded(_read_object(file, name, place, space), "data set", place.at())
        elif kind == h5py.h5l.TYPE_SOFT:
            target = file.id.links.get_val(name)
            space.note(target)
            yield from read_names([target.decode(errors="replace")], place.at())
        else:
            yield Unreadable(_ELSEWHERE, place.at())


def _read_object(
    file: h5py.File, name: bytes, source: Source, space: "_SpaceAccount"
) -> Iterator[Item]:
    node = file[name]
    yield from _read_attributes(node, source, space)
    if not isinstance(node, h5py.Dataset) or node.shape is None:
        return
    if node.is_virtual or node.external:
        raise UnreadableError(_ELSEWHERE)
    filters = node.id.get_create_plist()
    codes = (filters.get_filter(n)[0] for n in range(filters.get_nfilters()))
    if not all(map(h5py.h5z.filter_avail, codes)):
        raise UnreadableError("its compression is not supported. Save it with gzip or lzf.")
    source.budget.spend(node.size * node.dtype.itemsize)
    space.claim(node)
    if labels := h5py.check_enum_dtype(node.dtype):
        yield from read_names(list(labels), source.at())

    def fetch(start: int, stop: int) -> NDArray[Any]:
        return space.noted(node[start:stop] if node.shape else _as_array(node[()]))

    itemsize = node.dtype.itemsize
    if node.dtype.hasobject and node.ndim == 1:
        itemsize = max(itemsize, min(_VARYING_SIZE, source.size))
    path = name.decode(errors="replace")
    header = names_in_hdf5(node, source.options.encoding)
    items = read_runs(node.shape, itemsize, fetch, source, source.at(), path, header=header)
    yield from not_samples(items) if holds_names(path, node.shape, node.dtype) else items


def _read_attributes(node: Any, source: Source, space: "_SpaceAccount") -> Iterator[Item]:
    keys = list(node.attrs)
    yield from read_names([str(key) for key in keys], source.at("attribute names"))
    for key in keys:
        space.note(str(key).encode(errors="replace"), _OBJECT_OVERHEAD // 16)
        at = source.at(f"attribute {key}")
        yield from guarded(_read_attribute(node, key, source, at, space), "attribute", at)


def _read_attribute(
    node: Any, key: str, source: Source, at: Location, space: "_SpaceAccount"
) -> Iterator[Item]:
    try:
        value = node.attrs[key]
    except OSError as error:
        if node.attrs.get_id(key).get_type().get_class() == h5py.h5t.BITFIELD:
            raise UnreadableError(_BIT_FIELD) from error
        raise
    if not isinstance(value, h5py.Empty):
        array = space.noted(_as_array(value))
        space.note(b"" if array.dtype.hasobject else array.tobytes())
        yield from not_samples(read_array(Tensor(array, at, str(key)), source))


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return np.atleast_1d(np.array(value, object if isinstance(value, bytes) else None))


class _SpaceAccount:
    """Accounts for the file's bytes, since HDF5 does not erase what is deleted from it."""

    def __init__(self, start: int) -> None:
        self._stored = [(0, start)]  # The offset and size of each run of data.
        self._explained = _FILE_OVERHEAD  # The size of the records and the values among them.
        self._words: set[str] = set()

    def claim(self, node: h5py.Dataset) -> None:
        before = len(self._stored)
        if node.chunks:
            node.id.chunk_iter(lambda chunk: self._stored.append((chunk.byte_offset, chunk.size)))
        elif offset := node.id.get_offset():
            self._stored.append((offset, node.id.get_storage_size()))
        else:
            self._explained += node.id.get_storage_size()
        self._explained += _CHUNK_OVERHEAD * (len(self._stored) - before)

    def note(self, value: bytes, overhead: int = _VALUE_OVERHEAD) -> None:
        """Count a value that is stored among the records, in heaps that are never quite full."""
        self._explained += 2 * len(value) + overhead
        if self._explained < 4 * _LARGEST_SEARCHED:
            self._words.update(strings_in_binary(value).split("\n"))

    def noted(self, array: NDArray[Any]) -> NDArray[Any]:
        for field in array.dtype.names or ():
            self.noted(array[field])
        for value in array.ravel().tolist() if array.dtype.kind == "O" else ():
            if isinstance(value, str):
                self.note(value.encode(errors="surrogateescape"))
            elif isinstance(value, bytes | np.ndarray):
                self.note(value if isinstance(value, bytes) else value.tobytes())
        return array

    def read_unused(self, source: Source) -> Iterator[Item]:
        gaps = list(source.gaps(self._stored))
        total, at = sum(size for _, size in gaps), source.at("unused space")
        if total > self._explained + source.size // 50:
            reason = "it holds space that no data set uses, as deleting leaves. Run h5repack on it."
            yield Unreadable(reason, at)
        elif total <= _LARGEST_SEARCHED and self._explained < 4 * _LARGEST_SEARCHED:
            for start, size in gaps:
                source.stream.seek(start)
                runs = strings_in_binary(source.stream.read(size)).split("\n")
                # A value that fills its slot runs on into the number of the next.
                new = (run for run in runs if self._words.isdisjoint((run, run[:-1], run[:-2])))
                yield from (replace(text, sample=False) for text in Cutter(at).cut("\n".join(new)))

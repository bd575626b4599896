"""NumPy's npy, alone or as a member of an npz."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib import format as npy

from trtguard.formats import registry
from trtguard.formats.arrays import read_runs, read_stream
from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.tables.column_names import holds_names, names_for, names_in_npz
from trtguard.formats.text.opaque_bytes import read_stray_bytes, read_trailer

# For each open npz file, so that it is searched once.
_NAMES = WeakKeyDictionary[BinaryIO, Mapping[str, Sequence[str]]]()


def read(source: Source) -> Iterator[Item]:
    # numpy's own reader would not stream, and has no public way to read a version 3 header.
    major, _ = npy.read_magic(source.stream)
    size = int.from_bytes(source.take(2 if major == 1 else 4), "little")
    if size > MB:
        raise ValueError("header too long")
    header, brace, padding = source.take(size).rpartition(b"}")
    header = re.sub(rb"(?<=\d)L(?=[,)])", b"", header)  # Python 2's long integers.
    fields = ast.literal_eval((header + brace).decode("utf-8" if major > 2 else "latin-1"))
    shape, dtype = tuple(map(int, fields["shape"])), npy.descr_to_dtype(fields["descr"])
    if dtype.hasobject:
        raise UnreadableError(
            "it holds Python objects, and unpickling them could run code. Save it as an array of "
            "numbers or strings."
        )
    if min(shape, default=0) < 0 or set(fields) != {"descr", "fortran_order", "shape"}:
        raise ValueError("not an npy header")
    yield from read_stray_bytes(padding, source, "header")
    # numpy.savez names a member after its key.
    in_archive = source.origin.members and source.origin.members[-1] == source.name
    at, name = source.at(), source.name.removesuffix(".npy") if in_archive else ""
    names = names_for(name, shape, _names_beside(source)) if name and len(shape) == 2 else ()
    if fields["fortran_order"]:
        data = source.take(math.prod(shape) * dtype.itemsize)
        array = np.frombuffer(data, dtype).reshape(shape or (1,), order="F")
        size = dtype.itemsize
        items = read_runs(shape, size, lambda a, b: array[a:b], source, at, name, header=names)
    else:
        items = read_stream(shape, dtype, source, at, name, names)
    yield from not_samples(items) if holds_names(name, shape, dtype) else items
    yield from read_trailer(source)


def _names_beside(source: Source) -> Mapping[str, Sequence[str]]:
    """The arrays of column names in the npz file that holds this array, before it or after it."""
    outer = source.outer
    if outer is None or outer.format is not registry.ZIP:
        return {}
    if outer.stream not in _NAMES:
        import zipfile

        with zipfile.ZipFile(outer.stream) as archive:
            _NAMES[outer.stream] = names_in_npz(archive, source.options.encoding)
    return _NAMES[outer.stream]

"""NumPy's npy, alone or as a member of an npz."""

import ast
import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.lib import format as npy

from trtguard.formats.arrays import read_runs, read_stream
from trtguard.formats.items import Item
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.text.opaque_bytes import read_stray_bytes, read_trailer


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
    if fields["fortran_order"]:
        data = source.take(math.prod(shape) * dtype.itemsize)
        array = np.frombuffer(data, dtype).reshape(shape or (1,), order="F")
        yield from read_runs(shape, dtype.itemsize, lambda a, b: array[a:b], source, at, name)
    else:
        yield from read_stream(shape, dtype, source, at, name)
    yield from read_trailer(source)

"""Tensors with no header, whose type and shape the configuration states."""

import math
from collections.abc import Iterator

import numpy as np

from trtguard.formats.arrays import read_stream
from trtguard.formats.items import Item
from trtguard.formats.recognition import raw_layout
from trtguard.formats.source import Source, UnreadableError


def read(source: Source) -> Iterator[Item]:
    layout = raw_layout(source.name, source.options)
    assert layout  # That is how the file was recognised.
    dtype = np.dtype(layout.dtype).newbyteorder("<")
    sample_bytes = math.prod(layout.shape) * dtype.itemsize
    count, extra = divmod(source.size, sample_bytes)
    if extra:
        raise UnreadableError(
            f"its {source.size} bytes are not a whole number of samples of {sample_bytes} bytes. "
            "Correct dtype and shape under [[scan.raw]]."
        )
    # A shape that was copied from the model has a batch axis already.
    has_batch = layout.shape[0] == 1 and len(layout.shape) in (2, 4, 5)
    sample = layout.shape[1:] if has_batch else layout.shape
    yield from read_stream((count, *sample), dtype, source, source.at(), "")

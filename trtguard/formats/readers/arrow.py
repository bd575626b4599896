"""Arrow files and streams, as Feather and Hugging Face's datasets write them."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from trtguard.formats.items import Item
from trtguard.formats.source import Source
from trtguard.formats.tables.columnar import BATCH_BYTES, read_batches
from trtguard.formats.text.opaque_bytes import read_trailer


def read(source: Source) -> Iterator[Item]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if source.peek(6) == b"ARROW1":
        file = pa.ipc.open_file(source.stream, options=options)
        batches = map(file.get_batch, range(file.num_record_batches))
        yield from read_batches(file.schema, _checked(batches), source)
    else:
        stream = pa.ipc.open_stream(source.stream, options=options)
        yield from read_batches(stream.schema, _checked(stream), source)
        yield from read_trailer(source)


def _checked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts a file's offsets, and crashes on wrong ones.
        step = max(1, batch.num_rows * BATCH_BYTES // max(1, batch.nbytes))
        for start in range(0, batch.num_rows, step):
            yield batch.slice(start, step)

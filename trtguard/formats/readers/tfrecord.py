"""TFRecord files. Examples are read as a table, with a record in each row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from trtguard.core.path_text import natural
from trtguard.formats import registry
from trtguard.formats.arrays import decode_strings, is_string, read_array, read_blob
from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Column, Item, Location, Tensor, Unreadable
from trtguard.formats.source import HEAD, MB, Source, UnreadableError
from trtguard.formats.tables.cells import read_cells, read_names, strings
from trtguard.formats.text import checks, decoding
from trtguard.formats.text.number_lists import read_identifier_numbers
from trtguard.formats.text.opaque_bytes import read_private
from trtguard.formats.tfrecord.framing import HEADER_SIZE, starts_record
from trtguard.formats.tfrecord.messages import Feature, features_of, parse_example, parse_tensor
from trtguard.formats.tfrecord.records import StatedSize, arrays_of, as_planes, raw_pixels, records

_REST = "after the last record"
_RUN_BYTES = 2 * MB
_RUN_CELLS = 1 << 18  # Records times the names of their features.
_MOST_NAMES = 1 << 16
_CHECKSUM = "a record fails its checksum. Restore the file, or save it again."
_OTHER_MESSAGE = (
    "it holds records with more than tf.train.Example's fields. Save them as Example or "
    "SequenceExample."
)
_RAW_BYTES = (
    "it holds bytes of unknown type and shape. Store them as PNG or with tf.io.serialize_tensor, "
    "or as 8-bit pixels with features named height and width."
)
_PLANES = (
    "its raw pixels seem to have their channels first. Store them as PNG or with "
    "tf.io.serialize_tensor."
)


def read(source: Source) -> Iterator[Item]:
    reported: set[Unreadable] = set()  # What is wrong with one record is often wrong with all.
    for item in _read_records(source):
        if not isinstance(item, Unreadable):
            yield item
        elif item not in reported:
            reported.add(item)
            yield item
    if rest := source.stream.read(HEAD):
        yield from read_private(rest[HEADER_SIZE:] if starts_record(rest) else rest, source, _REST)
        raise EOFError


def _read_records(source: Source) -> Iterator[Item]:
    run = _Run(source)
    try:
        for record, is_intact in records(source):
            if not is_intact:
                yield Unreadable(_CHECKSUM, source.at())
            yield from run.add(record)
    except UnreadableError:  # A limit ends the reading, but the records before it still count.
        yield from run.flush()
        raise
    yield from run.flush()


class _Run:
    """Reads records, and holds their numbers and strings until there are enough for a column."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first_row = self._row = self._held = 0
        # The values of each feature, by its name and type, with their rows.
        self._values: dict[tuple[str, Any], list[tuple[int, Any]]] = defaultdict(list)
        self._names: dict[bytes, str] = {}
        self._new_names: list[str] = []
        self._lists: set[str] = set()  # The features that have had more than one value.
        self._columns: dict[tuple[str, Any], int] = {}  # The others, with their places from 1.

    def add(self, record: bytes) -> Iterator[Item]:
        example, is_whole = parse_example(record)
        features = list(features_of(example)) if example else []
        if not is_whole and not features and _is_value(record):
            features = [Feature(b"", None, [[record]])]
        elif not is_whole:
            yield Unreadable(_OTHER_MESSAGE, self._source.at())
            yield from read_private(record, self._source, "unknown fields")
        size = None
        for feature in features:
            name = self._name(feature.name)
            if feature.is_sequence or sum(map(len, feature.steps)) > 1:
                self._lists.add(name)
            elif feature.dtype:
                values = self._values[name, feature.dtype]
                values += [(self._row, value) for step in feature.steps for value in step]
                continue
            size = size or StatedSize(features)
            if feature.dtype:
                arrays = arrays_of(feature, size)
                self._values[name, feature.dtype] += [(self._row, array) for array in arrays]
            else:
                yield from self._read_bytes(feature, name, size)
        self._row, self._held = self._row + 1, self._held + len(record)
        cells = (self._row - self._first_row) * max(len(self._values), len(self._columns), 4)
        if self._held > _RUN_BYTES or cells > _RUN_CELLS:
            yield from self.flush()

    def flush(self) -> Iterator[Item]:
        yield from read_names(self._new_names, self._source.at("feature name"))
        # TensorFlow writes a record's features in any order.
        keys = {*self._values, *self._columns}
        for key in sorted(keys, key=lambda key: (natural(key[0]), str(key[1]))):
            name, dtype = key
            values = self._values[key]
            if name not in self._lists and len(dict(values)) == len(values):
                yield from self._read_column(key, dict(values))
            elif dtype:
                yield from self._read_lists(values, name, dtype)
            elif values:
                yield from self._read_strings(values, self._at(name), name)
        if len(self._names) > _MOST_NAMES:
            self._names, self._lists, self._columns = {}, set(), {}
        self._values, self._new_names = defaultdict(list), []
        self._first_row, self._held = self._row, 0

    def _name(self, raw: bytes) -> str:
        if raw not in self._names:
            self._names[raw] = decoding.decode_value(raw)
            self._new_names.append(self._names[raw])
        return self._names[raw]

    def _at(self, name: str, row: int | None = None) -> Location:
        parts = (name and f"feature {name}", row is not None and f"row {row + 1}")
        return self._source.at(", ".join(part for part in parts if part))

    def _read_bytes(self, feature: Feature, name: str, size: StatedSize) -> Iterator[Item]:
        source, at = self._source, self._at(name, self._row)
        for value in (value for step in feature.steps for value in step):
            if (array := parse_tensor(value)) is not None:
                yield from read_array(Tensor(array[None], at, name, first_row=self._row), source)
            elif (pixels := raw_pixels(value, size)) is not None:
                yield from _read_pixels(Tensor(pixels[None], at, name, first_row=self._row))
            elif is_string(value):
                self._values[name, None].append((self._row, value))
            else:
                yield from self._read_file(value, name, self._row)

    def _read_column(self, key: tuple[str, Any], by_row: dict[int, Any]) -> Iterator[Item]:
        """Yield a feature's single values, with a null for each record that has none."""
        name, dtype = key
        cells = [by_row.get(row) for row in range(self._first_row, self._row)]
        place = self._columns.setdefault(key, len(self._columns) + 1)
        at = replace(self._at(name), column=place if name else None, heading=name)
        if dtype and cells:
            yield Column(pa.array(cells, pa.from_numpy_dtype(dtype)), at, name, self._first_row)
        elif cells:
            yield from self._read_strings(list(enumerate(cells, self._first_row)), at, name)

    def _read_strings(
        self, values: list[tuple[int, bytes | None]], at: Location, name: str
    ) -> Iterator[Item]:
        """Yield values as a column of text, and as files those that only begin like text."""
        texts = decode_strings([value or b"" for _, value in values], self._source)
        for (row, value), text in zip(values, texts, strict=True):
            if value and text is None:
                yield from self._read_file(value, name, row)
        yield from read_cells(Column(strings(texts), at, name, self._first_row), self._source)

    def _read_file(self, value: bytes, name: str, row: int) -> Iterator[Item]:
        at = self._at(name, row)
        unknown = Unreadable(registry.UNKNOWN.refusal, at)
        for item in read_blob(value, self._source, at, name):
            is_raw = isinstance(item, Unreadable) and item == unknown
            yield Unreadable(_RAW_BYTES, self._at(name)) if is_raw else item

    def _read_lists(self, values: list[tuple[int, Any]], name: str, dtype: Any) -> Iterator[Item]:
        """Yield a feature's lists of numbers. Adjacent rows of one shape make one tensor."""
        lists = ((row, np.array(value, dtype, ndmin=1)) for row, value in values)
        numbered = ((row, array, row - index) for index, (row, array) in enumerate(lists))
        for _, group in groupby(numbered, key=lambda each: (each[1].shape, each[2])):
            rows, arrays, _ = zip(*group, strict=True)
            array, at = np.stack(arrays), self._at(name)
            tensor = Tensor(array, at, name, first_row=rows[0])
            if array.ndim == 4:  # Its shape comes from a stated height and width.
                yield from _read_pixels(tensor)
            elif array.size:
                yield tensor
            if 0 < array[0].size <= 2:
                yield from read_identifier_numbers(array, at, name, None)


def _is_value(record: bytes) -> bool:
    """Whether a record that is no example is a tensor, a file or a line of text."""
    is_file = registry.by_signature(record[:HEAD]) is not None
    return is_file or checks.is_plain_text(record) or parse_tensor(record) is not None


def _read_pixels(tensor: Tensor) -> Iterator[Item]:
    """Yield flat pixels in TensorFlow's layout, and as planes too if those are smoother."""
    if (planes := as_planes(tensor.array)) is not None:
        yield from not_samples([replace(tensor, array=planes)])
        tensor = replace(tensor, doubt=_PLANES)
    yield tensor

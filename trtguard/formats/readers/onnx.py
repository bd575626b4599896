"""ONNX models and .pb tensors: every string and constant, and the external data beside them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from trtguard.formats import registry
from trtguard.formats.arrays import is_string, read_array, read_runs
from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Column, Item, Location, Tensor, TensorKind, Unreadable
from trtguard.formats.onnx import protobuf
from trtguard.formats.onnx.messages import MessageField, mapped, release, walk_message
from trtguard.formats.onnx.weights import StoredTensor, entry, locate_weights
from trtguard.formats.source import Source, UnreadableError
from trtguard.formats.tables.cells import read_cells, read_names, strings
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_stray_bytes

_OWNERS = {"ModelProto": "model", "ValueInfoProto": "value", "TrainingInfoProto": "training"}
_FEWEST_NUMBERS = 8
_BATCH = 1 << 15
_FEW_PAGES = 1 << 16
_LONGEST_NAME = 1000


def read(source: Source) -> Iterator[Item]:
    is_tensor = source.format is registry.ONNX_TENSOR
    model = _ModelReader(source, TensorKind.DATA if is_tensor else TensorKind.CONSTANT)
    data = mapped(source)
    # Whatever was gathered before any damage is still reported.
    items = model.read_tensor(data, "") if is_tensor else model.read(data)
    yield from guarded(items, "ONNX file", source.at())
    yield from model.flush()
    yield from model.read_unclaimed()


def _window(raw: memoryview, start: int, stop: int) -> NDArray[np.uint8]:
    if stop - start > _FEW_PAGES:
        release(raw)
    return np.frombuffer(raw[start:stop], np.uint8)


class _ModelReader:
    def __init__(self, source: Source, kind: TensorKind) -> None:
        self._source, self._kind = source, kind
        self._names: dict[bytes, None] = {}
        self._notes: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._claimed: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        self._refusals: set[str] = set()

    def read(self, data: memoryview) -> Iterator[Item]:
        numbers: list[MessageField] = []
        for field in walk_message(data, onnx.ModelProto.DESCRIPTOR):
            if field.holds == "numbers":
                numbers.append(field)
                continue
            if numbers:
                yield from self._read_numbers(numbers)
                numbers = []
            if field.holds == "TensorProto":
                yield from self.read_tensor(field.data, field.owner)
            else:
                yield from self._note(field)
        if numbers:
            yield from self._read_numbers(numbers)
        if not any(number == 7 for number, *_ in protobuf.fields(data)):
            raise EOFError  # It has no graph.

    def flush(self) -> Iterator[Item]:
        found = [decoding.decode_value(name) for name in self._names]
        for start in range(0, len(found), _BATCH):
            yield from read_names(found[start : start + _BATCH], self._source.at("names"))
        for (where, context), values in self._notes.items():
            column = Column(strings(values), self._source.at(where), context)
            yield from not_samples(read_cells(column, self._source))

    def _note(self, field: MessageField) -> Iterator[Item]:
        owner = _OWNERS.get(field.message) or field.message.removesuffix("Proto").lower()
        if field.holds == "StringStringEntryProto":
            key, value = entry(field.data)
            self._names[key.encode()] = None
            if field.name == "external_data":
                self._names[value.encode()] = None
            else:
                self._notes[f"{owner} metadata {key}", key].append(value)
            return
        data = bytes(field.data)
        if field.holds == "unknown":
            yield from read_stray_bytes(data, self._source, f"unknown field of a {owner}")
        elif field.name == "doc_string":
            self._notes[f"{owner} doc string", ""].append(decoding.decode_value(data))
        elif field.name in ("s", "strings") and not is_string(data):
            yield from read_stray_bytes(data, self._source, f"attribute {field.owner}")
        elif field.name in ("s", "strings"):
            self._notes[f"attribute {field.owner}", field.owner].append(decoding.decode_value(data))
        elif field.name.startswith("producer") or len(data) > _LONGEST_NAME:
            self._notes[f"{owner} {field.name}", ""].append(decoding.decode_value(data))
        else:
            self._names[data] = None

    def _read_numbers(self, fields: list[MessageField]) -> Iterator[Item]:
        """An attribute's list, which may have been written as one field for each number."""
        name, at = fields[0].owner, self._source.at(f"attribute {fields[0].owner}")
        for kind in ("floats", "ints"):
            data = b"".join(field.data for field in fields if field.name == kind)
            if len(data) < _FEWEST_NUMBERS * (4 if kind == "floats" else 1):
                continue
            if kind == "floats":
                array: NDArray[Any] = np.frombuffer(data, "<f4")
            else:
                values = (value % 2**64 for value in protobuf.varints(memoryview(data)))
                array = np.fromiter(values, np.uint64).view(np.int64)
            yield Tensor(array, at, name, TensorKind.CONSTANT, sample=False)

    def read_tensor(self, proto: memoryview, attribute: str) -> Iterator[Item]:
        tensor = StoredTensor.parse(proto)
        for field in walk_message(proto, onnx.TensorProto.DESCRIPTOR):
            if field.name not in ("raw_data", "string_data"):
                yield from self._note(field)
        what = "constant" if self._kind is TensorKind.CONSTANT else "tensor"
        at = self._source.at(f"{what} {tensor.name or attribute}".rstrip())
        for item in guarded(self._read_data(tensor, at), what, at):
            if not isinstance(item, Unreadable):
                yield item
            elif item.reason not in self._refusals:  # One missing file is not 500 problems.
                self._refusals.add(item.reason)
                yield item

    def _read_data(self, tensor: StoredTensor, at: Location) -> Iterator[Item]:
        if tensor.strings:
            array = np.array(tensor.strings, dtype=object)
            yield from read_array(Tensor(array, at, tensor.name, self._kind), self._source)
        if tensor.is_typed:
            array = tensor.typed_array()
            yield from read_array(Tensor(array, at, tensor.name, self._kind), self._source)
        for raw in tensor.raw:
            yield from self._read_bytes(tensor, len(raw), partial(_window, raw), at)
        if tensor.location is not None:
            yield from self._read_external(tensor, tensor.location, at)

    def _read_external(self, tensor: StoredTensor, location: str, at: Location) -> Iterator[Item]:
        if self._source.path is None:
            raise UnreadableError("its weights are in another file. Unpack the model first.")
        path = locate_weights(self._source.path, location)
        offset = int(tensor.external.get("offset") or 0)
        left = path.stat().st_size - offset
        length = int(tensor.external.get("length") or 0) or tensor.size
        length = left if length is None else length
        if offset < 0 or not 0 <= length <= left:
            raise UnreadableError("the file with its external data is cut short. Fetch it again.")
        self._claimed[path].append((offset, length))

        # A map for each run, so that the pages of earlier ones leave this process.
        def window(start: int, stop: int) -> NDArray[np.uint8]:
            return np.asarray(np.memmap(path, np.uint8, "r", offset + start, (stop - start,)))

        yield from self._read_bytes(tensor, length, window, at)

    def _read_bytes(
        self, tensor: StoredTensor, length: int, window: Callable[..., NDArray[Any]], at: Location
    ) -> Iterator[Item]:
        dtype, size, shape = tensor.dtype, tensor.size, tensor.shape
        if dtype is None or size is None or dtype.hasobject:
            dtype, size, shape = np.dtype(np.uint8), length, (length,)
        if size > length:
            raise EOFError
        row = size // shape[0] if shape and size else size

        def fetch(start: int, stop: int) -> NDArray[Any]:
            return window(start * row, stop * row).view(dtype).reshape(-1, *shape[1:])

        yield from read_runs(
            shape, dtype.itemsize, fetch, self._source, at, tensor.name, self._kind
        )
        if size < length:
            self._source.require_memory(length - size)
            yield from read_stray_bytes(window(size, length).tobytes(), self._source, at.where)

    def read_unclaimed(self) -> Iterator[Item]:
        """Bytes of the external data that no tensor claims, as saving over an old file leaves."""
        for path, spans in self._claimed.items():
            with path.open("rb") as file:
                side = replace(self._source, stream=file, size=path.stat().st_size, path=None)
                for gap in side.gaps(spans):
                    where = "external data that no tensor uses"
                    yield from read_stray_bytes(side.take_at(*gap), side, where)

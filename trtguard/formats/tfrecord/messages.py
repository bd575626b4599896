"""TensorFlow's Example, SequenceExample and TensorProto, declared for the protobuf library.

TensorFlow is far too large a dependency for three messages. Here every field is declared as
repeated, because a parser keeps only the last value of a single field or of a map's key.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

# Each message's fields by their numbers. An Example is a SequenceExample with no lists.
_MESSAGES: dict[str, dict[int, tuple[str, str]]] = {
    "Example": {1: ("features", "Features"), 2: ("feature_lists", "FeatureLists")},
    "Features": {1: ("entries", "FeatureEntry")},
    "FeatureEntry": {1: ("key", "bytes"), 2: ("features", "Feature")},
    "FeatureLists": {1: ("entries", "FeatureListEntry")},
    "FeatureListEntry": {1: ("key", "bytes"), 2: ("lists", "FeatureList")},
    "FeatureList": {1: ("features", "Feature")},
    "Feature": {1: ("strings", "BytesList"), 2: ("floats", "FloatList"), 3: ("ints", "Int64List")},
    "BytesList": {1: ("value", "bytes")},
    "FloatList": {1: ("value", "float")},
    "Int64List": {1: ("value", "int64")},
    "Tensor": {
        1: ("dtype", "int32"), 2: ("shape", "Shape"), 3: ("version", "int32"),
        4: ("content", "bytes"), 8: ("strings", "bytes"),
    },
    "Shape": {2: ("axes", "Axis")},
    "Axis": {1: ("size", "int64")},
}  # fmt: skip
# The values of TensorFlow's DataType.
_TYPES: dict[int, Any] = {
    1: "<f4", 2: "<f8", 3: "<i4", 4: "u1", 5: "<i2", 6: "i1", 7: object, 8: "<c8", 9: "<i8",
    10: "?", 14: ml_dtypes.bfloat16, 17: "<u2", 18: "<c16", 19: "<f2", 22: "<u4", 23: "<u8",
}  # fmt: skip
_PACKED = ("FloatList", "Int64List")


def _declare() -> descriptor_pool.DescriptorPool:
    """A pool of our own, which cannot clash with TensorFlow's in the same process."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="records.proto")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for number, (name, kind) in fields.items():
            added = declared.field.add(name=name, number=number, label=kinds.LABEL_REPEATED)
            if kind in _MESSAGES:
                added.type, added.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
            if message in _PACKED:
                added.options.packed = True
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _declare()
_EXAMPLE, _TENSOR = (
    message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))
    for name in ("Example", "Tensor")
)


@dataclass(slots=True)
class Feature:
    """The values under one name in one record. Changing them changes the record's message."""

    name: bytes = field(repr=False)
    dtype: type[np.float32 | np.int64] | None  # None for byte strings.
    steps: list[Any] = field(repr=False)  # One list of values, or one for each step of a sequence.
    is_sequence: bool = False


def parse_example(record: bytes) -> tuple[Any, bool]:
    """The Example or SequenceExample, or None, and whether that is all that the record holds."""
    return _parse(_EXAMPLE, record)


def entries_of(example: Any) -> Iterator[Any]:
    """The entries of the example's maps. Each has a list of keys, which is one long."""
    for entries in (*example.features, *example.feature_lists):
        yield from entries.entries


def features_of(example: Any) -> Iterator[Feature]:
    for entry in entries_of(example):
        is_sequence = entry.DESCRIPTOR.name == "FeatureListEntry"
        steps = (
            [step for part in entry.lists for step in part.features]
            if is_sequence
            else entry.features
        )
        by_kind: dict[int, list[Any]] = {}
        for step in steps:
            for kind, lists in step.ListFields():
                by_kind.setdefault(kind.number, []).extend(each.value for each in lists)
        name = b" ".join(entry.key)
        for number, values in by_kind.items() or [(1, [])]:
            yield Feature(name, (None, np.float32, np.int64)[number - 1], values, is_sequence)


def parse_tensor(value: bytes) -> NDArray[Any] | None:
    """The array that `tf.io.serialize_tensor` wrote, if the bytes are that and nothing more."""
    if value[:1] != b"\x08":  # It starts with its type.
        return None
    tensor, is_whole = _parse(_TENSOR, value)
    if not is_whole or len(tensor.dtype) != 1 or tensor.dtype[0] not in _TYPES:
        return None
    dtype = np.dtype(_TYPES[tensor.dtype[0]])
    shape = [sum(axis.size) for part in tensor.shape for axis in part.axes]
    content = b"".join(tensor.content)
    if not tensor.shape or min(shape, default=0) < 0:
        return None
    if dtype.hasobject and not content and len(tensor.strings) == math.prod(shape):
        return np.array(list(tensor.strings), dtype).reshape(shape)
    if (
        not (dtype.hasobject or tensor.strings)
        and len(content) == math.prod(shape) * dtype.itemsize
    ):
        return np.frombuffer(content, dtype).reshape(shape)
    return None


def with_array(value: bytes, array: NDArray[Any]) -> bytes:
    """A serialized tensor with other values of the same type and shape."""
    tensor = _TENSOR.FromString(value)
    if array.dtype.hasobject:
        tensor.strings[:] = array.ravel().tolist()
    else:
        tensor.content[:] = [array.tobytes()]
    return bytes(tensor.SerializeToString())


def _parse(kind: Any, data: bytes) -> tuple[Any, bool]:
    try:
        message = kind.FromString(data)
    except DecodeError:
        return None, False
    size = message.ByteSize()
    message.DiscardUnknownFields()
    return message, message.ByteSize() == size

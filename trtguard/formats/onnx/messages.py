"""Every field of an ONNX message at any depth, named by ONNX's own descriptors."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onnx import ModelProto

from trtguard.formats.onnx import protobuf
from trtguard.formats.source import Source, UnreadableError

_DEEPEST = 200


@dataclass(frozen=True, slots=True)
class MessageField:
    """A string, a tensor or a metadata entry, or bytes that this release of ONNX does not know."""

    message: str  # Such as "NodeProto".
    name: str  # Empty if it is not known.
    holds: str  # "text", "numbers", "unknown", or the message that it is.
    data: memoryview
    owner: str = ""  # The message above `message`, or the name of the attribute that this is in.


def mapped(source: Source) -> memoryview:
    """The whole source, which is not copied if it is a file. The map goes with its last view."""
    if source.path and source.size:
        return memoryview(mmap.mmap(source.stream.fileno(), 0, access=mmap.ACCESS_READ))
    return memoryview(source.rest())


def release(data: memoryview) -> None:
    """Let go of the pages of a mapped file that have been read. They come back if touched."""
    if isinstance(data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        data.obj.madvise(mmap.MADV_DONTNEED)


def walk_message(data: memoryview, descriptor: Any, depth: int = 0) -> Iterator[MessageField]:
    if depth > _DEEPEST:
        raise UnreadableError("its graphs are nested too deep. Export the model again.")
    message, known, owner = descriptor.name, descriptor.fields_by_number, ""
    for number, wire, _, value in protobuf.fields(data):
        field = known.get(number)
        if wire == protobuf.VARINT and (field is None or field.name != "ints"):
            continue
        if field is None:
            yield MessageField(message, "", "unknown", value)
        elif field.message_type is not None:
            inner = field.message_type
            if inner.name in ("TensorProto", "StringStringEntryProto"):
                yield MessageField(message, field.name, inner.name, value, owner)
            else:
                yield from walk_message(value, inner, depth + 1)
        elif field.type in (field.TYPE_STRING, field.TYPE_BYTES):
            if message == "AttributeProto" and field.name == "name":
                owner = str(value, "utf-8", "replace")
            yield MessageField(message, field.name, "text", value, owner)
        elif field.name in ("floats", "ints"):
            yield MessageField(message, field.name, "numbers", value, owner)
        elif wire == protobuf.BYTES and not field.is_repeated:
            yield MessageField(message, "", "unknown", value)


def tensors_in(model: memoryview) -> Iterator[memoryview]:
    fields = walk_message(model, ModelProto.DESCRIPTOR)
    return (field.data for field in fields if field.holds == "TensorProto")

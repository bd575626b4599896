"""Protocol Buffers' wire format, walked in place.

A parser would copy every weight, refuse files over 2 GB, and drop a field that a later one of the
same number replaces. Each of those bytes must be seen.
"""

from collections.abc import Iterator

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

# Field numbers and their wire types in onnx.proto.
_MODEL = {1: VARINT, 5: VARINT} | dict.fromkeys((2, 3, 4, 6, 7, 8, 14, 20, 25, 26), BYTES)
_TENSOR_DATA = (4, 5, 6, 7, 9, 10, 11)


def fields(data: memoryview) -> Iterator[tuple[int, int, int, memoryview]]:
    """Each field's number, wire type, integer value and bytes. EOFError if `data` is cut short."""
    position = 0
    while position < len(data):
        number, wire, value, start, position = _field(data, position)
        if position > len(data):
            raise EOFError
        yield number, wire, value, data[start:position]


def varints(data: memoryview) -> Iterator[int]:
    position = 0
    while position < len(data):
        value, position = _varint(data, position)
        yield value


def is_model(head: bytes) -> bool:
    """Whether a file starts as an ONNX ModelProto: its version, and then fields that fit."""
    seen = _outline(head)
    return (
        head[:1] == b"\x08"
        and any(number == 7 for number, _, _ in seen)
        and all(_MODEL.get(number, wire) == wire for number, wire, _ in seen)
        and 0 < head[1] < 32
    )


def is_tensor(head: bytes, size: int) -> bool:
    """Whether a file starts as an ONNX TensorProto: dimensions, a type, and data that fits."""
    seen = _outline(head)
    numbers = [number for number, _, _ in seen]
    return (
        head[:1] in (b"\x08", b"\x10")
        and any(number == 2 and wire == VARINT for number, wire, _ in seen)
        and any(number in _TENSOR_DATA for number in numbers)
        and max(numbers) <= 16
        and len(head) <= seen[-1][2] <= size
    )


def _outline(head: bytes) -> list[tuple[int, int, int]]:
    """The number, wire type and end of each field that starts within `head`."""
    seen: list[tuple[int, int, int]] = []
    data, position = memoryview(head), 0
    try:
        while position < len(data) and head[0] in b"\x08\x10":
            number, wire, _, _, position = _field(data, position)
            seen.append((number, wire, position))
    except EOFError:
        return [*seen, (1, VARINT, len(head))]
    except ValueError:
        pass
    return seen


def _field(data: memoryview, position: int) -> tuple[int, int, int, int, int]:
    key, position = _varint(data, position)
    number, wire = key >> 3, key & 7
    if number and wire == VARINT:
        value, end = _varint(data, position)
        return number, wire, value, position, end
    if number and wire == BYTES:
        size, position = _varint(data, position)
        return number, wire, 0, position, position + size
    if number and wire in (FIXED32, FIXED64):
        return number, wire, 0, position, position + (4 if wire == FIXED32 else 8)
    raise ValueError("not a protobuf field")


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    while position < len(data):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
        if shift > 63:
            raise ValueError("not a varint")
    raise EOFError

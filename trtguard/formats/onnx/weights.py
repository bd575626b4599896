"""ONNX tensors, whose bytes may lie in the model or in a file beside it."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from typing_extensions import Self

from trtguard.formats.onnx import protobuf
from trtguard.formats.source import UnreadableError

# Field numbers and element types in onnx.proto.
_DIMS, _TYPE, _STRINGS, _NAME, _RAW, _EXTERNAL, _LOCATION = 1, 2, 6, 8, 9, 13, 14
_TYPED_DATA = (4, 5, 7, 10, 11)
_PACKED = ("int4", "uint4", "int2", "uint2", "float4", "float6")


@dataclass(repr=False)
class StoredTensor:
    """A TensorProto, with its data still where it lies."""

    proto: memoryview
    name: str = ""
    type: int = 0
    shape: tuple[int, ...] = ()
    raw: list[memoryview] = field(default_factory=list)  # Several only if it was tampered with.
    strings: list[bytes] = field(default_factory=list)
    external: dict[str, str] = field(default_factory=dict)
    is_external: bool = False
    is_typed: bool = False  # Its numbers are in one of the fields that name a type.

    @classmethod
    def parse(cls, proto: memoryview) -> Self:
        tensor, shape = cls(proto), list[int]()
        for number, wire, value, data in protobuf.fields(proto):
            if number == _DIMS:
                shape += protobuf.varints(data)
            elif number == _TYPE:
                tensor.type = value
            elif number == _NAME:
                tensor.name = str(data, "utf-8", "replace")
            elif number == _RAW:
                tensor.raw.append(data)
            elif number == _STRINGS:
                tensor.strings.append(bytes(data))
            elif number == _EXTERNAL and wire == protobuf.BYTES:
                tensor.external.update([entry(data)])
            elif number == _LOCATION:
                tensor.is_external = value == 1
            elif number in _TYPED_DATA:
                tensor.is_typed = True
        tensor.shape = tuple(shape)
        return tensor

    @property
    def location(self) -> str | None:
        return self.external.get("location", "") if self.is_external else None

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None for the types that pack several numbers into a byte."""
        dtype = onnx.helper.tensor_dtype_to_np_dtype(self.type)
        return None if dtype.name.startswith(_PACKED) else dtype

    @property
    def size(self) -> int | None:
        return math.prod(self.shape) * dtype.itemsize if (dtype := self.dtype) else None

    def typed_array(self) -> NDArray[Any]:
        proto = onnx.TensorProto.FromString(bytes(self.proto))
        for name in ("raw_data", "external_data", "data_location"):
            proto.ClearField(name)  # Or onnx would open whatever file that names.
        return onnx.numpy_helper.to_array(proto)


def entry(data: memoryview) -> tuple[str, str]:
    """The key and value of a StringStringEntryProto. Any other text in it joins the value."""
    parts = [(n, str(text, "utf-8", "replace")) for n, _, _, text in protobuf.fields(data)]
    key = parts.pop(0)[1] if parts and parts[0][0] == 1 else ""
    return key, "\n".join(text for _, text in parts)


def locate_weights(model: Path, location: str) -> Path:
    """The file that a model names, if it is in the model's folder."""
    spelled = PurePosixPath(location.replace("\\", "/"))
    outside = UnreadableError(
        "its external data lies outside the model's folder. Save the model with its weights "
        "beside it."
    )
    if spelled.is_absolute() or PureWindowsPath(location).drive or ".." in spelled.parts:
        raise outside
    path = model.parent / spelled
    if "\0" in location or len(location) > 1000 or not os.path.isfile(path):  # noqa: PTH113
        raise UnreadableError(
            "the file with its external data is missing. Put that file beside the model."
        )
    # The hub links a model and its weights into one folder of blobs.
    homes = (model.parent.resolve(), model.resolve().parent)
    if not any(path.resolve().is_relative_to(home) for home in homes):
        raise outside
    return path

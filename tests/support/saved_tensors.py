"""Writers of PyTorch's and TensorFlow's files, which need neither library.

The files under tests/formats/written/ come from the libraries themselves.
"""

import io
import pickle
import struct
import zipfile
from dataclasses import dataclass

import numpy as np

from trtguard.formats.tfrecord.framing import framed

STORAGES = {
    "uint8": "Byte", "int32": "Int", "int64": "Long", "float16": "Half", "float32": "Float",
    "bfloat16": "BFloat16", "complex64": "ComplexFloat",
}  # fmt: skip


@dataclass
class Raw:
    """Instructions that go into the pickle as they are."""

    instructions: bytes


def torch_file(value, *, legacy=False, byteorder="little", method=zipfile.ZIP_STORED):
    """As `torch.save` writes. Each array is a tensor, and a view is saved with all of its base."""
    bases = []
    data = b"\x80\2" + _pickled(value, bases, legacy) + b"."
    stored = [(base.byteswap() if byteorder == "big" else base).tobytes() for base in bases]
    if legacy:
        head = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
        parts = [*(pickle.dumps(part, 2) for part in head), data]
        parts.append(pickle.dumps([str(key) for key in range(len(bases))], 2))
        parts += [struct.pack("<q", b.size) + raw for b, raw in zip(bases, stored, strict=True)]
        return b"".join(parts)
    members = {"data.pkl": data, "byteorder": byteorder, "version": "3\n"}
    members |= {f"data/{key}": raw for key, raw in enumerate(stored)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content, method)
    return file.getvalue()


def _pickled(value, bases, legacy):
    def each(values):
        return b"(" + b"".join(_pickled(inner, bases, legacy) for inner in values)

    if isinstance(value, Raw):
        return value.instructions
    if isinstance(value, dict):
        return b"}" + each(part for pair in value.items() for part in pair) + b"u"
    if isinstance(value, list | tuple):
        return each(value) + (b"l" if isinstance(value, list) else b"t")
    if not isinstance(value, np.ndarray):
        return pickle.dumps(value, 2)[2:-1]
    base = value
    while getattr(base, "base", None) is not None:
        base = base.base
    if not (isinstance(base, np.ndarray) and base.flags.c_contiguous and base.dtype == value.dtype):
        base = value = value.copy()
    if not any(base is known for known in bases):
        bases.append(base)
    key = str([known is base for known in bases].index(True))
    kind = Raw(f"ctorch\n{STORAGES[value.dtype.name]}Storage\n".encode())
    storage = Raw(each(["storage", kind, key, "cpu", base.size, *[None] * legacy]) + b"tQ")
    offset = (value.ctypes.data - base.ctypes.data) // value.itemsize
    strides = tuple(stride // value.itemsize for stride in value.strides)
    arguments = [
        storage,
        offset,
        value.shape,
        strides,
        False,
        Raw(b"ccollections\nOrderedDict\n)R"),
    ]
    return b"ctorch._utils\n_rebuild_tensor_v2\n" + each(arguments) + b"tR"


def tfrecord(records):
    return b"".join(map(framed, records))


def example(**features):
    """A tf.train.Example. A feature is a number, a string or bytes, or a list of them."""
    entries = (field(1, name.encode()) + field(2, _feature(v)) for name, v in features.items())
    return field(1, b"".join(field(1, entry) for entry in entries))


def serialized(array):
    """As `tf.io.serialize_tensor` writes."""
    shape = b"".join(field(2, b"\x08" + _varint(size)) for size in array.shape)
    dtype = {"float32": 1, "uint8": 4, "int64": 9}[array.dtype.name]
    return bytes([8, dtype]) + field(2, shape) + field(4, array.tobytes())


def field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], float):
        return field(2, field(1, np.array(values, "<f4").tobytes()))
    if isinstance(values[0], int):
        return field(3, field(1, b"".join(map(_varint, values))))
    return field(1, b"".join(field(1, v.encode() if isinstance(v, str) else v) for v in values))


def _varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)

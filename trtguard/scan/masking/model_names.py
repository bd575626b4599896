"""A copy of a model in which no name holds a found value. It computes what the original does.

Doc strings, metadata and the producer are left to `engine/passes/prepare.py`, which removes them
from every model.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from trtguard.core.errors import file_errors
from trtguard.core.path_text import is_text
from trtguard.core.renaming import Renaming, neutral_name

# The fields of each message that name something, and what kind of thing they name.
_NAMES = {
    "FunctionProto": {"name": "function", "input": "tensor", "output": "tensor"},
    "GraphProto": {"name": "graph"},
    "NodeProto": {"name": "node", "input": "tensor", "output": "tensor"},
    "TensorProto": {"name": "tensor"},
    "ValueInfoProto": {"name": "tensor"},
    "Dimension": {"dim_param": "axis"},
}
# These would reach the graphs, and neither onnxruntime nor TensorRT needs them.
_ANNOTATIONS = {"denotation", "quantization_annotation", "configuration", "device_configurations"}


def neutral_names(path: Path) -> Renaming:
    """The name that each part of a model gets if it is renamed."""
    return Renaming(_neutral_names(_load(path)))


def write_renamed(path: Path, copy: Path, is_personal: Callable[[str], bool]) -> Renaming | None:
    """Write `copy`, which must lie beside the model's weights. None if nothing had to change."""
    model = _load(path)
    size = model.ByteSize()
    neutral = _neutral_names(model)
    rename = Renaming({n: neutral[n] for n in neutral if not is_text(n) or is_personal(n)})
    functions = {(function.domain, function.name) for function in model.functions}
    model.DiscardUnknownFields()
    for message in messages_in(model):
        for annotation in _ANNOTATIONS.intersection(message.DESCRIPTOR.fields_by_name):
            message.ClearField(annotation)
        for field, _, names in _name_fields(message):
            if rename.names.keys().isdisjoint(names):
                continue
            if message.DESCRIPTOR.fields_by_name[field].is_repeated:
                getattr(message, field)[:] = [*map(rename, names)]
            else:
                setattr(message, field, rename(names[0]))
        if isinstance(message, onnx.NodeProto):
            if (message.domain, message.op_type) in functions:
                message.op_type = rename(message.op_type)
            else:
                _drop_notes(message, is_personal)
    # onnxruntime opens no file whose name is not UTF-8.
    if not rename.names and model.ByteSize() == size and is_text(path.name):
        return None
    with file_errors("a working copy of the model", "write"), copy.open("xb") as file:
        file.write(model.SerializeToString())
    return rename


def messages_in(message: Any) -> Iterator[Any]:
    """The message and all those inside it: subgraphs, functions, attributes and tensors."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type and (field.is_repeated or message.HasField(field.name)):
            value = getattr(message, field.name)
            for inner in value if field.is_repeated else [value]:
                yield from messages_in(inner)


def _load(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:  # Planning refuses such a model, and says why.
        return onnx.ModelProto()


def _neutral_names(model: onnx.ModelProto) -> dict[str, str]:
    """A new name for every name, by its position alone.

    So a calibration and a later build give a tensor the same one, whatever else each has found.
    """
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = ((value.name, "input") for value in model.graph.input if value.name not in weights)
    outputs = ((value.name, "output") for value in model.graph.output)
    fields = (field for message in messages_in(model) for field in _name_fields(message))
    inner = ((name, kind) for _, kind, names in fields for name in names)
    counts, neutral = Counter[str](), dict[str, str]()
    for name, kind in chain(inputs, outputs, inner):
        if name and name not in neutral:
            counts[kind] += 1
            neutral[name] = neutral_name(kind, counts[kind])
    for name in neutral:
        while neutral[name] in neutral:  # The model may itself have come out of a bundle.
            neutral[name] += "_"
    return neutral


def _name_fields(message: Any) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each field of a message that holds names, their kind, and the names."""
    for field, kind in _NAMES.get(message.DESCRIPTOR.name, {}).items():
        value = getattr(message, field)
        names = [value] if isinstance(value, str | bytes) else value
        # Protobuf gives bytes for a name that is not UTF-8.
        yield field, kind, [n if isinstance(n, str) else os.fsdecode(n) for n in names]


def _drop_notes(node: onnx.NodeProto, is_personal: Callable[[str], bool]) -> None:
    """Remove the personal attributes that the node's operator does not define."""
    if not (node.attribute and onnx.defs.has(node.op_type, node.domain)):
        return
    defined = onnx.defs.get_schema(node.op_type, node.domain).attributes
    for attribute in [each for each in node.attribute if each.name not in defined]:
        texts = [text.decode(errors="replace") for text in (attribute.s, *attribute.strings)]
        if any(map(is_personal, (attribute.name, *texts))):
            node.attribute.remove(attribute)

"""ONNX models: notes dropped and names replaced. Nothing that the model computes with changes."""

import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from trtguard.formats.items import Location
from trtguard.formats.onnx.weights import StoredTensor, locate_weights
from trtguard.formats.source import open_source
from trtguard.formats.tables.cells import read_note
from trtguard.scan.masking.model_names import messages_in
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools

_NOTES = ("doc_string", "producer_name", "producer_version", "denotation")
_NAMES = ("name", "input", "output", "dim_param", "tensor_name")
_PAGE = 4096


def rewrite(original: Original) -> bytes:
    model = onnx.load_model_from_string(original.data)
    _scrub_model(model, original.tools)
    return bytes(model.SerializeToString())


def copy_with_weights(source: Path, target: Path, tools: ScrubTools) -> None:
    """Write a model and `<target>.data`, which has only the bytes that its tensors claim."""
    model = onnx.load(source, load_external_data=False)
    _scrub_model(model, tools)
    with target.with_name(target.name + ".data").open("xb") as weights:
        for tensor in messages_in(model):
            if isinstance(tensor, onnx.TensorProto) and tensor.external_data:
                stored = StoredTensor.parse(memoryview(tensor.SerializeToString()))
                length = int(stored.external.get("length") or 0) or stored.size or 0
                weights.write(bytes(-weights.tell() % _PAGE))  # So that runtimes can map it.
                place = {"location": Path(weights.name).name, "offset": weights.tell()}
                with locate_weights(source, stored.location or "").open("rb") as file:
                    file.seek(int(stored.external.get("offset") or 0))
                    if weights.write(file.read(length)) < length:
                        raise EOFError
                del tensor.external_data[:]
                for key, value in (place | {"length": length}).items():
                    tensor.external_data.add(key=key, value=str(value))
    target.write_bytes(model.SerializeToString())


def _scrub_model(model: onnx.ModelProto, tools: ScrubTools) -> None:
    model.DiscardUnknownFields()
    _drop_unused_constants(model)
    messages = list(messages_in(model))

    @functools.cache  # Exporters repeat a note on every node.
    def is_personal(note: str, key: str) -> bool:
        with open_source(io.BytesIO(), tools.options) as source:
            return bool(tools.detectors.find(read_note(note, source, Location(), key)))

    names = {name for message in messages for _, name in _names(message)}
    renamed = {name: new for name in names if (new := tools.replacer.name(name)) != name}
    for message in messages:
        fields = message.DESCRIPTOR.fields_by_name
        for note in _NOTES:
            if note in fields and is_personal(getattr(message, note), ""):
                message.ClearField(note)
        for entry in list(message.metadata_props) if "metadata_props" in fields else ():
            if is_personal(entry.value, entry.key) or tools.replacer.name(entry.key) != entry.key:
                message.metadata_props.remove(entry)
        for field in {field for field, name in _names(message) if name in renamed}:
            value = getattr(message, field)
            if isinstance(value, str):
                setattr(message, field, renamed[value])
            else:
                value[:] = [renamed.get(name, name) for name in value]


def _drop_unused_constants(model: onnx.ModelProto) -> None:
    messages = list(messages_in(model))
    graphs = [message for message in messages if isinstance(message, onnx.GraphProto)]
    used = {name for node in messages if isinstance(node, onnx.NodeProto) for name in node.input}
    used |= {value.name for graph in graphs for value in (*graph.input, *graph.output)}
    for graph in graphs:
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in used:
                del graph.initializer[index]
        for index in reversed(range(len(graph.node))):
            node = graph.node[index]
            if node.op_type == "Constant" and used.isdisjoint(node.output):
                del graph.node[index]


def _names(message: Any) -> Iterator[tuple[str, str]]:
    """The names of nodes, tensors and axes. Those of attributes and functions are fixed."""
    if isinstance(message, onnx.AttributeProto):
        return
    for field in message.DESCRIPTOR.fields:
        is_fixed = field.name == "name" and isinstance(message, onnx.FunctionProto)
        if field.name in _NAMES and field.type == field.TYPE_STRING and not is_fixed:
            value = getattr(message, field.name)
            yield from ((field.name, name) for name in (value if field.is_repeated else [value]))

"""Settings inferred from the nodes that read an input: many models scale or look up their own."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.onnx import protobuf
from trtguard.formats.onnx.messages import mapped
from trtguard.formats.source import ReadOptions, open_source

Numbers = NDArray[np.float64]

# Field numbers in onnx.proto.
_GRAPH, _NODE, _INITIALIZER = 7, 1, 5
_DIMS, _TENSOR_NAME = 1, 8
_SMALL = 1 << 16
_KEEP_VALUES = ("Cast", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


@dataclass
class _GraphIndex:
    readers: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    small: dict[str, Any] = field(default_factory=dict)  # Constants, as TensorProto.
    rows: dict[str, int] = field(default_factory=dict)  # Each weight's first dimension.


class FirstNodes:
    """Each method returns input settings, or none. The model is read without its weights."""

    def __init__(self, model: Path) -> None:
        self._model = model

    def id_range(self, name: str) -> dict[str, Any]:
        """The rows of the smallest table that the input is looked up in."""
        tensor, nodes = self._behind(name)
        tables = [
            self._index.rows.get(node.input[0], 0)
            for node in nodes
            if node.op_type == "Gather"
            and node.input[1:] == [tensor]
            and not any(attribute.i for attribute in node.attribute)
        ]
        return {"range": (0, min(tables) - 1)} if tables and min(tables) > 1 else {}

    def spread(self, name: str, width: int | str) -> dict[str, Any]:
        """The mean and deviation that the model takes out of each feature."""
        mean, std = self._standardisation(name)
        # Scaling with no centring may be anything, such as a temperature.
        if not mean.any() or not (std > 0).all() or {mean.size, std.size} - {1, width}:
            return {}
        return {"mean": mean.tolist(), "std": std.tolist()}

    def pixel_scale(self, name: str) -> dict[str, Any]:
        mean, std = self._standardisation(name)
        if (mean > 50).all() or (np.abs(std - 255) < 2).all():
            return {"preprocess": "raw"}
        is_unit = ((mean > 0.3) & (mean < 0.6) & (std > 0.15) & (std < 0.6)).all()
        return {"preprocess": "unit"} if is_unit else {}

    def _standardisation(self, name: str) -> tuple[Numbers, Numbers]:
        """The nodes that shift and scale by constants, as one (x - mean) / std."""
        mean, std = np.zeros(1), np.ones(1)
        tensor, nodes = self._behind(name)
        while len(nodes) == 1 and (step := self._step(nodes[0], tensor)):
            if len({mean.size, std.size, step[0].size, step[1].size} - {1}) > 1:
                break
            mean, std = mean + step[0] * std, std * step[1]
            if nodes[0].op_type == "BatchNormalization":
                break
            tensor, nodes = self._behind(nodes[0].output[0])
        return mean, std

    def _step(self, node: Any, tensor: str) -> tuple[Numbers, Numbers] | None:
        others = [self._constant(name) for name in node.input if name != tensor]
        constants = [constant for constant in others if constant is not None]
        if node.op_type == "BatchNormalization" and len(constants) == 4:
            return constants[2], np.sqrt(np.abs(constants[3]) + 1e-5)
        if len(constants) != 1 or (node.input[0] != tensor and node.op_type in ("Sub", "Div")):
            return None
        (value,), zero, one = constants, np.zeros(1), np.ones(1)
        if node.op_type in ("Sub", "Add"):
            return value if node.op_type == "Sub" else -value, one
        if node.op_type in ("Div", "Mul") and value.all():
            return zero, value if node.op_type == "Div" else 1 / value
        return None

    def _behind(self, tensor: str) -> tuple[str, list[Any]]:
        """The nodes that read a tensor's values, past those that only move them."""
        for _ in range(16):
            nodes = [node for node in self._index.readers[tensor] if node.op_type != "Shape"]
            if len(nodes) != 1 or nodes[0].op_type not in _KEEP_VALUES:
                return tensor, nodes
            tensor = nodes[0].output[0]
        return tensor, []

    def _constant(self, name: str) -> Numbers | None:
        from onnx import numpy_helper

        tensor = self._index.small.get(name)
        if tensor is None or tensor.external_data:
            return None
        try:
            values = numpy_helper.to_array(tensor).astype(np.float64).ravel()
        except (ValueError, TypeError, KeyError):
            return None
        return values if values.size and np.isfinite(values).all() else None

    @cached_property
    def _index(self) -> _GraphIndex:
        from google.protobuf.message import DecodeError

        index = _GraphIndex()
        try:
            with open_source(self._model, ReadOptions()) as source:
                for number, _, _, graph in protobuf.fields(mapped(source)):
                    for part, _, _, data in protobuf.fields(graph) if number == _GRAPH else ():
                        _note(index, part, data)
        except (OSError, EOFError, ValueError, DecodeError):
            return _GraphIndex()  # Whoever loads the model will say what is wrong with it.
        return index


def _note(index: _GraphIndex, part: int, data: memoryview) -> None:
    import onnx

    if part == _NODE and len(data) < _SMALL:
        node = onnx.NodeProto.FromString(bytes(data))
        for name in set(node.input) if node.output else ():
            index.readers[name].append(node)
        if node.op_type == "Constant" and node.output and node.attribute:
            index.small[node.output[0]] = node.attribute[0].t
    elif part == _INITIALIZER:
        fields = list(protobuf.fields(data))
        name = "".join(str(text, "utf-8") for n, _, _, text in fields if n == _TENSOR_NAME)
        for number, wire, size, packed in reversed(fields):
            if number == _DIMS:
                rows = size if wire == protobuf.VARINT else next(protobuf.varints(packed), 0)
                index.rows[name] = rows
        if len(data) < _SMALL:
            index.small[name] = onnx.TensorProto.FromString(bytes(data))

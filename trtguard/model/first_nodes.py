"""Settings inferred from the nodes that read an input: many models scale or look up their own."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from trtguard.core.faults import suppress_unless_fault

Numbers = NDArray[np.float64]

_SMALL_BYTES = 1 << 16
_KEEP_VALUES = ("Cast", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


class FirstNodes:
    """Each method returns input settings, or none. The model is read when first needed."""

    def __init__(self, model: Path) -> None:
        self._model = model

    def id_range(self, name: str) -> dict[str, Any]:
        """The rows of the smallest table that the input is looked up in."""
        value, nodes = _readers(self._inputs.get(name))
        gathers = [n for n in nodes if n.op_type == "Gather" and n.inputs[1:] == (value,)]
        rows = [_rows(node.inputs[0]) for node in gathers if not node.attributes.get_int("axis")]
        return {"range": (0, min(rows) - 1)} if rows and min(rows) > 1 else {}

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
        value, nodes = _readers(self._inputs.get(name))
        while len(nodes) == 1 and (step := _step(nodes[0], value)):
            if len({mean.size, std.size, step[0].size, step[1].size} - {1}) > 1:
                break
            mean, std = mean + step[0] * std, std * step[1]
            if nodes[0].op_type == "BatchNormalization":
                break
            value, nodes = _readers(nodes[0].outputs[0])
        return mean, std

    @cached_property
    def _inputs(self) -> dict[str | None, ir.Value]:
        with suppress_unless_fault(Exception):  # `check_model` says what is wrong with the file.
            graph = ir.load(self._model, format="protobuf").graph
            return {value.name: value for value in graph.inputs}
        return {}


def _readers(value: ir.Value | None) -> tuple[ir.Value | None, list[ir.Node]]:
    """The nodes that compute with a tensor's values, past those that only move them."""
    for _ in range(16):
        consumers = value.consumers() if value else ()
        nodes = [node for node in consumers if node.outputs and node.op_type != "Shape"]
        if len(nodes) != 1 or nodes[0].op_type not in _KEEP_VALUES:
            return value, nodes
        value = nodes[0].outputs[0]
    return value, []


def _step(node: ir.Node, source: ir.Value | None) -> tuple[Numbers, Numbers] | None:
    """The mean and deviation that one node takes out of `source`, if that is all that it does."""
    others = [_constant(value) for value in node.inputs if value and value is not source]
    constants = [constant for constant in others if constant is not None]
    if node.op_type == "BatchNormalization" and len(constants) == 4:
        return constants[2], np.sqrt(np.abs(constants[3]) + 1e-5)
    if len(constants) != 1 or (node.inputs[0] is not source and node.op_type in ("Sub", "Div")):
        return None
    (operand,) = constants
    if node.op_type in ("Sub", "Add"):
        return operand if node.op_type == "Sub" else -operand, np.ones(1)
    if node.op_type in ("Div", "Mul") and operand.all():
        return np.zeros(1), operand if node.op_type == "Div" else 1 / operand
    return None


def _rows(table: ir.Value | None) -> int:
    tensor = table.const_value if table else None
    return tensor.shape.numpy()[0] if tensor is not None and len(tensor.shape) else 0


def _constant(value: ir.Value) -> Numbers | None:
    try:
        tensor = ir.convenience.get_const_tensor(value)
        if tensor is None or isinstance(tensor, ir.ExternalTensor) or tensor.nbytes >= _SMALL_BYTES:
            return None
        numbers = tensor.numpy().astype(np.float64).ravel()
    except (ValueError, TypeError, KeyError):
        return None
    return numbers if numbers.size and np.isfinite(numbers).all() else None

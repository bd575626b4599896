"""Settings inferred from the nodes that read an input: many models scale or look up their own."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.model.graph import GraphNode, ModelGraph

Numbers = NDArray[np.float64]

_KEEP_VALUES = ("Cast", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


class FirstNodes:
    """Each method returns input settings, or none. The model is read when first needed."""

    def __init__(self, model: Path) -> None:
        self._model = model

    def id_range(self, name: str) -> dict[str, Any]:
        """The rows of the smallest table that the input is looked up in."""
        _, nodes = self._readers(name)
        gathers = [
            node for node in nodes if node.op == "Gather" and not node.attributes.get("axis")
        ]
        rows = [(self._graph.constant_shape(node.inputs[0]) or (0,))[0] for node in gathers]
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
        value, nodes = self._readers(name)
        while len(nodes) == 1 and (step := self._step(nodes[0], value)):
            if len({mean.size, std.size, step[0].size, step[1].size} - {1}) > 1:
                break
            mean, std = mean + step[0] * std, std * step[1]
            if nodes[0].op == "BatchNormalization":
                break
            value, nodes = self._readers(nodes[0].outputs[0])
        return mean, std

    @cached_property
    def _graph(self) -> ModelGraph:
        return ModelGraph.read(self._model, "The model")

    def _readers(self, value: str) -> tuple[str, list[GraphNode]]:
        """The nodes that compute with a tensor's values, past those that only move them."""
        for _ in range(16):
            readers = dict.fromkeys(node for node, _ in self._graph.readers.get(value, ()))
            nodes = [node for node in readers if node.outputs and node.op != "Shape"]
            if len(nodes) != 1 or nodes[0].op not in _KEEP_VALUES:
                return value, nodes
            value = nodes[0].outputs[0]
        return value, []

    def _step(self, node: GraphNode, source: str) -> tuple[Numbers, Numbers] | None:
        """The mean and deviation that one node takes out of `source`, if that is all it does."""
        others = [self._constant(value) for value in node.inputs if value and value != source]
        constants = [constant for constant in others if constant is not None]
        if node.op == "BatchNormalization" and len(constants) == 4:
            return constants[2], np.sqrt(np.abs(constants[3]) + 1e-5)
        if node.op == "Scaler":  # scikit-learn's (x - offset) * scale.
            offset, scale = (
                np.array(node.attributes.get(k, []), float) for k in ("offset", "scale")
            )
            return (offset, 1 / scale) if offset.size and scale.size and scale.all() else None
        if len(constants) != 1 or (node.inputs[0] != source and node.op in ("Sub", "Div")):
            return None
        (operand,) = constants
        if node.op in ("Sub", "Add"):
            return operand if node.op == "Sub" else -operand, np.ones(1)
        if node.op in ("Div", "Mul") and operand.all():
            return np.zeros(1), operand if node.op == "Div" else 1 / operand
        return None

    def _constant(self, name: str) -> Numbers | None:
        if (values := self._graph.constant(name)) is None:
            return None
        numbers = values.astype(np.float64).ravel()
        return numbers if numbers.size and np.isfinite(numbers).all() else None

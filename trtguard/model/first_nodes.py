"""Settings inferred from the nodes that read an input: many models scale or look up their own."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.model.described import ModelInput
from trtguard.model.graph import GraphNode, ModelGraph
from trtguard.model.tracing import takes_part

Numbers = NDArray[np.float64]

_KEEP_VALUES = ("Cast", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


class FirstNodes:
    """Each method returns input settings, or none. The model is read when first needed."""

    def __init__(self, model: Path) -> None:
        self._model = model

    def id_range(self, name: str) -> dict[str, Any]:
        """The rows of the smallest table that the input is looked up in."""
        rows = self._id_counts(name)
        return {"range": (0, min(rows) - 1)} if rows and min(rows) > 1 else {}

    def ids(self, inp: ModelInput) -> dict[str, Any]:
        """The ids that an input can hold: for each of its columns, if each has its own table."""
        width = inp.spec.shape[-1] if len(inp.spec.shape) > 1 else None
        counts = self._column_counts(inp.name, len(inp.spec.shape), width)
        if len(set(counts)) > 1:
            return {"vocabulary": counts}
        rows = counts or self._id_counts(inp.name)
        if inp.is_float:  # Keras casts its ids itself. Only then are all of the values ids.
            is_cast = all(node.op in ("Cast", "Shape") for node, _ in self._graph.readers[inp.name])
            return {"vocabulary": [min(rows)]} if rows and (counts or is_cast) else {}
        return {"range": (0, min(rows) - 1)} if rows and min(rows) > 1 else {}

    def _id_counts(self, name: str) -> list[int]:
        """The rows of each table that a tensor's values are looked up in, less what is added."""
        graph, counts = self._graph, list[int]()
        for node, place in graph.uses(name, takes_part):
            if node.op.startswith("Gather") and place == 1 and node.op != "GatherND":
                table, axis = graph.constant_shape(node.inputs[0]), node.attributes.get("axis", 0)
                counts += table[axis:][:1] if table else ()
            elif node.op == "OneHot" and not place:
                depth = self._constant(node.inputs[1])
                counts += [] if depth is None else [int(depth[0])]
            elif (
                node.op == "Add" and (offset := self._constant(node.inputs[1 - place])) is not None
            ):
                counts += (rows - int(offset.max()) for rows in self._tables_of(node.outputs[0]))
        return counts

    def _tables_of(self, name: str) -> list[int]:
        gathers = [n for n, p in self._graph.uses(name, takes_part) if (n.op, p) == ("Gather", 1)]
        return [shape[0] for n in gathers if (shape := self._graph.constant_shape(n.inputs[0]))]

    def _column_counts(self, name: str, rank: int, width: int | str | None) -> list[int]:
        """How many ids each column can hold, or nothing if some column is not looked up alone."""
        if not isinstance(width, int):
            return []
        counts: dict[int, int] = {}
        for node, place in self._graph.uses(name, lambda node, _: node.op in ("Cast", "Identity")):
            offsets = self._constant(node.inputs[1 - place]) if node.op == "Add" else None
            if offsets is not None and offsets.size == width > 1:
                # The columns share one table, in which each starts at its own offset.
                for rows in self._tables_of(node.outputs[0]):
                    counts |= enumerate(np.diff([*offsets, rows]).astype(int).tolist())
            for output, columns in () if place else self._columns_taken(node, rank, width):
                if rows_of := self._id_counts(output):
                    counts |= {c: min(*rows_of, counts.get(c, rows_of[0])) for c in columns}
        is_whole = len(counts) == width and min(counts.values()) > 0
        return [counts[column] for column in range(width)] if is_whole else []

    def _columns_taken(
        self, node: GraphNode, rank: int, width: int
    ) -> Iterator[tuple[str, Sequence[int]]]:
        """Each output of a node that picks along the last axis, with the columns that it gets."""
        given = [self._constant(name) for name in node.inputs[1:]]
        numbers = [[] if each is None else [int(n) for n in each] for each in given]
        is_last = node.attributes.get("axis", 0) in (-1, rank - 1)
        if node.op == "Gather" and is_last and numbers:
            yield node.outputs[0], [index % width for index in numbers[0]]
        elif node.op == "Split" and is_last:
            equal = [width // len(node.outputs)] * len(node.outputs)
            ends = accumulate((numbers and numbers[0]) or node.attributes.get("split") or equal)
            for output, (start, end) in zip(node.outputs, pairwise((0, *ends)), strict=False):
                yield output, range(start, min(end, width))
        elif node.op == "Slice" and len(numbers) >= 2:
            axes = numbers[2] if len(numbers) > 2 else range(rank)
            for start, end, axis in zip(numbers[0], numbers[1], axes, strict=False):
                if axis in (-1, rank - 1):
                    yield node.outputs[0], range(width)[start:end]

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

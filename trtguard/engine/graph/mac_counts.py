"""The shapes that each layer sees, the work that follows, and the precision that it is done in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from trtguard.engine.graph.editing import Editor, input_of, inputs_of, is_constant, name_of
from trtguard.engine.graph.layer_work import COUNTED_OPERATORS, layer_macs
from trtguard.engine.graph.plugins import unrunnable_nodes
from trtguard.engine.graph.quantised_types import QUANTISED_TYPES
from trtguard.engine.graph.sessions import Tensors
from trtguard.engine.graph.weight_store import WeightStore

_Names = dict[ir.DataType | None, str]
_QUANTISED: _Names = {each.dtype: each.precision for each in QUANTISED_TYPES.values()}
_HALVES: _Names = {ir.DataType.FLOAT16: "fp16", ir.DataType.BFLOAT16: "bf16"}


@dataclass(frozen=True)
class LayerShapes:
    inputs: Sequence[Sequence[int]]  # The first three.
    output: Sequence[int]


@dataclass(frozen=True)
class MacCounts:
    """The multiply-accumulates of each layer, for one batch."""

    macs: Mapping[str, float]
    shapes: Mapping[str, LayerShapes]

    @property
    def total(self) -> float:
        return sum(self.macs.values()) or 1.0

    def share(self, names: Iterable[str]) -> float:
        return sum(self.macs.get(name, 0.0) for name in sorted(names)) / self.total

    def shares_by_precision(self, model: ir.Model) -> dict[str, float]:
        """The shares that a finished graph runs in each precision below FP32."""
        names = defaultdict(list)
        for node in model.graph.all_nodes():
            if node.name in self.macs:
                names[_precision(node)].append(name_of(node))
        return {each: self.share(names[each]) for each in (*_HALVES.values(), *QUANTISED_TYPES)}


def _precision(node: ir.Node) -> str | None:
    first, second = map(_quantised_as, node.inputs[:2]) if len(node.inputs) > 1 else (None, None)
    return first if first and first == second else _HALVES.get(inputs_of(node)[0].dtype)


def _quantised_as(value: ir.Value | None) -> str | None:
    while value and (node := value.producer()):
        if node.op_type == "DequantizeLinear":
            return _QUANTISED.get(inputs_of(node)[0].dtype)
        value = node.inputs[0] if node.op_type in ("Reshape", "Transpose") else None
    return None


def count_macs(model: ir.Model, feeds: Tensors, weight_store: WeightStore) -> MacCounts:
    """Run the model once for the shapes that each layer sees."""
    probe = model.clone()
    graph, editor = probe.graph, Editor(probe)
    nodes = [node for node in graph.all_nodes() if node.op_type in COUNTED_OPERATORS]
    unmeasured = unrunnable_nodes(probe)
    wanted = {
        value: editor.add("Shape", [value], f"{value.name}/shape", ir.DataType.INT64, before=graph)
        for node in nodes
        if node.graph is graph and node not in unmeasured
        for value in (*inputs_of(node)[:3], *node.outputs[:1])
        if value.name and not is_constant(value)
    }
    graph.outputs.extend(wanted.values())
    with weight_store.running(probe) as run:
        results = run(feeds)

    def shape(value: ir.Value | None) -> list[int]:
        if value in wanted:
            return list(results[name_of(wanted[value])].tolist())
        # Inside a branch or a loop, or behind a plug-in, an unknown size counts as 1.
        known = value.shape if value is not None and value.shape is not None else [1]
        return [size if isinstance(size, int) else 1 for size in known]

    macs, shapes = {}, {}
    for node in nodes:
        inputs = [shape(input_of(node, index)) for index in range(3)]
        shapes[name_of(node)] = seen = LayerShapes(inputs, shape(node.outputs[0]))
        macs[name_of(node)] = layer_macs(node, seen.inputs, seen.output)
    return MacCounts(macs, shapes)

"""What a rule is, the writer that it adds nodes with, and the pass that applies rules."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import Array, Editor, read

# In a graph's `meta`: onnxruntime may not load the user's file, which it otherwise does.
REWRITTEN = "rewritten"
# In a graph's `meta`: onnxruntime loads the user's file, but cannot run it as it is meant.
REPAIRED = "repaired"

# A list stands for int64 axes or sizes.
Operand = ir.Value | Array | list[int] | None


class NodeWriter:
    """Writes the nodes that replace one node, just before it."""

    def __init__(self, model: ir.Model, editor: Editor, node: ir.Node) -> None:
        self.model, self.node, self._editor = model, node, editor
        self.written: list[ir.Node] = []

    def get(self, attribute: str, default: Any = None) -> Any:
        """An attribute of the node that is replaced."""
        found = self.node.attributes.get(attribute)
        return default if found is None else found.value

    def op(self, op: str, *inputs: Operand, **attributes: Any) -> ir.Value:
        return self.ops(1, op, *inputs, **attributes)[0]

    def ops(self, outputs: int, op: str, *inputs: Operand, **attributes: Any) -> list[ir.Value]:
        stem = f"{self.node.name}/{op}"
        results = [ir.Value(name=self._editor.fresh(f"{stem}_{i}")) for i in range(outputs)]
        values = [None if operand is None else self.constant(operand) for operand in inputs]
        node = ir.node(op, values, attributes, outputs=results, name=self._editor.fresh(stem))
        self.node.prepend(node)
        self.written.append(node)
        return results

    def constant(self, operand: ir.Value | Array | list[int]) -> ir.Value:
        if isinstance(operand, ir.Value):
            return operand
        array = np.array(operand, np.int64) if isinstance(operand, list) else np.array(operand)
        return self._editor.constant(f"{self.node.name}/constant", array)

    def like(self, numbers: Any, value: ir.Value) -> ir.Value:
        """A constant with the type of a tensor."""
        if value.dtype is not None:
            return self.constant(np.asarray(numbers, value.dtype.numpy()))
        return self.op("CastLike", np.asarray(numbers, np.float32), value)

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        if value.dtype is dtype:
            return value
        if value.dtype is None:  # A later rule drops this if the type turns out to be right.
            result = self.op("CastLike", value, np.zeros((), dtype.numpy()))
        else:
            result = self.op("Cast", value, to=int(dtype))
        result.type, result.shape = ir.TensorType(dtype), value.shape
        return result


# It gets the node's inputs, and returns the values that replace its outputs, in their order. To
# leave the node as it is, it returns None.
Rule = Callable[..., ir.Value | Sequence[ir.Value | None] | None]
Rules = Mapping[tuple[str, str], Rule]  # By domain and operator.


class ApplyRules(ir.passes.InPlacePass):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules

    def call(self, model: ir.Model) -> PassResult:
        nodes = [n for n in model.graph.all_nodes() if (n.domain, n.op_type) in self._rules]
        editor, modified = Editor(model) if nodes else None, False
        for node in nodes:
            assert editor
            writer = NodeWriter(model, editor, node)
            try:
                results = self._rules[node.domain, node.op_type](writer, *node.inputs)
            except (LookupError, TypeError, ValueError):  # The node is not as its schema says.
                results = None
            if results is not None:
                modified |= replace_node(writer, results)
        return PassResult(model, modified)


def replace_node(writer: NodeWriter, results: ir.Value | Sequence[ir.Value | None]) -> bool:
    """Put values in the place of a node's outputs, unless an output that is used has none.

    They take the outputs' names, which calibration and the user know. The layer among the new
    nodes, or else the last one, takes the node's name, which a setting may match.
    """
    node, graph = writer.node, writer.node.graph
    assert graph is not None
    given = dict(enumerate([results] if isinstance(results, ir.Value) else results))
    used = {i: old for i, old in enumerate(node.outputs) if old.uses() or old.is_graph_output()}
    if any(given.get(index) is None for index in used):
        return False
    taken: set[ir.Value] = set()
    for index, old in used.items():
        new = given[index]
        assert new is not None
        if new.producer() not in writer.written or new in taken:
            new = writer.op("Identity", new)
        taken.add(new)
        if isinstance(old.type, ir.TensorType):
            new.type, new.shape = old.type, old.shape
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        new.name = old.name
    graph.remove(node, safe=True)
    if writer.written:
        layers = (each for each in writer.written if each.op_type in ("Conv", "Gemm", "MatMul"))
        next(layers, writer.written[-1]).name = node.name
    writer.model.graph.meta[REWRITTEN] = True
    return True


def constant_of(value: ir.Value | None) -> Array | None:
    return None if value is None or value.const_value is None else read(value.const_value)


def rank_of(value: ir.Value) -> int | None:
    return None if value.shape is None else len(value.shape)

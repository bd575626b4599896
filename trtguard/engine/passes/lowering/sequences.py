"""Sequences whose length is known, which exporters write for `split`, `unbind` and lists."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import Editor, input_of, inputs_of
from trtguard.engine.passes.lowering.interface import NodeWriter, constant_of, rank_of, replace_node

_Items = list[ir.Value]


class UnrollSequences(ir.passes.InPlacePass):
    """Follow the tensors through each sequence, and connect their readers to them directly."""

    def call(self, model: ir.Model) -> PassResult:
        nodes = [n for n in model.graph.all_nodes() if "Sequence" in n.op_type and not n.domain]
        if not nodes:
            return PassResult(model, modified=False)
        editor, modified = Editor(model), False
        known: dict[ir.Value | None, _Items] = {}
        for node in nodes:
            writer, items = NodeWriter(model, editor, node), known.get(input_of(node, 0))
            try:
                if (made := _sequence_from(writer, items)) is not None:
                    known[node.outputs[0]] = made
                elif (tensor := _tensor_from(writer, items)) is not None:
                    modified |= replace_node(writer, tensor)
            except IndexError:  # A position past the end. The node stays, and is refused.
                continue
        return PassResult(model, modified)


def _sequence_from(w: NodeWriter, items: _Items | None) -> _Items | None:
    node, operator = w.node, w.node.op_type
    if operator in ("SequenceConstruct", "SequenceEmpty"):
        return inputs_of(node)
    if operator == "SplitToSequence":
        return _split(w, *node.inputs[:2])
    if items is None or operator not in ("SequenceErase", "SequenceInsert"):
        return None
    given = input_of(node, 1 if operator == "SequenceErase" else 2)
    if (position := constant_of(given)) is None and given is not None:
        return None
    items = list(items)
    if operator == "SequenceErase":
        del items[-1 if position is None else position.item()]
    else:
        items.insert(len(items) if position is None else position.item(), inputs_of(node)[1])
    return items


def _split(w: NodeWriter, x: ir.Value | None, split: ir.Value | None = None) -> _Items | None:
    assert x is not None
    axis = w.get("axis", 0)
    if split is not None and split.shape is not None and len(split.shape) == 1:
        count, sizes = split.shape[0], w.cast(split, ir.DataType.INT64)
        return w.ops(count, "Split", x, sizes, axis=axis) if isinstance(count, int) else None
    step = np.array(1) if split is None else constant_of(split)
    if (
        step is None
        or x.shape is None
        or not isinstance(length := x.shape[axis], int)
        or not length
    ):
        return None
    steps = [min(int(step), length - start) for start in range(0, length, int(step))]
    parts = w.ops(len(steps), "Split", x, steps, axis=axis)
    if split is None and not w.get("keepdims", 1):
        return [w.op("Squeeze", part, [axis]) for part in parts]
    return parts


def _tensor_from(w: NodeWriter, items: _Items | None) -> ir.Value | None:
    operator = w.node.op_type
    if operator == "SequenceAt":
        sequence, index = inputs_of(w.node)
        if items is not None and (position := constant_of(index)) is not None:
            return items[int(position.item())]
        return _cut_out(w, sequence.producer(), index)
    if items is not None and operator == "SequenceLength":
        return w.constant(np.array(len(items), np.int64))
    if items and operator == "ConcatFromSequence":
        axis = w.get("axis")
        parts = [w.op("Unsqueeze", item, [axis]) for item in items] if w.get("new_axis") else items
        return w.op("Concat", *parts, axis=axis)
    return None


def _cut_out(w: NodeWriter, source: ir.Node | None, index: ir.Value) -> ir.Value | None:
    """One part of a tensor that is split into equal parts along an open axis."""
    if source is None or source.op_type != "SplitToSequence":
        return None
    x, step, axis = source.inputs[0], input_of(source, 1), source.attributes.get_int("axis", 0)
    if step is None:
        shape = [1] * bool(source.attributes.get_int("keepdims", 1))
        return w.op("Gather", x, w.op("Reshape", index, shape), axis=axis)
    position = constant_of(index)
    if rank_of(step) != 0 or position is None or position.item() < 0:
        return None
    step = w.cast(step, ir.DataType.INT64)
    start, end = (w.op("Mul", step, [position.item() + more]) for more in (0, 1))
    return w.op("Slice", x, start, end, [axis])

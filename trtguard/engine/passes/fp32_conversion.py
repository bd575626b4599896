"""Compute in FP32 what a model computes in FP16, with or without FP16's rounding."""

import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import (
    FLOAT,
    HALF,
    MEASURED_AS,
    MOVES,
    Editor,
    name_of,
    only_consumer,
    subgraphs_of,
    values_of,
)
from trtguard.engine.graph.plugins import unrunnable_nodes, values_inside
from trtguard.engine.passes.type_conversion import change_type


class ToFp32(ir.passes.InPlacePass):
    """Make every FP16 or BF16 tensor FP32. The model's inputs and outputs keep their types."""

    def __init__(self, half: ir.DataType = HALF) -> None:
        super().__init__()
        self._half = half

    def call(self, model: ir.Model) -> PassResult:
        main, editor = model.graph, Editor(model)
        behind = unrunnable_nodes(model)  # Nothing measures these, so they stay as they are.
        unchanged = values_inside(behind)
        narrow = [
            value
            for graph in model.graphs()
            for value in values_of(graph)
            if value.dtype is self._half and value not in unchanged
        ]
        # onnxruntime cannot return BF16. Only inner tensors have it, and those may stay FP32.
        outputs = [i for i, x in enumerate(main.outputs) if x.dtype is HALF and x not in unchanged]
        outputs = outputs if self._half is HALF else []
        readers = [
            use for value in narrow for use in value.uses() if use.node.outputs[0] in unchanged
        ]
        for value in narrow:
            if value.is_graph_input() and value.graph is main:
                self._cast_input(editor, main, value)
                continue
            change_type(value, FLOAT)
            if value.name and value.producer() is not None:
                self.after(editor, value)
        for node, index in readers:
            source = node.inputs[index]
            assert source is not None
            node.replace_input_with(index, editor.cast(source, self._half, before=node))
        for index in outputs:
            main.outputs[index].meta[MEASURED_AS] = main.outputs[index].name
            editor.cast_output(main, index, HALF)
        return PassResult(model, modified=bool(narrow))

    def after(self, editor: Editor, value: ir.Value) -> None:
        """Called with each result that was FP16."""

    def _cast_input(self, editor: Editor, graph: ir.Graph, value: ir.Value) -> None:
        uses = list(value.uses())
        wide = editor.cast(value, FLOAT, before=graph[0])
        wide.shape, wide.meta[MEASURED_AS] = value.shape, value.name
        for node, index in uses:
            node.replace_input_with(index, wide)


class SimulateFp16(ToFp32):
    """Round each FP16 or BF16 result, as a GPU does.

    onnxruntime runs FP16 nodes in FP32 on the CPU and drops the casts between them, which hides
    both rounding and overflow. It keeps casts that are written out in an FP32 graph.
    """

    def after(self, editor: Editor, value: ir.Value) -> None:
        node, consumer = value.producer(), only_consumer(value)
        assert node is not None and node.graph is not None
        # An INT8 kernel never forms the dequantised tensor.
        if node.op_type in MOVES or node.op_type == "DequantizeLinear" or subgraphs_of(node):
            return
        if consumer is not None and consumer.op_type == "Relu" and consumer.graph is node.graph:
            return  # Rounding after the Relu gives the same, and lets the two run as one kernel.
        uses, name = list(value.uses()), name_of(value)
        half = ir.node("Cast", [value], {"to": int(self._half)}, name=editor.fresh(f"{name}/round"))
        back = ir.node("Cast", half.outputs, {"to": int(FLOAT)}, name=editor.fresh(f"{name}/back"))
        rounded = back.outputs[0]
        half.outputs[0].name, value.name = editor.fresh(f"{name}/half"), editor.fresh(f"{name}/raw")
        rounded.name, rounded.type, rounded.shape = name, value.type, value.shape
        node.append([half, back])
        for user, index in uses:
            user.replace_input_with(index, rounded)
        for index, output in enumerate(node.graph.outputs):
            if output is value:
                node.graph.outputs[index] = rounded

"""Bring any model to one form: FP32 inside, a recent opset, named nodes, plain weights."""

import functools
import gc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult, common
from typing_extensions import Self

from trtguard.core.version import VERSION
from trtguard.engine.graph.editing import Editor, input_of, inputs_of, values_of
from trtguard.engine.passes.folding import FoldConstants, FoldIntoLayers
from trtguard.engine.passes.fp32_conversion import ToFp32
from trtguard.engine.passes.fusing import FuseLayerNorm, RemoveIdentities, UnflattenSoftmax
from trtguard.engine.passes.loading import load
from trtguard.engine.passes.lowering import branches, fused, retired, scikit_learn, standard
from trtguard.engine.passes.lowering.interface import ApplyRules
from trtguard.engine.passes.lowering.sequences import UnrollSequences
from trtguard.engine.passes.opset_conversion import DowngradeOpset, UpgradeOpset
from trtguard.engine.passes.type_conversion import ReplaceFloatTypes, WidenIntegers
from trtguard.engine.passes.type_inference import InferTypes
from trtguard.model.batch_axes import is_placeholder

_RULES = {**branches.RULES, **fused.RULES, **retired.RULES, **scikit_learn.RULES, **standard.RULES}


class FileVersion(NamedTuple):
    """A file as it is now, as the key of a cache."""

    path: Path
    status: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path.absolute(), (status.st_ino, status.st_size, status.st_ctime_ns))


def load_prepared(path: Path) -> ir.Model:
    """A copy of `prepare(load(path))`, which most stages of a build ask for."""
    return _prepared(FileVersion.of(path)).clone()


@functools.lru_cache(maxsize=1)
def _prepared(file: FileVersion) -> ir.Model:
    # A graph is a great many objects that all stay, so collecting only costs a third more time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return prepare(load(file.path))
    finally:
        if was_enabled:
            gc.enable()


def prepare(model: ir.Model) -> ir.Model:
    """What every rewrite starts from. Tensors that survive keep their names and their meaning."""
    steps = (
        GatherConstants(),
        CopyReturnedInputs(),
        common.OutputFixPass(),
        OpenUnnamedAxes(),
        UpgradeOpset(),
        GatherConstants(),
        InferTypes(),
        Lower(),
        ReplaceFloatTypes(),
        WidenIntegers(),
        DowngradeOpset(),
        SpellSliceAxes(),
        ToFp32(),
        RemoveIdentities(),
        FoldConstants(),
        FoldIntoLayers(),
        UnflattenSoftmax(),
        FuseLayerNorm(),
        common.RemoveUnusedNodesPass(),
        common.RemoveUnusedOpsetsPass(),
        StripMetadata(),
    )
    model = model.clone()
    for step in steps:  # ir.passes.Sequential would wrap our errors in its own.
        step(model)
    return model


class GatherConstants(ir.passes.InPlacePass):
    """Make every constant an initializer of the main graph, and every name unique."""

    def call(self, model: ir.Model) -> PassResult:
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        common.NameFixPass()(model)
        common.LiftSubgraphInitializersToMainGraphPass()(model)
        return PassResult(model, modified=True)


class CopyReturnedInputs(ir.passes.InPlacePass):
    """Give an output that is an input a name of its own, as an engine's tensors must have."""

    def call(self, model: ir.Model) -> PassResult:
        graph, editor = model.graph, Editor(model)
        returned = [(place, x) for place, x in enumerate(graph.outputs) if x.is_graph_input()]
        for place, value in returned:
            assert value.dtype is not None
            copy = editor.add("Identity", [value], f"{value.name}_out", value.dtype, before=graph)
            copy.shape, graph.outputs[place] = value.shape, copy
        return PassResult(model, modified=bool(returned))


class Lower(ir.passes.InPlacePass):
    """Replace the operators that TensorRT refuses, where they have an equal form."""

    def call(self, model: ir.Model) -> PassResult:
        steps, modified = (ApplyRules(_RULES), UnrollSequences()), False
        # A rule may need a type, a shape or a constant that an earlier rule made known.
        while any([step(model).modified for step in steps]):  # noqa: C419
            common.InlinePass()(model)
            GatherConstants()(model)
            common.RemoveUnusedNodesPass()(model)
            modified = InferTypes()(model).modified
        return PassResult(model, modified)


class OpenUnnamedAxes(ir.passes.InPlacePass):
    """Drop the names that exporters write for any size. TensorRT ties the axes of one name."""

    def call(self, model: ir.Model) -> PassResult:
        for value in (*model.graph.inputs, *model.graph.outputs):
            if value.shape is not None:
                batch = value.shape[0] if value.is_graph_input() and len(value.shape) else None
                value.shape = ir.Shape(
                    None
                    if _is_unnamed(size)
                    or (axis and isinstance(size, ir.SymbolicDim) and size == batch)
                    else size
                    for axis, size in enumerate(value.shape)
                )
        return PassResult(model, modified=True)


def _is_unnamed(size: int | ir.SymbolicDim) -> bool:
    return size < 0 if isinstance(size, int) else is_placeholder(size.value or "?")


class SpellSliceAxes(ir.passes.InPlacePass):
    """Give each Slice its axes: onnxruntime and TensorRT's parser differ on the default."""

    def call(self, model: ir.Model) -> PassResult:
        editor, modified = Editor(model), False
        for node in model.graph.all_nodes():
            if node.op_type != "Slice" or input_of(node, 3) is not None:
                continue
            starts = inputs_of(node)[1]
            if starts.dtype and starts.shape and isinstance(count := starts.shape[0], int):
                axes = np.arange(count, dtype=starts.dtype.numpy())
                node.resize_inputs(max(len(node.inputs), 4))
                node.replace_input_with(3, editor.constant(f"{node.name}/axes", axes))
                modified = True
        return PassResult(model, modified)


class StripMetadata(ir.passes.InPlacePass):
    """Remove doc strings and metadata. No engine needs them, and the graph is published."""

    def call(self, model: ir.Model) -> PassResult:
        model.producer_name, model.producer_version = "trtguard", VERSION
        model.domain = model.doc_string = None
        model.metadata_props.clear()
        for graph in model.graphs():
            tensors = [value.const_value for value in graph.initializers.values()]
            attributes = [item for node in graph for item in node.attributes.values()]
            tensors += [item.value for item in attributes if item.type is ir.AttributeType.TENSOR]
            for tensor in tensors:
                _strip_tensor(tensor)
            for attribute in attributes:
                attribute.doc_string = None
            for part in (graph, *graph, *values_of(graph)):
                part.doc_string = None
                part.metadata_props.clear()
        return PassResult(model, modified=True)


def _strip_tensor(tensor: ir.TensorProtocol | None) -> None:
    if isinstance(tensor, ir.serde.TensorProtoTensor):  # It is written out from its proto.
        tensor.raw.ClearField("doc_string")
        tensor.raw.ClearField("metadata_props")
    elif tensor is not None:
        tensor.doc_string = None
    if tensor is not None:
        tensor.metadata_props.clear()

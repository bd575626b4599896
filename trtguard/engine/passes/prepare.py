"""Bring any model to one form: FP32 inside, a recent opset, named nodes, plain weights."""

import functools
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
import onnx_ir as ir
from onnx_ir.passes import PassResult, common

from trtguard.core.errors import BuildError, UsageError
from trtguard.core.version import VERSION
from trtguard.engine.graph.editing import SMALL_BYTES, Editor, input_of, inputs_of, values_of
from trtguard.engine.passes.folding import FoldConstants, FoldIntoLayers
from trtguard.engine.passes.fp32_conversion import ToFp32
from trtguard.engine.passes.fusing import FuseLayerNorm, RemoveIdentities, UnflattenSoftmax

# The first opset whose QuantizeLinear and DequantizeLinear take FP16.
OPSET = 19
_LARGEST_CACHED_FILE = 1 << 28  # The weights inside a cached file stay in memory.


def load(path: Path) -> ir.Model:
    """Read a model, with its nodes sorted and its local functions inlined."""
    try:
        model = ir.load(path.absolute(), format="protobuf")
        if "ai.onnx" in model.opset_imports:
            model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
        return ir.passes.Sequential(
            common.RemoveInitializersFromInputsPass(),
            common.TopologicalSortPass(),
            common.InlinePass(),
            common.RemoveUnusedNodesPass(),
        )(model).model
    except (OSError, MemoryError):
        raise
    except Exception:  # Protobuf, onnx and onnx-ir each raise their own, and quote the model.
        raise UsageError(
            f"{path.name} is not a valid ONNX model. Check it with onnx.checker, or export it "
            "again."
        ) from None


def load_prepared(path: Path) -> ir.Model:
    """A copy of `prepare(load(path))`, which most stages of a build ask for."""
    status = path.stat()
    if status.st_size > _LARGEST_CACHED_FILE:
        return prepare(load(path))
    return _prepared(path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns).clone()


@functools.lru_cache(maxsize=1)
def _prepared(path: Path, *_version: int) -> ir.Model:
    return prepare(load(path))


def prepare(model: ir.Model) -> ir.Model:
    """What every rewrite starts from. Tensors that survive keep their names."""
    lift = common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)
    steps = (
        lift,
        common.NameFixPass(),
        common.OutputFixPass(),
        UpgradeOpset(),
        lift,
        common.NameFixPass(),
        common.LiftSubgraphInitializersToMainGraphPass(),
        InferTypes(),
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
        model = step(model).model
    return model


class UpgradeOpset(ir.passes.FunctionalPass):
    def call(self, model: ir.Model) -> PassResult:
        old = model.opset_imports.get("", OPSET)
        upgraded = self._convert(model, old) if old < OPSET else model.clone()
        # A newer IR version than the opset needs only shuts out older readers.
        needed = onnx.helper.make_opsetid("", max(old, OPSET))
        upgraded.ir_version = onnx.helper.find_min_ir_version_for([needed])
        return PassResult(upgraded, modified=old < OPSET)

    def _convert(self, model: ir.Model, old: int) -> ir.Model:
        hidden = model.clone()
        for node in hidden.graph.all_nodes():
            if not node.domain and not onnx.defs.has(node.op_type, old):
                node.domain, hidden.opset_imports["unknown"] = "unknown", 1
        try:
            proto = onnx.version_converter.convert_version(_without_weights(hidden), OPSET)
        except (RuntimeError, onnx.version_converter.ConvertError):
            raise BuildError(
                f"The model has opset {old}, and ONNX cannot convert it to {OPSET}, which FP16 "
                "and INT8 graphs need. Export it again with a newer opset."
            ) from None
        upgraded = ir.serde.deserialize_model(proto)
        graph = upgraded.graph
        for node in graph.all_nodes():
            node.domain = "" if node.domain == "unknown" else node.domain
        for value in list(graph.inputs):
            if value.name and value.name in model.graph.initializers:
                graph.inputs.remove(value)
                value.const_value = model.graph.initializers[value.name].const_value
                graph.register_initializer(value)
        for output, original in zip(graph.outputs, model.graph.outputs, strict=True):
            output.shape = original.shape
        if old < 11:
            _keep_old_resizing(graph)
        return upgraded


def _keep_old_resizing(graph: ir.Graph) -> None:
    """Keep Resize's old behaviour. ONNX's converter leaves defaults that shift the picture."""
    for node in graph.all_nodes():
        if node.op_type == "Resize":
            node.attributes.add(ir.AttrString("coordinate_transformation_mode", "asymmetric"))
            node.attributes.add(ir.AttrString("nearest_mode", "floor"))


class InferTypes(ir.passes.InPlacePass):
    """Give every tensor a type, and drop stale shapes that an earlier tool left behind."""

    def call(self, model: ir.Model) -> PassResult:
        for node in model.graph.all_nodes():
            for value in node.outputs:
                if not value.is_graph_output():
                    value.shape = None
        proto = onnx.shape_inference.infer_shapes(_without_weights(model))
        inferred = ir.serde.deserialize_model(proto)
        for graph, typed in zip(model.graphs(), inferred.graphs(), strict=True):
            known = {value.name: value for value in values_of(typed)}
            for value in values_of(graph):
                if (found := known.get(value.name)) is not None:
                    value.type = value.type or found.type
                    value.shape = found.shape if value.shape is None else value.shape
        return PassResult(model, modified=True)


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


def _without_weights(model: ir.Model) -> onnx.ModelProto:
    """The model with its weights as inputs, because ONNX's own tools stop at 2 GB."""
    light = model.clone()
    light.ir_version = max(light.ir_version, 4)  # Before it, every initializer was an input.
    graph = light.graph
    for name, value in list(graph.initializers.items()):
        tensor = value.const_value
        assert tensor is not None
        if tensor.nbytes > SMALL_BYTES:
            del graph.initializers[name]
            value.const_value = None
            value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(tensor.shape.numpy())
            graph.inputs.append(value)
        elif isinstance(tensor, ir.ExternalTensor):
            value.const_value = ir.Tensor(tensor.numpy().copy())
    return ir.serde.serialize_model(light)

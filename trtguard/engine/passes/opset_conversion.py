"""Bring a model of any opset to one that TensorRT, onnxruntime and the FP16 rewrite all take."""

import onnx
import onnx.version_converter
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.core.errors import BuildError
from trtguard.engine.graph.editing import inputs_of
from trtguard.engine.passes.loading import from_proto
from trtguard.engine.passes.lowering import retired
from trtguard.engine.passes.lowering.interface import REPAIRED, REWRITTEN, ApplyRules
from trtguard.engine.passes.type_inference import InferTypes, without_weights

# The first opset whose QuantizeLinear and DequantizeLinear take FP16.
OPSET = 19
# onnxruntime has kernels for all of these. ONNX's releases run ahead of it.
_NEWEST_OPSET, _NEWEST_IR_VERSION = 21, 10
_SET_ASIDE = "trtguard.set_aside"


class UpgradeOpset(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> PassResult:
        opset = model.opset_imports.setdefault("", OPSET)
        if opset < 9:
            _mend_old_nodes(model, opset)
        if opset < OPSET:
            _upgrade(model)
        return PassResult(model, modified=opset < OPSET)


class DowngradeOpset(ir.passes.InPlacePass):
    """Declare no newer opset and IR version than the nodes need, which only shuts out readers."""

    def call(self, model: ir.Model) -> PassResult:
        opset = model.opset_imports[""]
        if opset > _NEWEST_OPSET or model.ir_version > _NEWEST_IR_VERSION:
            model.graph.meta[REWRITTEN] = True
        if opset > _NEWEST_OPSET:
            needs = (_oldest_opset_for(node, opset) for node in model.graph.all_nodes())
            model.opset_imports[""] = opset = max(needs, default=_NEWEST_OPSET)
        model.ir_version = onnx.helper.find_min_ir_version_for(
            [onnx.helper.make_opsetid("", opset)]
        )
        return PassResult(model, modified=True)


def _mend_old_nodes(model: ir.Model, opset: int) -> None:
    if opset < retired.OLDEST_OPSET:
        InferTypes()(model)
        for node in model.graph.all_nodes():
            if not node.domain:
                retired.tidy_attributes(node, opset)
        model.opset_imports[""], model.graph.meta[REPAIRED] = retired.OLDEST_OPSET, True
        ApplyRules(retired.BEFORE_OPSET_7)(model)
        # A rule may need the rank of a result that an earlier rule made known.
        while ApplyRules(retired.BEFORE_OPSET_7)(InferTypes()(model).model).modified:
            pass
    ApplyRules(retired.BEFORE_OPSET_9)(model)


def _upgrade(model: ir.Model) -> None:
    opset = model.opset_imports[""]
    # The converter stops at an operator that the opset lacks, unless it is in another domain.
    for node in model.graph.all_nodes():
        if not node.domain and not onnx.defs.has(node.op_type, opset):
            node.domain, model.opset_imports[_SET_ASIDE] = _SET_ASIDE, 1
            model.graph.meta[REWRITTEN] = True
    try:
        proto = onnx.version_converter.convert_version(without_weights(model), OPSET)
    except MemoryError:
        raise
    except Exception:  # It passes on the errors of ONNX's checker and inference, which quote names.
        raise BuildError(
            f"The model has opset {opset}, and ONNX cannot convert it to {OPSET}, which FP16 "
            "and INT8 graphs need. Check it with onnx.checker, and export it with a newer opset."
        ) from None
    old, graph = model.graph, from_proto(proto).graph
    inputs = list(graph.inputs)
    graph.inputs.clear()
    for value in inputs:
        if value.name and value.name in old.initializers:
            value.const_value = old.initializers[value.name].const_value
            graph.register_initializer(value)
        else:
            graph.inputs.append(value)
    for output, original in zip(graph.outputs, old.outputs, strict=True):
        output.type, output.shape = original.type, original.shape
    for node in graph.all_nodes():
        if node.domain == _SET_ASIDE:
            node.domain = ""
        elif node.op_type == "Resize" and opset < 11:  # Its defaults would shift the picture.
            node.attributes.add(ir.AttrString("coordinate_transformation_mode", "asymmetric"))
            node.attributes.add(ir.AttrString("nearest_mode", "floor"))
    graph.opset_imports.pop(_SET_ASIDE, None)
    graph.meta.update(old.meta)
    model.graph = graph


def _oldest_opset_for(node: ir.Node, opset: int) -> int:
    """Most opsets only add types. A node needs the first that has all that it uses."""
    if node.domain or not onnx.defs.has(node.op_type):
        return _NEWEST_OPSET
    newest = min(opset, onnx.defs.onnx_opset_version())
    return next((v for v in range(_NEWEST_OPSET, newest) if _fits(node, v)), newest)


def _fits(node: ir.Node, opset: int) -> bool:
    if not onnx.defs.has(node.op_type, opset):
        return False
    schema = onnx.defs.get_schema(node.op_type, opset)
    allowed = {kind for each in (*schema.inputs, *schema.outputs) for kind in each.types}
    tensors = [x for x in (*inputs_of(node), *node.outputs) if isinstance(x.type, ir.TensorType)]
    return (
        node.attributes.keys() <= schema.attributes.keys()
        and len(node.inputs) <= schema.max_input
        and len(node.outputs) <= schema.max_output
        and all(f"tensor({x.dtype.name.lower()})" in allowed for x in tensors if x.dtype)
    )

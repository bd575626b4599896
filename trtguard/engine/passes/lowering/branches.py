"""Branches that always go one way.

TorchScript writes an If for a `squeeze` or a test of a tensor's rank, and TensorRT refuses
branches whose results differ in rank.
"""

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import Array, input_of, inputs_of
from trtguard.engine.passes.lowering.interface import NodeWriter, Rules, constant_of

_DEEPEST = 12


def _take_branch(w: NodeWriter, condition: ir.Value) -> list[ir.Value] | None:
    known = _known(condition, _DEEPEST)
    if known is None or known.item() is None:
        return None
    body: ir.Graph = w.get("then_branch" if known.item() else "else_branch")
    results, nodes = list(body.outputs), list(body)
    body.outputs.clear()
    body.remove(nodes)
    w.node.prepend(nodes)
    for node in w.get("else_branch" if known.item() else "then_branch").all_nodes():
        node.resize_inputs(0)
    return results


def _known(value: ir.Value | None, depth: int) -> Array | None:
    """A tensor that follows from constants and shapes. An open size in it is None."""
    node = value.producer() if value is not None else None
    if node is None or node.domain or not depth:
        return constant_of(value)
    if node.op_type == "Shape" and (shape := inputs_of(node)[0].shape) is not None:
        sizes = np.array([size if isinstance(size, int) else None for size in shape], object)
        return sizes[node.attributes.get_int("start", 0) : node.attributes.get_int("end")]
    if (
        node.op_type == "Size"
        and (shape := inputs_of(node)[0].shape) is not None
        and shape.is_static()
    ):
        return np.array(np.prod(shape.numpy()))
    if (x := _known(input_of(node, 0), depth - 1)) is None:
        return None
    if node.op_type == "Size":
        return np.array(x.size)
    if node.op_type in ("Identity", "Reshape", "Squeeze", "Unsqueeze") and x.size == 1:
        return x.reshape(())
    y = _known(input_of(node, 1), depth - 1)
    if node.op_type == "Gather" and x.ndim == 1 and y is not None:
        return np.array(x[y.astype(int)], object)
    if x.size != 1 or x.item() is None:
        return None
    if node.op_type == "Not":
        return np.array(not x.item())
    if node.op_type == "Cast" and node.attributes.get_int("to") == ir.DataType.BOOL:
        return np.array(bool(x.item()))
    compare = {"Equal": np.equal, "Greater": np.greater, "Less": np.less}.get(node.op_type)
    if compare is None or y is None or y.size != 1 or y.item() is None:
        return None
    return np.array(compare(x.item(), y.item()))


RULES: Rules = {("", "If"): _take_branch}

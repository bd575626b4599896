"""The FP16 or BF16 graph: which nodes stay in FP32, and the repair when those are not enough."""

from collections.abc import Collection

import onnx_ir as ir

from trtguard.core.config.accuracy import Budget
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import Precision
from trtguard.core.progress import notice
from trtguard.engine.accuracy.candidates import CandidateGraphs
from trtguard.engine.accuracy.gate import shortfall
from trtguard.engine.accuracy.prefix_search import shortest_prefix
from trtguard.engine.fp16.overflow import size_arithmetic
from trtguard.engine.graph.editing import (
    BFLOAT16,
    FLOAT,
    HALF,
    QDQ,
    inputs_of,
    is_constant,
    name_of,
)
from trtguard.engine.passes.fp16_conversion import KEEP_FP32, ToBf16, ToFp16
from trtguard.engine.task import RewriteTask, RewrittenGraph


def mark_fp32(model: ir.Model, kept: Collection[str]) -> ir.Model:
    """A copy of a model in which the named nodes are marked to stay in FP32."""
    model = model.clone()
    wide = {*kept, *size_arithmetic(model)}
    for node in reversed(list(model.graph.all_nodes())):
        # Q/DQ nodes that the model came with take the type of the layer that they feed.
        follows = node.op_type in QDQ and any(n.meta.get(KEEP_FP32) for n in node.successors())
        if node.name in wide or follows:
            node.meta[KEEP_FP32] = True
    return model


def search_fp16(
    task: RewriteTask, precision: Precision, kept: set[str], budget: Budget
) -> RewrittenGraph:
    """The graph with the `kept` nodes in FP32, and more of them if the budget needs that."""
    suspects, rewrite = _suspects(task, kept), ToBf16 if precision == "bf16" else ToFp16
    name = "BF16" if precision == "bf16" else "FP16"

    def graph(count: int) -> ir.Model:
        return rewrite()(mark_fp32(task.prepared.model, {*kept, *suspects[:count]})).model

    candidates = CandidateGraphs(task, graph, budget, f"Measuring {name}")
    count, steps = 0, []
    if task.options.quantize.search and (failures := candidates.score(0).failures(budget)):
        steps.append(f"In {name}, {shortfall(failures[0])}.")
        notice(f"{steps[0]} Repairing it.")
        with candidates.repairing(0):
            found = shortest_prefix(len(suspects), candidates.passes, has_time=candidates.has_time)
        # The screen alone does not refuse the last resort.
        count = found or len(suspects) * candidates.score(len(suspects)).meets(budget)
        steps.append(
            f"Kept {count} more of the nodes in FP32, those with the largest values first."
            if count
            else "Keeping all but one layer in FP32 did not meet the budget."
        )
    model, nodes = candidates.graph(count), task.in_graph_order({*kept, *suspects[:count]})
    score = candidates.score(count)
    measurement = task.measurement(precision, model, score, kept_fp32=nodes, steps=steps)
    if precision == "fp16" and not _computes_in_half(model):
        raise AccuracyError(
            "No node of the model can run in FP16 without overflow, so an FP16 engine would be one "
            "only in name. Scale the model's inputs down, or build with --precision fp32."
        )
    if precision == "bf16" and not _computes_in_half(model):
        raise AccuracyError(
            "No node of the model can run in BF16, so a BF16 engine would be one only in name. "
            "Build with --precision fp16 or fp32."
        )
    return RewrittenGraph(model, measurement)


def has_fp16_nodes(model: ir.Model) -> bool:
    """Whether any node of a prepared model has an FP16 form. The model is not run."""
    return _computes_in_half(ToFp16()(mark_fp32(model, ())).model)


def _computes_in_half(model: ir.Model) -> bool:
    nodes = (node for node in model.graph.all_nodes() if node.op_type != "Cast")
    return any(value.dtype in (HALF, BFLOAT16) for node in nodes for value in node.outputs)


def _suspects(task: RewriteTask, kept: Collection[str]) -> list[str]:
    """Nodes by how likely FP16 is to harm them. The heaviest layer is never among them."""

    def reach(node: ir.Node) -> float:
        tensors = (*inputs_of(node), *node.outputs)
        return max(task.peaks.get(value, 0.0) for value in tensors if not is_constant(value))

    nodes = [
        node
        for node in task.prepared.model.graph.all_nodes()
        if node.name not in kept and any(value.dtype is FLOAT for value in node.outputs)
    ]
    names = [name_of(node) for node in sorted(nodes, key=reach, reverse=True)]
    heaviest = max(names, key=lambda name: task.work.macs.get(name, 0), default=None)
    return [name for name in names if name != heaviest]

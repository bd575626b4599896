"""The FP16 graph: which nodes stay in FP32, and the repair when those are not enough."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import onnx_ir as ir

from trtguard.core.config.accuracy import Budget
from trtguard.core.progress import notice
from trtguard.engine.accuracy.gate import shortfall
from trtguard.engine.accuracy.prefix_search import shortest_prefix
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import Reference, Score
from trtguard.engine.fp16.overflow import size_arithmetic
from trtguard.engine.graph.editing import FLOAT, QDQ, inputs_of, is_constant, name_of
from trtguard.engine.graph.layers import MacCounts
from trtguard.engine.passes.fp16_conversion import KEEP_FP32, ToFp16


@dataclass(frozen=True)
class Fp16Choice:
    kept: frozenset[str]  # The nodes that stay in FP32.
    score: Score
    steps: tuple[str, ...] = ()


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


def fp16_graph(model: ir.Model, kept: Collection[str]) -> ir.Model:
    return ToFp16()(mark_fp32(model, kept)).model


def choose_fp32_nodes(
    prepared: PreparedModel,
    kept: frozenset[str],
    peaks: dict[ir.Value, float],
    work: MacCounts,
    reference: Reference,
    budget: Budget,
    *,
    search: bool,
) -> Fp16Choice:
    suspects = _suspects(prepared.model, kept, peaks, work)

    @cache
    def attempt(count: int) -> Score:
        graph = fp16_graph(prepared.model, {*kept, *suspects[:count]})
        return prepared.score(graph, reference, "Measuring FP16")

    first = attempt(0)
    if first.meets(budget) or not search:
        return Fp16Choice(kept, first)
    failed = next(metric for metric in first.metrics(budget) if not metric.passed)
    cause = f"In FP16, {shortfall(failed)}."
    notice(f"{cause} Repairing it.")
    count = shortest_prefix(len(suspects), lambda count: attempt(count).meets(budget))
    if count is None:
        step = "Keeping all but one layer in FP32 did not meet the budget."
        return Fp16Choice(kept, first, (cause, step))
    step = f"Kept {count} more of the nodes in FP32, those with the largest values first."
    return Fp16Choice(kept | set(suspects[:count]), attempt(count), (cause, step))


def _suspects(
    model: ir.Model, kept: Collection[str], peaks: dict[ir.Value, float], work: MacCounts
) -> list[str]:
    """Nodes by how likely FP16 is to harm them. The heaviest layer is never among them."""

    def reach(node: ir.Node) -> float:
        tensors = (*inputs_of(node), *node.outputs)
        return max(peaks.get(value, 0.0) for value in tensors if not is_constant(value))

    nodes = [
        node
        for node in model.graph.all_nodes()
        if node.name not in kept and any(value.dtype is FLOAT for value in node.outputs)
    ]
    names = [name_of(node) for node in sorted(nodes, key=reach, reverse=True)]
    heaviest = max(names, key=lambda name: work.macs.get(name, 0), default=None)
    return [name for name in names if name != heaviest]

"""The FP16 graph: which nodes stay in FP32, and the repair when those are not enough."""

from collections.abc import Collection
from dataclasses import dataclass

import onnx_ir as ir

from trtguard.core.config.accuracy import Budget
from trtguard.engine.accuracy import shortfall
from trtguard.engine.layers import Work
from trtguard.engine.overflow import size_arithmetic
from trtguard.engine.passes.editing import FLOAT, QDQ, inputs_of, is_constant, name_of
from trtguard.engine.passes.half import KEEP_FP32, ToHalf
from trtguard.engine.reference import Reference, Score
from trtguard.engine.subject import Subject


@dataclass(frozen=True)
class HalfPlan:
    kept: frozenset[str]  # The nodes that stay in FP32.
    score: Score
    steps: tuple[str, ...] = ()


def marked(model: ir.Model, kept: Collection[str]) -> ir.Model:
    """A copy of a model in which the named nodes are marked to stay in FP32."""
    model = model.clone()
    wide = {*kept, *size_arithmetic(model)}
    for node in reversed(list(model.graph.all_nodes())):
        # Q/DQ nodes that the model came with take the type of the layer that they feed.
        follows = node.op_type in QDQ and any(n.meta.get(KEEP_FP32) for n in node.successors())
        if node.name in wide or follows:
            node.meta[KEEP_FP32] = True
    return model


def half_graph(model: ir.Model, kept: Collection[str]) -> ir.Model:
    return ToHalf()(marked(model, kept)).model


def plan_half(
    subject: Subject,
    kept: frozenset[str],
    peaks: dict[ir.Value, float],
    work: Work,
    reference: Reference,
    budget: Budget,
    *,
    search: bool,
) -> HalfPlan:
    def attempt(more: Collection[str]) -> Score:
        return subject.score(half_graph(subject.model, {*kept, *more}), reference, "Measuring FP16")

    first = attempt(())
    if first.meets(budget) or not search:
        return HalfPlan(kept, first)
    failed = next(metric for metric in first.metrics(budget) if not metric.passed)
    steps = [f"In FP16, {shortfall(failed)}."]
    suspects = _suspects(subject.model, kept, peaks, work)
    # Double the number until the budget is met, and then halve the gap.
    low, high, best = 0, 0, first
    while not best.meets(budget) and high < len(suspects):
        low, high = high, min(max(2 * high, 1), len(suspects))
        best = attempt(suspects[:high])
    if not best.meets(budget):
        steps.append("Keeping all but one layer in FP32 did not meet the budget.")
        return HalfPlan(kept, first, tuple(steps))
    while high - low > max(1, high // 8):
        middle = (low + high) // 2
        if (score := attempt(suspects[:middle])).meets(budget):
            high, best = middle, score
        else:
            low = middle
    steps.append(f"Kept {high} more of the nodes in FP32, those with the largest values first.")
    return HalfPlan(kept | set(suspects[:high]), best, tuple(steps))


def _suspects(
    model: ir.Model, kept: Collection[str], peaks: dict[ir.Value, float], work: Work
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

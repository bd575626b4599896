"""Where a model picks among its own results, as TopK and NMS do, and what it picks from.

A near tie changes a pick without any harm, so picked rows cannot be compared with FP32's in
order. Two comparisons take that one's place: of all that a selection picks from, and of the rows
with what FP32 gives for the same picks.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import onnx_ir as ir
from onnx_ir.passes import common

from trtguard.engine.graph.editing import (
    Editor,
    inputs_of,
    is_constant,
    name_of,
    nodes_inside,
    subgraphs_of,
    values_of,
)
from trtguard.engine.graph.indices import LAYERS, before_layers, is_float, reads_of

_RANKINGS = frozenset({"NonMaxSuppression", "NonZero", "TopK"})
_REORDERS = _RANKINGS | {"Compress", "Unique"}
_SELECTIONS = _RANKINGS | {"ArgMax", "ArgMin"}
_THRESHOLDS = frozenset({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"})
_GATHERS = frozenset({"Compress", "Gather", "GatherElements", "GatherND", "Slice", "Where"})


@dataclass(frozen=True)
class Picking:
    """How a tensor depends on selections."""

    selections: frozenset[ir.Node] = frozenset()
    sources: frozenset[ir.Value] = frozenset()  # The scores and the data that they pick from.
    reordered: bool = False  # Whether a pick decides which row is where.
    through_layers: bool = False  # Whether a layer with weights follows a selection.

    def __or__(self, other: "Picking") -> "Picking":
        if other is self:
            return self
        return Picking(
            self.selections | other.selections,
            self.sources | other.sources,
            self.reordered or other.reordered,
            self.through_layers or other.through_layers,
        )

    @property
    def is_hidden(self) -> bool:
        """Whether it is picked inside a loop or a branch, whose tensors no run can return."""
        return any(map(subgraphs_of, self.selections))


def picks_of(selection: ir.Node) -> ir.Value:
    return selection.outputs[-1]


class Selections:
    """The selections of a model's main graph. `pure` holds the floats that are only indices."""

    def __init__(
        self, model: ir.Model, pure: Collection[ir.Value], skipped: Collection[ir.Node]
    ) -> None:
        self.picked: dict[ir.Value, Picking] = {}
        self.varying: set[ir.Value] = set(model.graph.inputs)  # With the inputs' values.
        self._pure, self._before_layers = pure, before_layers(model)
        for node in model.graph:
            if node not in skipped:
                self._visit(node)

    def carried(self, outputs: Iterable[ir.Value]) -> list[ir.Value]:
        """What FP32 must keep for `at_picks` to give these outputs without running any layer.

        Nothing, if layers follow a selection: they read too much to keep, so FP32 runs again.
        """
        front, seen, kept = list(outputs), set[ir.Value](), []
        if any(self.picked[value].through_layers for value in front):
            return []
        while front:
            value = front.pop()
            if value in seen or (node := value.producer()) is None:
                continue
            seen.add(value)
            if value in self.picked:
                front += reads_of(node)
            elif isinstance(value.type, ir.TensorType):
                kept.append(value)
        return kept

    def _visit(self, node: ir.Node) -> None:
        reads = reads_of(node)
        if node.op_type not in ("Shape", "Size") and not self.varying.isdisjoint(reads):
            self.varying.update(node.outputs)
        picking = None
        for value in reads:
            if earlier := self.picked.get(value):
                picking = picking | earlier if picking else earlier
        if self._may_select(node) and (scores := self._scores(reads)):
            own = Picking(frozenset([node]), self._sources(scores), bool(subgraphs_of(node)))
            picking = picking | own if picking else own
        if picking is None:
            return
        if node.op_type in _GATHERS and any(v in self.picked for v in reads if not is_float(v)):
            picking |= Picking(sources=self._sources(filter(self._is_measured, reads)))
        if node.op_type in LAYERS and any(map(_is_weight, inputs_of(node)[1:])):
            picking = replace(picking, through_layers=True)
        moved = replace(picking, reordered=True) if node.op_type in _REORDERS else picking
        self.picked.update(dict.fromkeys(node.outputs, moved))
        if node.op_type == "TopK":  # The best scores stay in order, whichever rows have them.
            self.picked[node.outputs[0]] = picking

    def _may_select(self, node: ir.Node) -> bool:
        if subgraphs_of(node):
            return any(part.op_type in _RANKINGS for part in nodes_inside(node))
        if node.op_type in _THRESHOLDS:  # Inside the network, a comparison is an activation.
            return node not in self._before_layers
        if node.op_type not in _SELECTIONS:
            return False
        return bool(picks_of(node).uses()) or picks_of(node).is_graph_output()

    def _scores(self, reads: Iterable[ir.Value]) -> list[ir.Value]:
        """The measured values that decide a selection, also through a mask that they make."""
        scores, seen, front = [], set(), list(reads)
        while front:
            value = front.pop()
            if value in seen or value not in self.varying:
                continue
            seen.add(value)
            if self._is_measured(value):
                scores.append(value)
            elif not is_float(value) and value not in self.picked and (node := value.producer()):
                front += reads_of(node)
        return scores

    def _is_measured(self, value: ir.Value) -> bool:
        return is_float(value) and value in self.varying and value not in self._pure

    def _sources(self, values: Iterable[ir.Value]) -> frozenset[ir.Value]:
        """Of the values, those that say more than an earlier selection's sources do."""
        return frozenset(
            value
            for value in values
            if value.producer() and (value not in self.picked or self.picked[value].through_layers)
        )


def _is_weight(value: ir.Value) -> bool:
    """Whether a constant is large enough to be learned, unlike a matrix that converts boxes."""
    node = value.producer()
    stored = inputs_of(node)[0] if node and node.op_type == "DequantizeLinear" else value
    return is_constant(stored) and stored.const_value is not None and stored.const_value.size > 16


def at_picks(
    model: ir.Model, picks: Collection[str], known: Collection[str], outputs: Iterable[str]
) -> ir.Model:
    """A copy of a model that takes its `picks`, and any `known` tensors that help, as inputs."""
    model = model.clone()
    graph, editor = model.graph, Editor(model)
    values = {value.name: value for value in values_of(graph)}
    graph.outputs.clear()
    graph.outputs.extend(values[name] for name in outputs)
    for name in (*picks, *known):
        old, given = values[name], ir.Value(type=values[name].type)
        node = old.producer()
        assert node is not None
        old.replace_all_uses_with(given, replace_graph_outputs=True)
        old.name, given.name = editor.fresh(name), name
        graph.inputs.append(given)
        if name in picks and node.op_type == "TopK" and (best := node.outputs[0]).name:
            axis, best_name = node.attributes.get_int("axis", -1), name_of(best)
            gathered = editor.add(
                "GatherElements",
                [inputs_of(node)[0], given],
                best_name,
                best.dtype or ir.DataType.FLOAT,
                before=node,
                axis=axis,
            )
            best.replace_all_uses_with(gathered, replace_graph_outputs=True)
            best.name, gathered.name = gathered.name, best_name
    common.RemoveUnusedNodesPass()(model)
    for value in list(graph.inputs):
        if not value.uses() and not value.is_graph_output():
            graph.inputs.remove(value)
    return model

"""The parts that an output was joined or summed from, so that a large one hides no small one."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
import onnx_ir as ir

from trtguard.core.signature import Shape
from trtguard.engine.graph.editing import inputs_of, name_of, producer_op, read, subgraphs_of
from trtguard.engine.graph.indices import LAYERS, is_float

# More parts than this are steps of one sequence, and more nodes are the network itself.
_MOST_PARTS, _MOST_NODES = 256, 1000
_CHANGE_AXES = ("Flatten", "Gather", "Loop", "Reduce", "Reshape", "Scan", "Squeeze", "Unsqueeze")
_INSERTS = ("ScatterElements", "ScatterND", "TensorScatter", "Where")
# These leave each part of a Concat in one piece. Behind any other, the parts are gated themselves.
_KEEP_PARTS = frozenset(
    {
        *("Cast", "Concat", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"),
        *("Abs", "Add", "Clip", "Div", "Exp", "Log", "Mul", "Neg", "Pow", "Sqrt", "Sub"),
        *("HardSigmoid", "LeakyRelu", "LogSoftmax", "Relu", "Sigmoid", "Softmax", "Tanh"),
        *("BatchNormalization", "GlobalAveragePool", "LayerNormalization", "LpNormalization"),
    }
)
_LARGEST_BIAS = 50  # More is an offset, such as a unit's zero or the score of a forbidden class.


@dataclass(frozen=True)
class Join:
    """A Concat. Each width is a number, the tensor and axis to measure it on, or unknown."""

    widths: tuple[int | tuple[str, int] | None, ...]
    is_index: tuple[bool, ...]
    axis: int | None  # In the output, unless a reshape lies between.

    @property
    def measured(self) -> list[str]:
        """The parts whose widths only a run shows."""
        return [width[0] for width in self.widths if isinstance(width, tuple)]

    def widths_along(self, axis: int, shape: Shape, shapes: Mapping[str, Shape]) -> list[int]:
        """The parts' widths if they fit an axis of the output's `shape` in a run, else nothing."""
        widths = [shapes[w[0]][w[1]] if isinstance(w, tuple) else w for w in self.widths]
        known = [width for width in widths if width is not None]
        rest, is_here = shape[axis] - sum(known), self.axis in (axis, axis - len(shape))
        if len(known) == len(widths):
            return known if rest == 0 and (is_here or self.axis is None) else []
        if is_here and rest > 0 and len(known) == len(widths) - 1:
            return [rest if width is None else width for width in widths]
        return []


def steps_behind(output: ir.Value) -> Iterator[tuple[ir.Node, tuple[int, ...] | None]]:
    """The nodes between an output and its last layers, nearest first, in subgraphs too.

    With each comes the order of its axes in the output: empty if unchanged, None if reshaped.
    """
    seen, nodes = set[ir.Value](), set[ir.Node]()  # Each result of a branch has its own sources.
    front: deque[tuple[ir.Value, tuple[int, ...] | None]] = deque([(output, ())])
    while front and len(nodes) < _MOST_NODES:
        value, order = front.popleft()
        if value in seen or producer_op(value) in LAYERS:
            continue
        seen.add(value)
        if node := value.producer():
            if node not in nodes:
                nodes.add(node)
                yield node, order
            order = _order_before(node, order)
        front += ((source, order) for source in _sources(value, output))


def _order_before(node: ir.Node, order: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """The order in the output of the axes of a node's inputs, given that of its result's."""
    if node.op_type == "Transpose" and order is not None:
        perm = tuple(node.attributes.get_ints("perm", ()))
        same_rank = len(order) == len(perm)  # Not so if it is broadcast later.
        return (tuple(perm[axis] for axis in order if same_rank) if order else perm) or None
    return None if node.op_type.startswith(_CHANGE_AXES) else order


def _sources(value: ir.Value, output: ir.Value) -> list[ir.Value]:
    """The floats that a tensor behind an output is made from, through branches and loops too."""
    node, index, graph = value.producer(), value.index(), value.graph
    if node is not None and index is not None:
        # A body's outputs line up with its node's from the end.
        results = (body.outputs[index - len(node.outputs)] for body in subgraphs_of(node))
        return list(filter(is_float, [*results, *inputs_of(node)]))
    if graph is not None and graph is not output.graph and value.is_graph_input():
        return list(filter(is_float, graph.outputs))  # What a loop's turn before may have left.
    return []


def joins_behind(output: ir.Value, indices: Collection[ir.Value]) -> tuple[Join, ...]:
    joins = []
    for node, order in steps_behind(output):
        if node.op_type == "Concat" and 1 < len(parts := _parts(node)) <= _MOST_PARTS:
            axis = node.attributes.get_int("axis", 0)
            widths = tuple(_width(part, axis, output) for part in parts)
            is_index = tuple(part in indices for part in parts)
            joins.append(Join(widths, is_index, _joined_axis(node, order)))
    return tuple(joins)


def _joined_axis(concat: ir.Node, order: tuple[int, ...] | None) -> int | None:
    """The output's axis along which a Concat joins. It is negative only if the rank is unknown."""
    axis, shape = concat.attributes.get_int("axis", 0), concat.outputs[0].shape
    if order is None:
        return None
    return order.index(axis % len(order)) if order else axis % len(shape) if shape else axis


def hidden_terms(output: ir.Value, learned: Collection[ir.Value]) -> set[ir.Value]:
    """The layers' results that the rest of an output would hide, and that no `Join` finds again.

    The rest may be an input, a mask, a prior, an offset, or a head that is mixed in among them.
    """
    # No run shows the inside of a branch or a loop, so all that it mixes is gated.
    entering = [value for value in _entering(output) if value in learned]
    terms, seen = set(entering), set[ir.Node]()
    front = [(value, tuple[ir.Node, ...]()) for value in (*entering, output)]
    while front and len(seen) < _MOST_NODES:
        value, later = front.pop()
        if (node := value.producer()) is None or node in seen or node.op_type in LAYERS:
            continue
        seen.add(node)
        floats = list(filter(is_float, inputs_of(node)))
        own = [source for source in floats if source in learned]
        if node.op_type == "Concat":
            hides = not _is_found_again(node, output, later)
        elif node.op_type in _INSERTS or (len(own) > 1 and "Pad" in map(producer_op, own)):
            hides = True
        elif len(set(map(_layers_behind, own))) > 1:  # A residual or a gate: the network itself.
            continue
        else:
            added = (source for source in floats if source not in learned)
            hides = node.op_type in ("Add", "Sub") and not all(map(_is_bias, added))
        if len(own) <= _MOST_PARTS:
            terms.update(own if hides else ())
            front += ((source, (node, *later)) for source in own)
    return terms


def _entering(output: ir.Value) -> list[ir.Value]:
    """The tensors that enter a branch or a loop behind an output, and leave it through no layer."""
    steps = (node for node, _ in steps_behind(output) if node.graph is output.graph)
    results = (result for node in steps if subgraphs_of(node) for result in node.outputs)
    front = [source for result in results for source in _sources(result, output)]
    seen: dict[ir.Value, None] = {}
    while front:
        if (value := front.pop()) not in seen:
            seen[value] = None
            if value.graph is not output.graph and producer_op(value) not in LAYERS:
                front += _sources(value, output)
    return [value for value in seen if value.graph is output.graph]


def _layers_behind(value: ir.Value) -> frozenset[ir.Node]:
    """The last layers that a tensor is computed from. A box's centre and size share theirs."""
    seen, front = set[ir.Node](), [value]
    while front and len(seen) < _MOST_NODES:
        if (node := front.pop().producer()) and node not in seen:
            seen.add(node)
            front += () if node.op_type in LAYERS else filter(is_float, inputs_of(node))
    return frozenset(node for node in seen if node.op_type in LAYERS)


def _is_found_again(concat: ir.Node, output: ir.Value, later: Sequence[ir.Node]) -> bool:
    """Whether the parts' places in the output can be told. `later` leads there, nearest first."""
    axis, parts = concat.attributes.get_int("axis", 0), _parts(concat)
    operators = {node.op_type for node in later}
    if not operators <= _KEEP_PARTS:
        return False
    if operators & {"Flatten", "Reshape"}:
        widths = [_width(part, axis, output) for part in parts]
        known = [width for width in widths if isinstance(width, int)]
        return len(known) == len(widths) and sum(known) in (output.shape or ())
    # A Concat right behind it takes its parts over. A later one along its axis sees only the whole.
    outer = [n for n in dropwhile(lambda n: _joins(n, axis), later) if n.op_type == "Concat"]
    if not outer or len(set(map(_layers_behind, parts))) < 2:
        return True
    orders = dict(steps_behind(output))
    own, *others = (_joined_axis(node, orders.get(node)) for node in (concat, *outer))
    return all(a is not None and a >= 0 for a in (own, *others)) and own not in others


def _is_bias(value: ir.Value) -> bool:
    tensor = value.const_value
    if tensor is None or sum(size > 1 for size in tensor.shape.numpy()) > 1:
        return False
    return bool(np.abs(read(tensor)).max(initial=0) <= _LARGEST_BIAS)


def _parts(concat: ir.Node) -> list[ir.Value]:
    parts: list[ir.Value] = []
    axis, front = concat.attributes.get_int("axis", 0), inputs_of(concat)[::-1]
    while front and len(parts) <= _MOST_PARTS:
        if (node := (part := front.pop()).producer()) and _joins(node, axis):
            front += inputs_of(node)[::-1]
        else:
            parts.append(part)
    return parts


def _joins(node: ir.Node, axis: int) -> bool:
    return node.op_type == "Concat" and node.attributes.get_int("axis", 0) == axis


def _width(part: ir.Value, axis: int, output: ir.Value) -> int | tuple[str, int] | None:
    """A part's size along an axis, or where to measure it. No run shows a branch's or a loop's."""
    shape = part.shape
    if shape and -len(shape) <= axis < len(shape) and isinstance(size := shape[axis], int):
        return size
    return (name_of(part), axis) if part.graph is output.graph else None

"""What the graph does with each input, found by following the input through its first nodes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from trtguard.core.signature import TensorSpec
from trtguard.model.described import InputTraits, Masking
from trtguard.model.graph import GraphNode, ModelGraph

_Origins = tuple[int | None, ...]  # For each axis of a tensor, the input's axis that it was.

_RECURRENT = ("LSTM", "GRU", "RNN")
_SEQUENCE_LENGTHS, _FIRST_STATES = 4, (5, 6)  # Among a recurrent layer's inputs.
_MOVES = ("Cast", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand")
_PARTS = ("Slice", "Split", "Gather")
_KEEP_AXES = (
    "Cast", "Identity", "Dropout", "Relu", "Tanh", "Sigmoid", "Clip", "LayerNormalization",
    "BatchNormalization", "QuantizeLinear", "DequantizeLinear",
)  # fmt: skip
_SHAPE_PARTS = ("Concat", "Unsqueeze", "Cast", "Identity")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_ON_SIZES = (*_ARITHMETIC, "Concat", "Min", "Max", "Mod", "Neg", "Abs", "Floor", "Ceil", "Where")
# The inputs of an operator whose values decide the shape of its output.
_SIZE_INPUTS = {
    "Reshape": (1,), "Expand": (1,), "Resize": (3,), "Slice": (1, 2, 4), "TopK": (1,),
    "Range": (0, 1, 2), "Tile": (1,), "ConstantOfShape": (0,), "Pad": (1,), "Split": (1,),
    "OneHot": (1,),
}  # fmt: skip
_MOST_SHAPE_VALUES = 64  # TensorRT's limit.
_FARTHEST = 64  # Tensors from an input, within which its axes are followed.
_LARGEST_MENTIONED = 1 << 16


def trace_input(graph: ModelGraph, spec: TensorSpec) -> InputTraits:
    moved = graph.uses(spec.name, moves_values)
    return replace(
        _with_state(_from_axes(graph, spec), graph, spec),
        sets_shape=_shape_operator(graph, spec),
        is_lengths=any(n.op in _RECURRENT and place == _SEQUENCE_LENGTHS for n, place in moved),
        is_index=any(
            node.op.startswith(("Gather", "Scatter"))
            and place == 1
            and graph.constant_shape(node.inputs[0]) is None
            for node, place in graph.uses(spec.name, takes_part)
        ),
        is_waveform=any(node.op == "STFT" and not place for node, place in moved),
        masking=_masking(graph, spec) if "mask" in spec.name.lower() else None,
    )


def weight_sizes(graph: ModelGraph) -> tuple[int, ...]:
    return _plausible(size for shape in graph.shapes.values() for size in shape)


def traced_sizes(graph: ModelGraph) -> tuple[int, ...]:
    """The numbers in Reshape nodes' constant shapes, where a trace leaves its example's sizes."""
    nodes = (node for node in graph.makers.values() if node.op == "Reshape")
    names = {name for node in nodes for name in node.inputs[1:]}
    for _ in range(3):  # A shape may be put together from single numbers.
        makers = filter(None, map(graph.makers.get, names))
        names |= {name for node in makers if node.op in _SHAPE_PARTS for name in node.inputs}
    shapes = map(graph.constant, names)
    whole = (shape for shape in shapes if shape is not None and shape.dtype.kind == "i")
    return _plausible(size for shape in whole for size in shape.ravel().tolist())


def _plausible(sizes: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({size for size in sizes if 0 < size <= _LARGEST_MENTIONED}))


def moves_values(node: GraphNode, place: int) -> bool:
    """Whether a node gives the same values as this input of it, in another shape or type."""
    return node.op in _MOVES and not place


def takes_part(node: GraphNode, place: int) -> bool:
    """Whether a node gives all or some of the values of this input of it."""
    return node.op in (*_MOVES, *_PARTS) and not place


def _from_axes(graph: ModelGraph, spec: TensorSpec) -> InputTraits:
    """The batch axis that a recurrent layer implies, and the sizes that weights require."""
    batch_axis, required = None, dict[int, int]()
    for node, place, origins, is_whole in _axis_readers(graph, spec):
        if node.op in _RECURRENT and place in (0, *_FIRST_STATES) and len(origins) == 3:
            found = origins[0 if node.attributes.get("layout") else 1]
            batch_axis = found if batch_axis is None else batch_axis
        weight = graph.constant_shape(node.inputs[1]) if len(node.inputs) > 1 else None
        if place or not is_whole or not weight or len(weight) < 2 or len(origins) < 2:
            continue
        sizes = {
            "Conv": (origins[1], weight[1] * node.attributes.get("group", 1)),
            "MatMul": (origins[-1], weight[-2]),
            "Gemm": (origins[-1], weight[1 if node.attributes.get("transB") else 0]),
        } | dict.fromkeys(_RECURRENT, (origins[-1], weight[-1]))
        axis, size = sizes.get(node.op, (None, 0))
        if axis is not None and not node.attributes.get("transA"):
            required.setdefault(axis, size)
    return InputTraits(batch_axis, required)


def _axis_readers(
    graph: ModelGraph, spec: TensorSpec
) -> Iterator[tuple[GraphNode, int, _Origins, bool]]:
    """Each node that reads the input's axes, with where they lie and whether none was cut."""
    queue: list[tuple[str, _Origins, bool]] = [(spec.name, tuple(range(len(spec.shape))), True)]
    for name, origins, is_whole in queue:
        for node, place in graph.readers.get(name, ()):
            yield node, place, origins, is_whole
            if len(queue) < _FARTHEST and (after := _origins_after(graph, node, place, origins)):
                keeps_sizes = is_whole and node.op in (*_KEEP_AXES, "Transpose", "Sub", "Div")
                queue += [(output, after, keeps_sizes) for output in node.outputs if output]


def _origins_after(graph: ModelGraph, node: GraphNode, place: int, origins: _Origins) -> _Origins:
    """The origins of the axes of a node's outputs, or none if they cannot be told."""
    if node.op == "Gather" and place == 1:  # An embedding.
        table = graph.constant_shape(node.inputs[0])
        return (*origins, None) if table and len(table) == 2 else ()
    if node.op in (*_ARITHMETIC, "Concat"):
        return origins
    if place:
        return ()
    if node.op == "Transpose":
        order = node.attributes.get("perm") or range(len(origins))[::-1]
        return tuple(origins[i] for i in order) if sorted(order) == [*range(len(origins))] else ()
    if node.op == "MatMul":
        return (*origins[:-1], None)
    return origins if node.op in (*_KEEP_AXES, "Slice", "Split") else ()


def _with_state(traits: InputTraits, graph: ModelGraph, spec: TensorSpec) -> InputTraits:
    outputs = [value.name for value in graph.outputs]

    def output_from(name: str) -> int | None:
        made = graph.downstream(name, lambda n, place: moves_values(n, place) or n.op == "Concat")
        return next((outputs.index(tensor) for tensor in made if tensor in outputs), None)

    for node, place in graph.uses(spec.name, takes_part) if "float" in spec.dtype else ():
        if node.op in _RECURRENT and place in _FIRST_STATES:
            last = node.outputs[place - 4 : place - 3]  # Y_h for initial_h, and Y_c for initial_c.
            return replace(traits, is_state=True, output=output_from(last[0]) if last else None)
    for node, place in graph.uses(spec.name, lambda n, _: n.op in ("Identity", "Cast")):
        axis = node.attributes.get("axis", 0) % (len(spec.shape) or 1)
        if node.op != "Concat" or place or len(spec.shape) < 3 or isinstance(spec.shape[axis], int):
            continue
        # A cache comes back longer. Two inputs that are only joined, with no layer, are no cache.
        returned = [t for t in graph.downstream(node.outputs[0], moves_values) if t in outputs]
        if returned and "float" in spec.dtype and len(outputs) > 1:
            output = outputs.index(returned[0])
            return replace(traits, is_state=True, output=output, grows_along=axis)
        traits = replace(traits, grows_along=axis)
    return traits


def _shape_operator(graph: ModelGraph, spec: TensorSpec) -> str | None:
    if spec.dtype not in ("int32", "int64") or spec.is_dynamic or len(spec.shape) > 1:
        return None
    if math.prod(map(int, spec.shape)) > _MOST_SHAPE_VALUES:
        return None

    def computes_sizes(node: GraphNode, place: int) -> bool:
        is_reduced = node.op.startswith("Reduce") and not place
        return takes_part(node, place) or node.op in _ON_SIZES or is_reduced

    for node, place in graph.uses(spec.name, computes_sizes):
        if place in _SIZE_INPUTS.get(node.op, ()):
            return "start" if (node.op, place) in (("Slice", 1), ("Range", 0)) else node.op
    return None


def _masking(graph: ModelGraph, spec: TensorSpec) -> Masking | None:
    for node, place in graph.uses(spec.name, takes_part):
        if node.op == "Where" and not place:  # masked_fill puts a very low score where it is true.
            filler = graph.constant(node.inputs[1])
            if filler is not None and filler.size == 1 and float(filler.item()) < -100:
                return "hide"
        if node.op == "Add" and "float" in spec.dtype:
            after = graph.uses(node.outputs[0], lambda n, p: moves_values(n, p) or n.op == "Add")
            if any(reader.op == "Softmax" for reader, _ in after):
                return "add"
        if node.op in ("Sub", "Mul", "Not", "Equal"):
            return "keep"
    return None

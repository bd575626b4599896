"""What the graph says of each output. `accuracy/layout.py` adds what FP32's values say."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import onnx_ir as ir

from trtguard.core.config.accuracy import OutputKind
from trtguard.core.signature import TensorSpec
from trtguard.engine.graph.editing import (
    FLOAT,
    inputs_of,
    is_constant,
    name_of,
    output_axis,
    producer_op,
    read,
    values_of,
)
from trtguard.engine.graph.indices import IndexFlow, after_layers, is_float
from trtguard.engine.graph.joins import Join, hidden_terms, joins_behind, steps_behind
from trtguard.engine.graph.plugins import last_runnable_values, unrunnable_nodes
from trtguard.engine.graph.selections import Picking, Selections, picks_of

# Beside its outputs, a graph shows the tensors that a selection or a plug-in reads, or that a sum
# would hide ("source"), the selections' results ("picks"), and what else FP32 needs to follow those
# picks ("carried").
TensorRole = Literal["output", "source", "picks", "carried"]

_RESHAPES = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
_SQUASHES = frozenset({"HardSigmoid", "LogSoftmax", "Sigmoid", "Softmax"})
_KEEPS_SCORES = frozenset(
    {
        *(*_RESHAPES, *_SQUASHES, "Add", "BatchNormalization", "Div", "InstanceNormalization"),
        *("Mul", "PRelu", "Resize", "Slice", "Sub", "Transpose"),
    }
)
_CONVOLUTIONS = ("Conv", "ConvTranspose")
_EMBEDDING = re.compile(r"emb|feat|hidden|pool|descriptor|latent", re.IGNORECASE)


@dataclass(frozen=True)
class SinglePick:
    """A TopK or an ArgMax, whose near ties can be told from FP32's scores."""

    picks: str
    scores: str
    axis: int
    is_output: bool  # Whether the output is the picks, but for its shape and type.


@dataclass(frozen=True)
class Picked:
    """How an output depends on selections."""

    sources: frozenset[str]
    reordered: bool
    through_layers: bool
    hidden: bool
    counts: frozenset[int] | None  # How many rows each keeps, if that is fixed.
    first: SinglePick | None  # The selection that no other precedes.
    choice: SinglePick | None  # The same, if it is the only one.


@dataclass(frozen=True)
class OutputInfo:
    name: str
    declared: OutputKind | None = None
    role: TensorRole = "output"
    unmeasurable: str | None = None  # Why no run of FP32 returns it as numbers.
    fixed_axes: frozenset[int] = frozenset()  # Those that are declared with a size.
    last_step: str | None = None
    layer: str | None = None  # The layer whose results it holds, and how many channels it has.
    width: int | None = None
    is_embedding: bool = False
    is_index: bool = False  # Labels, indices or sizes, of any type, and no rounded measurement.
    has_probabilities: bool = False
    varies: bool = True  # False if it follows from the inputs' shapes alone.
    joins: tuple[Join, ...] = ()
    picked: Picked | None = None
    holds_picks: bool = False  # Whether a selection makes it, whatever its role.

    @property
    def inner(self) -> bool:
        """Whether only a graph can show it. An engine cannot."""
        return self.role != "output"


def describe_outputs(model: ir.Model, declared: Mapping[str, OutputKind]) -> tuple[OutputInfo, ...]:
    """The model's outputs, and then the inner tensors that it takes to judge them."""
    indices, unrunnable = IndexFlow(model).pure, unrunnable_nodes(model)
    selections = Selections(model, indices, unrunnable)
    roles: dict[ir.Value, TensorRole] = dict.fromkeys(model.graph.outputs, "output")
    order = {value: place for place, value in enumerate(values_of(model.graph))}

    def add(values: Iterable[ir.Value], role: TensorRole) -> None:
        for value in sorted(values, key=order.__getitem__):
            roles.setdefault(value, role)

    def judged() -> list[ir.Value]:
        return [value for value in roles if declared.get(name_of(value)) != "ignore"]

    add(filter(is_float, last_runnable_values(model)), "source")
    picked = [value for value in judged() if value in selections.picked]
    add({source for value in picked for source in selections.picked[value].sources}, "source")
    # Rows that a pick moves have no fixed place, so there the search goes on from their sources.
    moved = (value for value, picking in selections.picked.items() if picking.reordered)
    learned = after_layers(model).difference(moved)
    summed = (value for value in judged() if value.producer() not in unrunnable)
    terms = {term for value in summed for term in hidden_terms(value, learned)} - roles.keys()
    add(terms, "source")
    followed = [v for v in roles if v in selections.picked and not selections.picked[v].is_hidden]
    picks = {picks_of(node) for value in followed for node in selections.picked[value].selections}
    add(picks, "picks")
    add(selections.carried(followed), "carried")

    def describe(value: ir.Value, role: TensorRole) -> OutputInfo:
        name, picking = name_of(value), selections.picked.get(value)
        if value.producer() in unrunnable:
            return OutputInfo(name, unmeasurable="it lies behind a plug-in, which FP32 cannot run")
        if isinstance(value.type, ir.SequenceType) or value.dtype is ir.DataType.STRING:
            return OutputInfo(name, role=role, unmeasurable="it is no tensor of numbers")
        layer, width = _last_layer(value)
        return OutputInfo(
            name,
            "values" if value in terms else declared.get(name),
            role,
            fixed_axes=frozenset(i for i, n in enumerate(value.shape or ()) if isinstance(n, int)),
            last_step=last_step(value),
            layer=layer,
            width=width,
            is_embedding=is_embedding(value),
            is_index=value in indices if is_float(value) else not _is_rounded(value, indices),
            has_probabilities=any(node.op_type in _SQUASHES for node, _ in steps_behind(value)),
            varies=value in selections.varying,
            joins=joins_behind(value, indices),
            picked=_picked(value, picking, order) if picking else None,
            holds_picks=value in picks,
        )

    return tuple(describe(value, role) for value, role in roles.items())


def output_specs(model: ir.Model) -> tuple[TensorSpec, ...]:
    def spec(value: ir.Value) -> TensorSpec:
        shape = (size if isinstance(size, int) else size.value or "?" for size in value.shape or ())
        return TensorSpec(name_of(value), (value.dtype or FLOAT).numpy().name, tuple(shape))

    return tuple(map(spec, model.graph.outputs))


def is_embedding(value: ir.Value) -> bool:
    return bool(_EMBEDDING.search(name_of(value))) or last_step(value) == "LpNormalization"


def last_step(value: ir.Value) -> str | None:
    """The operator that made a tensor, past any change of shape or type."""
    node = _unshaped(value).producer()
    return node.op_type if node else None


def _unshaped(value: ir.Value) -> ir.Value:
    while (node := value.producer()) is not None and node.op_type in _RESHAPES:
        value = inputs_of(node)[0]
    return value


def _is_rounded(value: ir.Value, indices: set[ir.Value]) -> bool:
    """Whether integers are measurements, such as a picture's bytes, and may be off by one."""
    # Along each first input, which is the data. A selection, a comparison or a Shape ends the way.
    while value.dtype is not ir.DataType.BOOL and (node := value.producer()) and inputs_of(node):
        if node.op_type in ("Shape", "Size"):
            break
        if is_float(value := inputs_of(node)[0]):
            return node.op_type in ("Cast", "CastLike", "QuantizeLinear") and value not in indices
    return False


def _last_layer(value: ir.Value) -> tuple[str | None, int | None]:
    """The layer whose scores a tensor holds, past any bias, resizing or softmax, and its width."""
    while (node := value.producer()) is not None and node.op_type in _KEEPS_SCORES:
        flowing = [v for v in inputs_of(node) if is_float(v) and not is_constant(v)]
        if node.op_type == "Add" and len(flowing) > 1:  # A residual unit, as MONAI's nets end in.
            flowing = [v for v in flowing if producer_op(v) in _CONVOLUTIONS][:1]
        if not flowing or (len(flowing) > 1 and node.op_type != "Resize"):
            return None, None
        value = flowing[0]
    if node is None or node.op_type not in (*_CONVOLUTIONS, "Gemm", "MatMul"):
        return None, None
    shape = inputs_of(node)[1].shape
    axis = -1 if node.op_type == "MatMul" else output_axis(node)
    width = shape[axis] if shape and len(shape) > 1 else None
    return node.op_type, width if isinstance(width, int) else None


def _picked(value: ir.Value, picking: Picking, order: Mapping[ir.Value, int]) -> Picked:
    first, counts = None, [_count(node) for node in picking.selections]
    node = min(picking.selections, key=lambda node: order[picks_of(node)])
    if node.op_type in ("ArgMax", "ArgMin", "TopK"):
        axis = node.attributes.get_int("axis", -1 if node.op_type == "TopK" else 0)
        picks, scores = picks_of(node), inputs_of(node)[0]
        first = SinglePick(name_of(picks), name_of(scores), axis, _unshaped(value) is picks)
    choice = first if len(picking.selections) == 1 else None
    return Picked(
        frozenset(map(name_of, picking.sources)),
        picking.reordered and not (choice and choice.is_output),
        picking.through_layers,
        picking.is_hidden,
        None if None in counts else frozenset(filter(None, counts)),
        first,
        choice,
    )


def _count(selection: ir.Node) -> int | None:
    """How many rows a selection keeps: 0 if it picks no rows, None if that varies."""
    if selection.op_type == "TopK":
        k = inputs_of(selection)[1].const_value
        return None if k is None else int(read(k).item())
    return None if selection.op_type in ("NonMaxSuppression", "NonZero", "If", "Loop") else 0

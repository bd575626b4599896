"""What each output of a model holds, which decides how it is compared with FP32."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import onnx_ir as ir

from trtguard.core.config.accuracy import OutputKind
from trtguard.core.signature import TensorSpec
from trtguard.engine.graph.editing import FLOAT, inputs_of, is_constant, name_of

# "vector" is a row of numbers that may be class scores or an embedding, and is judged as both.
# "ranking" is the indices of a top-k, and "picked" the values that a selection gathered.
Kind = OutputKind | Literal["vector", "labels", "ranking", "picked"]

_SELECTIONS = frozenset({"ArgMax", "ArgMin", "NonMaxSuppression", "TopK"})
_THRESHOLDS = frozenset({"Greater", "GreaterOrEqual", "Less", "LessOrEqual"})
_LAYERS = frozenset({"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"})
_RESHAPES = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
_EMBEDDING = re.compile(r"emb|feat|hidden|pool|descriptor|latent", re.IGNORECASE)
_CLASSES = re.compile(r"logit|prob|class|score", re.IGNORECASE)
_MASK = re.compile(r"mask|seg", re.IGNORECASE)


@dataclass(frozen=True)
class OutputInfo:
    name: str
    kind: Kind
    channel_axis: int | None = None
    inner: bool = False  # Scores that feed a selection. A graph can show them; an engine cannot.


def describe_outputs(model: ir.Model, declared: Mapping[str, OutputKind]) -> tuple[OutputInfo, ...]:
    outputs, hidden = [], []
    for value in model.graph.outputs:
        scores = _selected_from(value)
        hidden += [source for source in scores if not source.is_graph_output()]
        kind = declared.get(name_of(value)) or _kind(value, selected=bool(scores))
        outputs.append(OutputInfo(name_of(value), kind, _channel_axis(value)))
    for value in dict.fromkeys(hidden):
        kind = declared.get(name_of(value)) or _kind(value, selected=False)
        outputs.append(OutputInfo(name_of(value), kind, _channel_axis(value), inner=True))
    return tuple(outputs)


def output_specs(model: ir.Model) -> tuple[TensorSpec, ...]:
    def spec(value: ir.Value) -> TensorSpec:
        shape = (size if isinstance(size, int) else size.value or "?" for size in value.shape or ())
        return TensorSpec(name_of(value), (value.dtype or FLOAT).numpy().name, tuple(shape))

    return tuple(map(spec, model.graph.outputs))


def is_float(value: ir.Value) -> bool:
    return value.dtype is not None and value.dtype.is_floating_point()


def is_embedding(value: ir.Value) -> bool:
    return bool(_EMBEDDING.search(name_of(value))) or last_step(value) == "LpNormalization"


def last_step(value: ir.Value) -> str | None:
    """The operator that made a tensor, past any change of shape or type."""
    node = value.producer()
    while node is not None and node.op_type in _RESHAPES:
        node = inputs_of(node)[0].producer()
    return node.op_type if node else None


def _kind(value: ir.Value, *, selected: bool) -> Kind:
    if not is_float(value):
        return "ranking" if last_step(value) == "TopK" else "labels"
    if selected:
        return "picked"
    rank, step = len(value.shape or ()), last_step(value)
    if rank >= 4:
        is_mask = step in ("Sigmoid", "Softmax") or _MASK.search(name_of(value))
        return "mask" if is_mask else "values"
    if is_embedding(value) and rank in (2, 3):
        return "embedding"
    if rank == 2 and (step in ("LogSoftmax", "Softmax") or _CLASSES.search(name_of(value))):
        return "classes"
    return "vector" if rank == 2 else "values"


def _channel_axis(value: ir.Value) -> int | None:
    """Of the second axis and the last, the shorter: right for NCHW, NHWC and detectors alike."""
    shape = value.shape
    if shape is None or len(shape) < 2:
        return None
    fixed = {axis: size for axis in (1, len(shape) - 1) if isinstance(size := shape[axis], int)}
    if len(shape) == 3 and fixed.get(1) == 1:
        return 2
    return min(fixed, key=fixed.__getitem__, default=None)


def _selected_from(output: ir.Value) -> list[ir.Value]:
    """The scores from which an output was picked, after the model's last layer.

    A near tie swaps two picks without any harm, so such an output says little by itself.
    """
    scores, seen, front = [], set(), [output]
    while front:
        value = front.pop()
        node = value.producer()
        if node is None or node in seen or node.op_type in _LAYERS or node.op_type == "Shape":
            continue
        seen.add(node)
        sources = [source for source in inputs_of(node) if not is_constant(source)]
        if node.op_type in _SELECTIONS or (node.op_type in _THRESHOLDS and not is_float(output)):
            for source in filter(is_float, sources):
                scores += _selected_from(source) or [source]
        else:
            front += sources
    return scores

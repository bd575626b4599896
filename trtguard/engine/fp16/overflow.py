"""Which nodes FP16 cannot hold, decided from the constants and from measured ranges."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import (
    FLOAT,
    MOVES,
    QDQ,
    inputs_of,
    is_constant,
    measured_name,
    name_of,
    only_consumer,
    read,
)
from trtguard.engine.graph.indices import IndexFlow
from trtguard.engine.passes.fp16_conversion import KEEP_FP32

Peak = Callable[[str], float | None]

_LARGEST = float(np.finfo(np.float16).max)
_SMALLEST = float(np.finfo(np.float16).smallest_normal)
# Data in service reaches further than any calibration set, most of all a synthetic one.
_HEADROOM = 4.0

_NO_LARGER = MOVES | {"AveragePool", "GlobalAveragePool", "ReduceMean", "Resize", *QDQ}
_BOUNDED = frozenset({"Cos", "Erf", "HardSigmoid", "Sigmoid", "Sin", "Softmax", "Tanh"})
_CARRY_A_MASK = MOVES | {"Add", "Cast", "ConstantOfShape", "Mul", "Sub"}
_MAKE_A_NORM = frozenset(
    {
        "Expand",
        "Pow",
        "Reciprocal",
        "ReduceL2",
        "ReduceMean",
        "ReduceSum",
        "ReduceSumSquare",
        "Sqrt",
    }
)


def watched_tensors(model: ir.Model) -> list[str]:
    """The tensors that could overflow in FP16: as few as possible, as each slows calibration."""
    inputs = [value for value in model.graph.inputs if value.dtype is FLOAT]
    results = [value for node in model.graph for value in node.outputs if _can_grow(node, value)]
    return [measured_name(value) for value in (*inputs, *results)]


def _can_grow(node: ir.Node, value: ir.Value) -> bool:
    if value.dtype is not FLOAT or not value.name or node.op_type in _NO_LARGER | _BOUNDED:
        return False
    if node.meta.get(KEEP_FP32):
        return False
    return not _shows_in_consumer(node, value)


def _shows_in_consumer(node: ir.Node, value: ir.Value) -> bool:
    """Whether a tensor lives inside a fused kernel, whose result would show its overflow."""
    after = only_consumer(value)
    if after is None or after.graph is not node.graph:
        return False
    return after.op_type == "Relu" or (
        after.op_type == "Add" and node.op_type in ("Conv", "MatMul")
    )


def tensor_peaks(model: ir.Model, measured: Peak) -> dict[ir.Value, float]:
    """The largest magnitude of each FP32 tensor, as far as it is known."""
    peaks: dict[ir.Value, float] = {}
    for value in model.graph.initializers.values():
        if value.dtype is FLOAT and value.const_value is not None:
            peaks[value] = _finite_peak(value.const_value)
    for value in model.graph.inputs:
        if (peak := measured(measured_name(value))) is not None:
            peaks[value] = peak
    for node in model.graph.all_nodes():
        known = [peaks[value] for value in inputs_of(node) if value in peaks]
        for value in node.outputs:
            if value.dtype is not FLOAT:
                continue
            if (peak := measured(measured_name(value))) is not None:
                peaks[value] = peak
            elif node.op_type in _NO_LARGER and known and node.op_type not in QDQ:
                peaks[value] = max(known[:1] if node.op_type in ("Min", "Resize") else known)
            elif (filling := node.attributes.get_tensor("value")) is not None:
                peaks[value] = _finite_peak(filling)
    for node in reversed(model.graph):
        for value in node.outputs:
            if value not in peaks and _shows_in_consumer(node, value):
                result = value.consumers()[0].outputs[0]
                if result in peaks:
                    peaks[value] = peaks[result]
    return peaks


def _finite_peak(tensor: ir.TensorProtocol) -> float:
    array = read(tensor)
    peak = max(array.max(initial=0), -array.min(initial=0))
    return float(peak if np.isfinite(peak) else np.abs(array[np.isfinite(array)]).max(initial=0))


def nodes_to_keep(model: ir.Model, peaks: dict[ir.Value, float]) -> set[str]:
    """The names of the nodes that would overflow or underflow in FP16."""
    kept: set[ir.Node] = set()
    for node in model.graph.all_nodes():
        constants = [value for value in inputs_of(node) if is_constant(value) and value in peaks]
        flowing = [
            peaks[value]
            for value in (*inputs_of(node), *node.outputs)
            if value in peaks and not is_constant(value)
        ]
        if node.op_type in QDQ or node.op_type == "Shape":
            continue
        if any(not _fits(peak) for peak in flowing) or _squares_too_far(node, peaks):
            kept.add(node)
        if any(peaks[value] > _LARGEST for value in constants):
            kept.update(_downstream(node, through=_CARRY_A_MASK))
        if any(0 < peaks[value] < _SMALLEST and _matters(node, value) for value in constants):
            kept.update(_normalisation(node))
    return set(map(name_of, kept))


def _fits(peak: float) -> bool:
    return peak == 0 or _SMALLEST * _HEADROOM <= peak <= _LARGEST / _HEADROOM


def _squares_too_far(node: ir.Node, peaks: dict[ir.Value, float]) -> bool:
    """Whether a norm's sum of squares overflows. It is computed, but is no tensor to measure."""
    if node.op_type == "ReduceL2":
        return not _fits(peaks.get(node.outputs[0], 0.0) ** 2)
    if node.op_type in ("LpNormalization", "MeanVarianceNormalization"):
        return not _fits(peaks.get(inputs_of(node)[0], 0.0) ** 2)
    return False


def _matters(node: ir.Node, tiny: ir.Value) -> bool:
    """Whether FP16 must not flush this constant to zero: a factor or epsilon, but no bias."""
    if node.op_type in ("Add", "Sub"):
        return tiny.const_value is not None and tiny.const_value.size == 1
    return node.op_type not in ("Conv", "ConvTranspose", "Gemm") or tiny is node.inputs[1]


def _downstream(start: ir.Node, *, through: Iterable[str]) -> set[ir.Node]:
    """A node, the nodes that pass its result on, and the first ones that use it up."""
    passing, reached, front = set(through), {start}, [start]
    while front:
        node = front.pop()
        if node.op_type in passing:
            front += (after for after in node.successors() if after not in reached)
            reached.update(front)
    return reached


def _normalisation(guard: ir.Node) -> set[ir.Node]:
    """The nodes around a tiny epsilon, from the squares to the division."""
    if guard.op_type not in ("Add", "Clip", "Max"):
        return {guard}
    reached, front = {guard}, [guard]
    for after in guard.successors():
        reached |= _downstream(after, through=_MAKE_A_NORM)
    while front:
        front += (
            before
            for before in front.pop().predecessors()
            if before not in reached
            and (before.op_type in _MAKE_A_NORM or len(set(before.inputs)) < len(before.inputs))
        )
        reached.update(front)
    return reached


def size_arithmetic(model: ir.Model) -> Iterator[str]:
    """The names of the nodes that compute with sizes, positions or indices, as floats."""
    return map(name_of, IndexFlow(model).nodes)

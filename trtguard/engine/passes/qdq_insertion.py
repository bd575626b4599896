"""The INT8 and FP8 rewrite: symmetric Q/DQ pairs on activations, and weights scaled by channel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult, common

from trtguard.engine.graph.editing import (
    FLOAT,
    Array,
    Editor,
    input_of,
    inputs_of,
    is_constant,
    name_of,
    only_consumer,
    read,
    tensor_of,
)
from trtguard.engine.graph.layers import Layer, QuantisedInput
from trtguard.engine.graph.quantised_types import INT8, QuantisedType
from trtguard.engine.passes.folding import along, is_scalable, set_bias
from trtguard.engine.passes.fp16_conversion import KEEP_FP32

_SMALLEST_HALF = np.finfo(np.float16).smallest_subnormal


@dataclass(frozen=True, eq=False)
class Smoothing:
    """A factor for each channel of a layer's input, by which its weights were divided."""

    gain: Array
    range: float  # Of the input after it.


@dataclass(frozen=True)
class QuantisedWeight:
    values: ir.TensorProtocol
    scales: Array
    bias_shift: Array | None = None  # What to add to each output to cancel the mean error.
    smoothing: Smoothing | None = None


def scale_for(peak: Array | float, kind: QuantisedType = INT8, *, wide: bool = False) -> Array:
    """The step that spans a range: never zero, and exact in the type that will hold it."""
    scale = np.asarray(np.where(np.greater(peak, 0), peak, 1.0) / kind.largest, np.float32)
    if wide:
        return np.asarray(np.maximum(scale, np.finfo(np.float32).smallest_normal))
    half = np.minimum(scale, np.finfo(np.float16).max).astype(np.float16)
    # Below FP16's normal numbers, the nearest step can be too small to reach the peak.
    short = half.astype(np.float32) * (kind.largest + 0.5) <= scale * kind.largest
    return np.asarray(np.where(short, half + _SMALLEST_HALF, half), np.float32)


class InsertQdq(ir.passes.InPlacePass):
    def __init__(
        self,
        kind: QuantisedType,
        layers: Sequence[Layer],
        ranges: Mapping[str, float],
        weights: Mapping[str, QuantisedWeight],
    ) -> None:
        super().__init__()
        self._kind, self._layers, self._ranges, self._weights = kind, layers, ranges, weights

    def requires(self, model: ir.Model) -> None:
        ranges = (self._ranges[site.tensor] for layer in self._layers for site in layer.sites)
        if not all(map(np.isfinite, ranges)):
            raise ir.passes.PreconditionError("A range is not finite.")

    def call(self, model: ir.Model) -> PassResult:
        self._editor = Editor(model)
        self._pairs: dict[tuple[ir.Value, bool, Smoothing | None], ir.Value] = {}
        sites: dict[str, set[QuantisedInput]] = {}
        for layer in self._layers:
            for site in layer.sites:
                sites.setdefault(site.node, set()).add(site)
        layers = {layer.name: layer for layer in self._layers}
        # In graph order, so that a shared pair stands before the first node that reads it.
        for node in list(model.graph):
            for site in sorted(sites.get(name_of(node), ()), key=lambda site: site.index):
                self._quantise_input(node, site)
            if (own := layers.get(name_of(node))) and own.weight is not None:
                self._quantise_weight(node, own.weight, own.axis)
        common.RemoveUnusedNodesPass()(model)
        return PassResult(model, modified=bool(self._layers))

    def _quantise_input(self, node: ir.Node, site: QuantisedInput) -> None:
        value, wide = inputs_of(node)[site.index], bool(node.meta.get(KEEP_FP32))
        weight = self._weights.get(site.node)
        smoothing = weight.smoothing if weight else None
        key, amax = (value, wide, smoothing), self._ranges[site.tensor]
        if key not in self._pairs:
            if smoothing:
                rank = len(tensor_of(node.inputs[1]).shape) - 1  # From the channels on.
                gain = self._editor.constant(f"{value.name}/gain", along(smoothing.gain, 0, rank))
                value = self._add("Mul", [value, gain], f"{value.name}/smoothed", node)
                amax = smoothing.range
            step = self._step(name_of(value), scale_for(amax, self._kind, wide=wide))
            name = f"{value.name}/{self._kind.precision}"
            rounded = self._add("QuantizeLinear", [value, *step], name, node)
            self._pairs[key] = self._add(
                "DequantizeLinear", [rounded, *step], f"{value.name}/dequantized", node
            )
        node.replace_input_with(site.index, self._pairs[key])

    def _quantise_weight(self, node: ir.Node, index: int, axis: int | None) -> None:
        weight, name = self._weights[name_of(node)], f"{node.name}/weight"
        inputs = [self._editor.constant(name, weight.values), *self._step(name, weight.scales)]
        where = {} if axis is None else {"axis": axis}
        restored = self._add("DequantizeLinear", inputs, f"{name}/dequantized", node, **where)
        if weight.bias_shift is not None:
            self._shift_bias(node, weight.bias_shift)
        node.replace_input_with(index, restored)

    def _shift_bias(self, node: ir.Node, shift: Array) -> None:
        if is_scalable(node):
            bias = input_of(node, 2)
            set_bias(self._editor, node, shift if bias is None else read(tensor_of(bias)) + shift)
        elif node.op_type == "MatMul" and (add := only_consumer(node.outputs[0])):
            for index, bias in enumerate(add.inputs):
                if add.op_type == "Add" and is_constant(bias):
                    shifted = (read(tensor_of(bias)) + shift).astype(np.float32)
                    add.replace_input_with(
                        index, self._editor.constant(f"{add.name}/bias", shifted)
                    )

    def _step(self, name: str, scale: Array) -> list[ir.Value]:
        return [
            self._editor.constant(f"{name}/scale", scale),
            self._editor.constant(f"{name}/zero", np.zeros(scale.shape, self._kind.dtype.numpy())),
        ]

    def _add(
        self, op: str, inputs: Sequence[ir.Value], name: str, reader: ir.Node, **attributes: int
    ) -> ir.Value:
        dtype = self._kind.dtype if op == "QuantizeLinear" else FLOAT
        output = self._editor.add(op, inputs, name, dtype, before=reader, **attributes)
        node = output.producer()
        assert node is not None
        # A cast between DequantizeLinear and its layer would keep TensorRT from fusing them.
        node.meta[KEEP_FP32] = reader.meta.get(KEEP_FP32)
        return output

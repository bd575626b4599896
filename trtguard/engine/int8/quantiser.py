"""One way to quantise a model, and the graph that follows from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from trtguard.core.evidence import Method
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.fp16.search import mark_fp32
from trtguard.engine.graph.editing import name_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.int8.channels import ChannelStatistics
from trtguard.engine.int8.weights import choose_smoothing, quantise_weight, rounding_noise
from trtguard.engine.passes.fp16_conversion import ToFp16
from trtguard.engine.passes.qdq_insertion import InsertQdq, Int8Weight, Smoothing
from trtguard.engine.ranges import Ranges


@dataclass(frozen=True)
class QuantisationScheme:
    method: Method
    int8: frozenset[str]  # Groups of layers.
    corrected: bool = False  # Biases are corrected for the rounding of the weights.
    smoothed: bool = False  # Outlying input channels are moved into the weights.

    def without(self, groups: Collection[str]) -> "QuantisationScheme":
        return replace(self, int8=self.int8 - set(groups))


class Quantiser:
    """Makes the graph for a scheme. Each weight is quantised once, and kept on disk."""

    def __init__(
        self,
        prepared: PreparedModel,
        layers: Sequence[Layer],
        kept_fp32: frozenset[str],
        ranges: Ranges,
        channels: Mapping[str, ChannelStatistics],
    ) -> None:
        self._prepared, self._ranges, self._channels = prepared, ranges, channels
        self._layers, self._kept, self._peaks = layers, kept_fp32, ranges.of("max")
        self._model = mark_fp32(prepared.model, kept_fp32)
        self._nodes = {name_of(node): node for node in self._model.graph}
        self._weights: dict[tuple[str, bool], Int8Weight] = {}
        self._smoothings: dict[str, Smoothing | None] = {}
        self.groups: dict[str, list[Layer]] = {}
        for layer in layers:
            self.groups.setdefault(layer.group, []).append(layer)

    def layers(self, groups: Collection[str]) -> list[Layer]:
        wanted = frozenset(groups)
        return [layer for layer in self._layers if layer.group in wanted]

    def counted(self, groups: Collection[str]) -> str:
        """How many layers some groups have, in words."""
        count = len(self.layers(groups))
        return f"{count} layer{'s' * (count != 1)}"

    def smoothable(self, groups: Collection[str]) -> list[str]:
        return [group for group in self.groups if group in groups and self._smoothing(group)]

    def expected_noise(self, scheme: QuantisationScheme) -> dict[str, float]:
        """By group, the noise at its own outputs. A layer with no statistics gets the median."""
        ranges = self._ranges.of(scheme.method)
        known = {
            layer.name: rounding_noise(
                self._nodes[layer.name],
                layer,
                self._channels[layer.name],
                self._smoothing(layer.group) if scheme.smoothed else None,
                ranges[layer.sites[0].tensor],
            )
            for layer in self._layers
            if layer.name in self._channels
        }
        usual = float(np.median(list(known.values()))) if known else 1.0
        return {
            group: sum(known.get(layer.name, usual) for layer in layers)
            for group, layers in self.groups.items()
        }

    def trial(self, scheme: QuantisationScheme) -> ir.Model:
        """The graph with its float part still in FP32, which is quicker to make and to run."""
        layers = self.layers(scheme.int8)
        weights = {
            layer.name: self._weight(layer, scheme) for layer in layers if layer.weight is not None
        }
        return InsertQdq(layers, self._ranges.of(scheme.method), weights)(self._model.clone()).model

    def graph(self, scheme: QuantisationScheme) -> ir.Model:
        return ToFp16()(self.trial(scheme)).model

    def _weight(self, layer: Layer, scheme: QuantisationScheme) -> Int8Weight:
        smoothing = self._smoothing(layer.group) if scheme.smoothed else None
        key = layer.name, smoothing is not None
        if key not in self._weights:
            node, channels = self._nodes[layer.name], self._channels.get(layer.name)
            made = quantise_weight(node, layer, channels, smoothing, wide=layer.name in self._kept)
            self._weights[key] = replace(made, values=self._prepared.weight_store.put(made.values))
        weight = self._weights[key]
        return weight if scheme.corrected else replace(weight, bias_shift=None)

    def _smoothing(self, group: str) -> Smoothing | None:
        if group not in self._smoothings:
            layers, found = self.groups[group], None
            if all(layer.name in self._channels for layer in layers):
                readers = [(self._nodes[layer.name], layer) for layer in layers]
                peak = self._peaks[layers[0].sites[0].tensor]
                found = choose_smoothing(readers, self._channels[layers[0].name], peak)
            self._smoothings[group] = found
        return self._smoothings[group]

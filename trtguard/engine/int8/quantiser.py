"""One way to quantise a model, and the graph that follows from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from trtguard.core.evidence import Method
from trtguard.core.report import count
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.fp16.search import mark_fp32
from trtguard.engine.graph.editing import inputs_of, name_of
from trtguard.engine.graph.layers import Layer, relative_depths
from trtguard.engine.graph.quantised_types import INT8, QuantisedType
from trtguard.engine.int8.channels import Channels, input_channels
from trtguard.engine.int8.equalisation import Equalisation, equalise
from trtguard.engine.int8.noise_model import LayerNoise
from trtguard.engine.int8.smoothing import smooth_convolutions, smooth_matrices
from trtguard.engine.int8.weights import quantise_weight
from trtguard.engine.passes.fp16_conversion import ToFp16
from trtguard.engine.passes.qdq_insertion import InsertQdq, QuantisedWeight, Smoothing
from trtguard.engine.ranges import Ranges


@dataclass(frozen=True)
class QuantisationScheme:
    method: Method
    groups: frozenset[str]  # The groups of layers that are quantised.
    corrected: bool = False  # Biases are corrected for the rounding of the weights.
    smoothed: bool = False  # Outlying input channels are moved into the weights.

    def without(self, groups: Collection[str]) -> "QuantisationScheme":
        return replace(self, groups=self.groups - set(groups))


class Quantiser:
    """Makes the graph for a scheme. Each weight is quantised once, and kept on disk."""

    def __init__(
        self,
        prepared: PreparedModel,
        kind: QuantisedType,
        layers: Sequence[Layer],
        kept_fp32: frozenset[str],
        ranges: Ranges,
        channels: Channels,
        *,
        may_rescale: bool,
    ) -> None:
        """`may_rescale` says that `channels` and `ranges` describe the same data."""
        self.kind, self._prepared, self._layers = kind, prepared, layers
        self._kept, self._ranges = kept_fp32, ranges
        self._model = mark_fp32(prepared.model, kept_fp32)
        # FP8 is as exact for a quiet channel as for a loud one.
        self._may_rescale = may_rescale and kind is INT8
        self.equalisation = Equalisation(channels)
        if self._may_rescale:
            watched = {output.name for output in prepared.outputs}
            self.equalisation = equalise(self._model, layers, channels, ranges, watched)
            prepared.weight_store.keep(self._model)
        self._nodes = {name_of(node): node for node in self._model.graph}
        found = (
            (layer.name, input_channels(self._nodes[layer.name], layer, self.equalisation.channels))
            for layer in layers
        )
        self._channels = {name: each for name, each in found if each}
        self._weights: dict[tuple[str, bool], QuantisedWeight] = {}
        self.groups: dict[str, list[Layer]] = {}
        for layer in layers:
            self.groups.setdefault(layer.group, []).append(layer)
        self._smoothings: dict[str, Smoothing] = {}
        self._noise: dict[str, float] = {}
        if kind is INT8:
            self._weigh_groups()

    def layers(self, groups: Collection[str]) -> list[Layer]:
        wanted = frozenset(groups)
        return [layer for layer in self._layers if layer.group in wanted]

    def counted(self, groups: Collection[str]) -> str:
        """How many layers some groups have, in words."""
        return count(len(self.layers(groups)), "layer")

    def smoothable(self, groups: Collection[str]) -> list[str]:
        return [group for group in self._smoothings if group in groups]

    def expected_noise(self) -> dict[str, float]:
        """By group, the noise at its own outputs. A layer with no statistics gets the median."""
        usual = float(np.median(list(self._noise.values()))) if self._noise else 1.0
        return {
            group: sum(self._noise.get(layer.name, usual) for layer in layers)
            for group, layers in self.groups.items()
        }

    def trial(self, scheme: QuantisationScheme) -> ir.Model:
        """The graph with its float part still in FP32, which is quicker to make and to run."""
        layers = self.layers(scheme.groups)
        weights = {
            layer.name: self._weight(layer, scheme) for layer in layers if layer.weight is not None
        }
        ranges = self.equalisation.ranges(self._ranges, scheme.method)
        return InsertQdq(self.kind, layers, ranges, weights)(self._model.clone()).model

    def graph(self, scheme: QuantisationScheme) -> ir.Model:
        return ToFp16()(self.trial(scheme)).model

    def _weigh_groups(self) -> None:
        """Find each group's smoothing and its layers' noise, with one reading of its weights."""
        peaks, clipped = (self.equalisation.ranges(self._ranges, each) for each in ("max", "mse"))
        depths = relative_depths(self._model)
        for group, layers in self.groups.items():
            noises = {
                layer.name: LayerNoise(self._nodes[layer.name], layer, self._channels[layer.name])
                for layer in layers
                if layer.name in self._channels
            }
            node, tensor = self._nodes[layers[0].name], layers[0].sites[0].tensor
            readers, smoothing = list(noises.values()), None
            if self._may_rescale and len(readers) == len(layers):
                smoothing = (
                    smooth_convolutions(readers, clipped[tensor], depths.get(inputs_of(node)[0], 0))
                    if node.op_type == "Conv"
                    else smooth_matrices(readers, peaks[tensor])
                )
            if smoothing:
                self._smoothings[group] = smoothing
            seen = (smoothing.range, smoothing.gain) if smoothing else (clipped[tensor], 1.0)
            ratios = {name: noise.ratio(*seen) for name, noise in noises.items()}
            self._noise |= {name: ratio / (1 + ratio) for name, ratio in ratios.items()}

    def _weight(self, layer: Layer, scheme: QuantisationScheme) -> QuantisedWeight:
        smoothing = self._smoothings.get(layer.group) if scheme.smoothed else None
        key = layer.name, smoothing is not None
        if key not in self._weights:
            node, channels = self._nodes[layer.name], self._channels.get(layer.name)
            wide = layer.name in self._kept
            made = quantise_weight(self.kind, node, layer, channels, smoothing, wide=wide)
            self._weights[key] = replace(made, values=self._prepared.weight_store.put(made.values))
        weight = self._weights[key]
        return weight if scheme.corrected else replace(weight, bias_shift=None)

"""The noise that INT8 should add to a layer, from its weights and its input's channels alone."""

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import Array, read, tensor_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.graph.quantised_types import INT8
from trtguard.engine.int8.channels import ChannelStatistics

_OUTPUTS_SAMPLED = 256


class LayerNoise:
    """It takes the input's channels as independent, and needs no run of the model."""

    def __init__(self, node: ir.Node, layer: Layer, channels: ChannelStatistics) -> None:
        weight = read(tensor_of(node.inputs[1]))
        weight = weight if layer.axis == 0 else weight.T
        groups = node.attributes.get_int("group", 1)
        # By group, output channel, input channel and tap.
        weight = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
        weight = weight[:, :: max(weight.shape[1] // _OUTPUTS_SAMPLED, 1)]
        self.channels, self._taps = channels, weight.shape[3]
        self._largest = np.abs(weight).max(3)
        # For each input channel, the sum of the squares of the weights that read it.
        self.energy: Array = np.einsum("goit,goit->gi", weight, weight, dtype=np.float64).ravel()

    def ratio(self, amax: float, gain: Array | float = 1.0) -> float:
        """The noise over the output's variance, for an input with the range `amax`.

        `gain` multiplies each channel of the input, and divides the weights that read it.
        """
        groups, gain = len(self._largest), np.broadcast_to(gain, self.energy.shape)
        channels, energy = self.channels.scaled(gain), self.energy / gain**2
        # A channel that stays within one step loses no more than it holds.
        lost = np.minimum((amax / INT8.largest) ** 2 / 12, channels.variance + channels.mean**2)
        steps = (self._largest / gain.reshape(groups, 1, -1)).max(2) / INT8.largest
        variance = channels.variance.reshape(groups, -1).sum(1)
        noise = float(energy @ lost + np.square(steps).sum(1) @ variance * self._taps / 12)
        signal = float(energy @ channels.variance)
        return noise / signal if 0 < signal < np.inf and noise < np.inf else 0.0

"""Evening out the channels between convolutions, so that one INT8 scale suits them all.

This is cross-layer equalisation (Nagel et al., 2019), sized by the channels' measured peaks. It
changes only weights, so it costs the engine nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from trtguard.core.evidence import Method
from trtguard.engine.graph.channel_spaces import channel_spaces
from trtguard.engine.graph.editing import Array, Editor, measured_name
from trtguard.engine.graph.layers import Layer, relative_depths
from trtguard.engine.int8.channels import Channels, ChannelStatistics, input_channels
from trtguard.engine.int8.noise_model import LayerNoise
from trtguard.engine.ranges import Ranges

_STRENGTHS = (0.5, 0.75, 1.0)
_WORTH_EQUALISING = 0.9  # The share of the readers' noise that may be left.
# An early channel answers to edges, so any samples show how loud it gets. A late one answers to
# objects that the samples may lack. Their word counts for nothing from this relative depth on.
_TRUSTED_DEPTH = 2 / 3
_MOST_BOOST = 4.0  # For a channel that only the samples say is quiet.
_MOST_GAIN = 2.0**12
# A clipped range follows the several loudest channels, as a norm of this order does.
_RANGE_NORM = 8


@dataclass(frozen=True)
class Equalisation:
    """What became of the tensors' statistics."""

    channels: Channels
    # By tensor, as `range_factors` gives them.
    factors: dict[str, tuple[float, float]] = field(default_factory=dict)

    def ranges(self, ranges: Ranges, method: Method) -> dict[str, float]:
        plain, place = ranges.of(method), int(method != "max")
        return plain | {name: plain[name] * each[place] for name, each in self.factors.items()}


def equalise(
    model: ir.Model,
    layers: Sequence[Layer],
    channels: Channels,
    ranges: Ranges,
    watched: Collection[str],
) -> Equalisation:
    """Rescale a model's weights in place. The `watched` tensors keep their values."""
    by_name, editor = {layer.name: layer for layer in layers}, Editor(model)
    sites, amax = {site.tensor for layer in layers for site in layer.sites}, ranges.of("mse")
    depths, after = relative_depths(model), dict(channels)
    factors: dict[str, tuple[float, float]] = {}
    for space in list(channel_spaces(model, watched)):
        tensors = [name for name in map(measured_name, space.values) if name in sites]
        quantised = [(node, by_name[node.name]) for node in space.readers if node.name in by_name]
        readers = [
            (LayerNoise(node, layer, found), amax[layer.sites[0].tensor])
            for node, layer in quantised
            if (found := input_channels(node, layer, channels))
        ]
        if not readers or not channels.keys() >= set(tensors):
            continue
        measured = [channels[name] for name in tensors]
        depth = max(depths[value] for value in space.values)
        if (gain := evening_gain(readers, measured, depth, _WORTH_EQUALISING)) is not None:
            space.rescale(editor, gain)
            after |= {name: channels[name].scaled(gain) for name in tensors}
            factors |= {name: range_factors(channels[name], gain) for name in tensors}
    return Equalisation(after, factors)


def evening_gain(
    readers: Sequence[tuple[LayerNoise, float]],
    tensors: Sequence[ChannelStatistics],
    depth: float,
    worth: float,
) -> Array | None:
    """A gain for each channel of some tensors, if one cuts the readers' noise to the share `worth`.

    Each reader comes with the range of its input. `depth` is the tensors' relative depth.
    """
    if not _are_comparable(tensors):
        return None

    def noise(gain: Array) -> float:
        return sum(
            reader.ratio(amax * range_factors(reader.channels, gain)[1], gain)
            for reader, amax in readers
        )

    trust = max(1 - depth / _TRUSTED_DEPTH, 0)
    excess = _log_excess(tensors, [reader.energy for reader, _ in readers], trust)
    best: Array = min((np.exp(-strength * excess) for strength in _STRENGTHS), key=noise)
    return best if noise(best) < worth * noise(np.ones_like(best)) else None


def _are_comparable(tensors: Sequence[ChannelStatistics]) -> bool:
    layouts = {(each.axis, len(each.peak)) for each in tensors}
    return len(layouts) == 1 and all(each.peak.any() and each.usual_peak.any() for each in tensors)


def _log_excess(
    tensors: Sequence[ChannelStatistics], energies: Sequence[Array], trust: float
) -> Array:
    """How much louder than the median each channel is taken to be, as a logarithm.

    The samples are believed as far as `trust`, and wholly as far as the weights bear them out: a
    loud channel is read by small weights, and a quiet one by large weights.
    """
    loudness = np.max([each.usual_peak / each.usual_peak.max() for each in tensors], axis=0)
    energy = np.sum([each / (each.mean() or 1) for each in energies], axis=0)
    if not (is_alive := (loudness > 0) & (energy > 0)).any():
        return np.zeros(len(loudness))
    measured, implied = (
        np.where(is_alive, logs - np.median(logs[is_alive]), 0)
        for logs in (np.log(loudness + 1e-300), -np.log(energy + 1e-300) / 2)
    )
    confirmed = implied.clip(np.minimum(measured, 0), np.maximum(measured, 0))
    unconfirmed = np.maximum(measured - confirmed, -np.log(_MOST_BOOST))
    limit = np.log(_MOST_GAIN)
    return np.asarray(confirmed + trust * unconfirmed).clip(-limit, limit)


def range_factors(channels: ChannelStatistics, gain: Array) -> tuple[float, float]:
    """What the gains make of a tensor's peak, and of a range that clips it."""
    usual = channels.usual_peak / channels.usual_peak.max()
    clipped = np.linalg.norm(usual * gain, _RANGE_NORM) / np.linalg.norm(usual, _RANGE_NORM)
    return float((channels.peak * gain).max() / channels.peak.max()), float(clipped)

"""The mean, spread and peaks of each channel of the tensors that layers read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from typing_extensions import Self

from trtguard.calib.channel_summary import ChannelSummary
from trtguard.core.progress import progress
from trtguard.engine.accuracy.tuning import TuningSet
from trtguard.engine.graph.editing import Array, inputs_of, name_of, tensor_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.graph.sessions import expose
from trtguard.engine.graph.weight_store import WeightStore


@dataclass(frozen=True)
class ChannelStatistics:
    axis: int
    mean: Array
    variance: Array
    peak: Array
    usual_peak: Array  # The root mean square of the peaks of single samples.

    @classmethod
    def of(cls, stored: ChannelSummary) -> Self:
        mean, std, peak, usual = map(
            np.array, (stored.mean, stored.std, stored.peak, stored.usual_peak)
        )
        return cls(stored.axis, mean, std**2, peak, usual)

    def summary(self) -> ChannelSummary:
        figures = self.mean, np.sqrt(self.variance), self.peak, self.usual_peak
        return ChannelSummary.rounded(self.axis, *(each.tolist() for each in figures))

    def scaled(self, gain: Array) -> Self:
        """Those of the same tensor, after each channel was multiplied by its gain."""
        peaks = self.peak * gain, self.usual_peak * gain
        return type(self)(self.axis, self.mean * gain, self.variance * gain**2, *peaks)


Channels = Mapping[str, ChannelStatistics]  # By tensor, as calibration names it.


def input_channels(node: ir.Node, layer: Layer, channels: Channels) -> ChannelStatistics | None:
    """The statistics of a layer's input, if its weights meet those channels in a plain way."""
    axis, found = _channel_axis(node, layer), channels.get(layer.sites[0].tensor)
    if found is None or found.axis != axis:
        return None
    sizes = tensor_of(node.inputs[1]).shape.numpy()
    count = sizes[1] * node.attributes.get_int("group", 1) if layer.axis == 0 else sizes[0]
    return found if len(found.mean) == count else None


def measure_channels(
    model: ir.Model, weight_store: WeightStore, layers: Sequence[Layer], tuning: TuningSet
) -> Channels:
    sums: dict[str, tuple[str, _Sums]] = {}
    for tensor, value, axis in _tensors_with_channels(model, layers):
        sums.setdefault(tensor, (name_of(value), _Sums(axis)))
    if not sums:
        return {}
    with (
        weight_store.running(expose(model, [name for name, _ in sums.values()])) as run,
        progress("Measuring channels", tuning.count) as step,
    ):
        for batch in tuning.batches():
            tensors = run(batch.feeds)
            for name, total in sums.values():
                total.add(tensors[name])
            for array in tensors.values():
                array.fill(0)
            step(batch.count)
    return {tensor: total.channels() for tensor, (_, total) in sums.items() if total.rows}


def _tensors_with_channels(
    model: ir.Model, layers: Sequence[Layer]
) -> Iterator[tuple[str, ir.Value, int]]:
    """Each layer's input, and each convolution's shortcut, with the axis of its channels."""
    nodes = {name_of(node): node for node in model.graph}
    for layer in layers:
        node = nodes[layer.name]
        if (axis := _channel_axis(node, layer)) is not None:
            for site in layer.sites if node.op_type == "Conv" else layer.sites[:1]:
                yield site.tensor, inputs_of(nodes[site.node])[site.index], axis


def _channel_axis(node: ir.Node, layer: Layer) -> int | None:
    if node.op_type == "Conv":
        return 1
    if node.op_type == "Gemm":
        return None if node.attributes.get_int("transA", 0) else -1
    return -1 if node.op_type == "MatMul" and layer.weight == layer.axis == 1 else None


class _Sums:
    def __init__(self, axis: int) -> None:
        self.rows = self._samples = 0
        self._axis = axis
        self._total = self._squares = self._peak = self._peak_squares = np.zeros(())

    def add(self, tensor: Array) -> None:
        if not tensor.size or tensor.ndim <= self._axis:
            return
        values = np.moveaxis(np.atleast_2d(tensor), self._axis, 1)
        values = values.reshape(*values.shape[:2], -1)  # By sample, channel and place.
        peaks = np.maximum(values.max(2), -values.min(2)).astype(np.float64)
        if not np.isfinite(peaks).all():
            self.add(np.nan_to_num(tensor, nan=0, posinf=0, neginf=0))
            return
        if self.rows and peaks.shape[1] != len(self._peak):  # A shortcut that is broadcast.
            return
        self._samples += len(values)
        self.rows += len(values) * values.shape[2]
        self._total = self._total + values.sum((0, 2), np.float64)
        self._squares = self._squares + np.einsum("scn,scn->c", values, values, dtype=np.float64)
        self._peak = np.maximum(self._peak, peaks.max(0))
        self._peak_squares = self._peak_squares + np.square(peaks).sum(0)

    def channels(self) -> ChannelStatistics:
        mean = self._total / self.rows
        variance = np.maximum(self._squares / self.rows - mean**2, 0)
        usual_peak = np.sqrt(self._peak_squares / self._samples)
        return ChannelStatistics(self._axis, mean, variance, self._peak, usual_peak)

"""The mean, spread and peak of each input channel of each layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from trtguard.core.progress import progress
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.tuning import TuningSet
from trtguard.engine.graph.editing import Array, name_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.graph.sessions import expose


@dataclass(frozen=True)
class ChannelStatistics:
    mean: Array
    variance: Array
    peak: Array


def measure_channels(
    prepared: PreparedModel, layers: Sequence[Layer], tuning: TuningSet
) -> dict[str, ChannelStatistics]:
    """By layer, for those whose weights meet their input's channels in a plain way."""
    nodes = {name_of(node): node for node in prepared.model.graph}
    sources = {
        layer.name: (name_of(nodes[layer.name].inputs[0]), axis)
        for layer in layers
        if (axis := _channel_axis(nodes[layer.name], layer)) is not None
    }
    sums = {source: _Sums() for source in sources.values()}
    probe = expose(prepared.model, [name for name, _ in sums])
    with (
        prepared.weight_store.running(probe) as run,
        progress("Measuring channels", tuning.count) as step,
    ):
        for batch in tuning.batches():
            tensors = run(batch.feeds)
            for (name, axis), total in sums.items():
                total.add(tensors[name], axis)
            for tensor in tensors.values():
                tensor.fill(0)
            step(batch.count)
    return {name: sums[source].channels() for name, source in sources.items() if sums[source].rows}


def _channel_axis(node: ir.Node, layer: Layer) -> int | None:
    if node.op_type == "Conv":
        return 1
    if node.op_type == "Gemm":
        return None if node.attributes.get_int("transA", 0) else -1
    return -1 if node.op_type == "MatMul" and layer.weight == layer.axis == 1 else None


class _Sums:
    def __init__(self) -> None:
        self.rows = 0
        self._total = self._squares = self._peak = np.zeros(())

    def add(self, tensor: Array, axis: int) -> None:
        if not tensor.size:
            return
        values = np.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)
        peak = np.maximum(values.max(1), -values.min(1))
        if not np.isfinite(peak).all():
            self.add(np.nan_to_num(tensor, nan=0, posinf=0, neginf=0), axis)
            return
        self.rows += values.shape[1]
        self._total = self._total + values.sum(1, np.float64)
        self._squares = self._squares + np.einsum("cn,cn->c", values, values, dtype=np.float64)
        self._peak = np.maximum(self._peak, peak)

    def channels(self) -> ChannelStatistics:
        mean = self._total / self.rows
        return ChannelStatistics(
            mean, np.maximum(self._squares / self.rows - mean**2, 0), self._peak
        )

"""The range of every tensor that a rewrite needs, including those that calibration cannot see."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.calib.ranges.statistics import Statistics
from trtguard.core.evidence import Method
from trtguard.core.progress import progress
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.fp16.overflow import watched_tensors
from trtguard.engine.graph.editing import measured_name, name_of, values_of
from trtguard.engine.graph.layers import find_layers
from trtguard.engine.graph.sessions import expose


@dataclass(frozen=True)
class Ranges:
    statistics: Statistics
    late_peaks: dict[str, float]
    headroom: dict[str, float] = field(default_factory=dict)  # A factor for each tensor.
    late_sites: frozenset[str] = frozenset()  # The late peaks that a layer reads in INT8.

    def peak(self, name: str) -> float | None:
        return self.statistics.peaks.get(name, self.late_peaks.get(name))

    def calibrated(self, method: Method) -> dict[str, float]:
        """The amax of the tensors that calibration measured, and of the other inputs of layers."""
        late = {name: self.late_peaks[name] for name in sorted(self.late_sites)}
        return late | self._with_headroom(self.statistics.ranges(method))

    def others(self) -> dict[str, float]:
        """The amax of the float activations that no layer reads. Only a cache needs them."""
        return self._with_headroom(self.statistics.other_ranges)

    def of(self, method: Method) -> dict[str, float]:
        return self.late_peaks | self.calibrated(method)

    def _with_headroom(self, ranges: Mapping[str, float]) -> dict[str, float]:
        return {name: amax * self.headroom.get(name, 1.0) for name, amax in ranges.items()}


def complete_ranges(
    prepared: PreparedModel, statistics: Statistics, samples: Samples, *, int8: bool
) -> Ranges:
    """Measure the peaks that calibration lacks: those in local functions or in a rewrite."""
    known = Ranges(statistics, {})
    missing = {name for name in watched_tensors(prepared.model) if known.peak(name) is None}
    late_sites: set[str] = set()
    if int8:
        sites = {site.tensor for layer in find_layers(prepared.model) for site in layer.sites}
        late_sites = sites - known.calibrated("max").keys()
        missing |= late_sites
    values = [value for value in values_of(prepared.model.graph) if measured_name(value) in missing]
    names = {name_of(value): measured_name(value) for value in values if not value.is_graph_input()}
    peaks = dict.fromkeys(missing, 0.0)
    if not missing:
        return known
    with (
        prepared.weight_store.running(expose(prepared.model, list(names))) as run,
        progress("Measuring ranges", samples.count) as advance,
    ):
        for batch in samples.batches(1):
            for name, tensor in (batch.feeds | run(batch.feeds)).items():
                if (key := names.get(name, name)) in missing:
                    peak = np.abs(tensor).max(initial=0, where=np.isfinite(tensor))
                    peaks[key] = max(peaks[key], float(peak))
            advance(batch.count)
    return Ranges(statistics, peaks, late_sites=frozenset(late_sites))

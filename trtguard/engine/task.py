"""What the FP16 and INT8 searches start from, and what each of them returns."""

from collections.abc import Collection
from dataclasses import dataclass, field

import onnx_ir as ir

from trtguard.calib.data.samples import Samples
from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Measurement, Precision
from trtguard.core.record import QUANTISED
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import Reference, Score
from trtguard.engine.accuracy.tuning import TuningSet
from trtguard.engine.graph.editing import name_of
from trtguard.engine.graph.layers import is_quantised
from trtguard.engine.graph.mac_counts import MacCounts
from trtguard.engine.int8.channels import Channels
from trtguard.engine.options import GraphOptions
from trtguard.engine.ranges import Ranges


@dataclass(frozen=True)
class RewrittenGraph:
    model: ir.Model
    measurement: Measurement
    ranges: dict[str, float] = field(default_factory=dict)  # Each calibrated tensor's amax.


@dataclass(frozen=True)
class RewriteTask:
    prepared: PreparedModel
    options: GraphOptions
    work: MacCounts
    ranges: Ranges
    peaks: dict[ir.Value, float]
    tuning: TuningSet
    has_calibration_data: bool  # False where the ranges come from a table.
    stored_channels: Channels  # A table's. Without them, `tuning` is other data than its ranges'.
    evaluation: Samples
    reference: Reference  # FP32's results on `evaluation`.

    def budget(self, precision: Precision) -> Budget:
        """A model that came with Q/DQ nodes is held to the INT8 budget in every precision."""
        is_rounded = precision in QUANTISED or is_quantised(self.prepared.model)
        return self.options.budget(quantised=is_rounded)

    def measurement(
        self, precision: Precision, model: ir.Model, score: Score, **fields: object
    ) -> Measurement:
        shares = self.work.shares_by_precision(model)
        metrics = score.metrics(self.budget(precision))
        return Measurement.model_validate(
            {"precision": precision, "measured": "graph", "metrics": metrics}
            | {"not_checked": score.not_checked(metrics)}
            | {f"{each}_share": round(share, 6) for each, share in shares.items()}
            | fields
        )

    def in_graph_order(self, nodes: Collection[str]) -> tuple[str, ...]:
        every = self.prepared.model.graph.all_nodes()
        return tuple(name_of(node) for node in every if node.name in nodes)

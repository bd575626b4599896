"""What a build or a calibration will do, resolved once from the settings and then frozen.

A plan holds no `Config`, and no path outside the snapshot. Each stage takes only its own part.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trtguard.calib.data.samples import SampleOptions
from trtguard.calib.table import CalibrationTable
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.options import GraphOptions
from trtguard.model.inputs import ModelInputs
from trtguard.pipeline.naming import NamePlan
from trtguard.scan.gate import GatePlan
from trtguard.synth.recipe import Recipe


@dataclass(frozen=True, repr=False)
class DataPlan:
    """How the snapshot becomes cleared samples. It is all that `trtguard calibrate` needs."""

    gate: GatePlan
    recipes: Mapping[Role, Recipe]  # The sets that the gate generates once it has passed.
    inputs: ModelInputs
    samples: SampleOptions
    table: CalibrationTable | None  # Where the ranges come from, if not from samples.
    notices: tuple[str, ...]  # They quote the model's names, so they wait for the gate.
    cache_version: str | None = None  # The TensorRT in the calibration cache's header.


@dataclass(frozen=True, repr=False)
class BuildPlan:
    data: DataPlan
    has_evaluation_data: bool  # Whether the user gave --eval.
    graphs: GraphOptions
    tensorrt: TensorRtOptions | None  # None for a bundle of graphs only.
    recorded_options: dict[str, dict[str, Any]]  # For the provenance, which adds the inputs' own.
    extra_profiles: tuple[dict[str, ShapeRange], ...] = ()
    names: NamePlan = field(default_factory=NamePlan)
    dpia_answers: Mapping[str, str] = field(default_factory=dict)  # Not masked yet.

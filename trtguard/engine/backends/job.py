"""What passes between trtguard and the process that runs TensorRT."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from trtguard.core.cleared import Cleared
from trtguard.core.config import Config
from trtguard.core.evidence import BackendName, Precision
from trtguard.core.signature import ModelSignature, ShapeRange


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str  # Such as "sm86".


@dataclass(frozen=True)
class Toolkit:
    """A back end that was found usable, and what it will build for."""

    backend: BackendName
    version: str
    targets: tuple[str, ...]
    gpu: Gpu | None

    @property
    def can_run_engines(self) -> bool:
        return self.gpu is not None and self.gpu.capability in self.targets


@dataclass(frozen=True)
class CalibrationData:
    cleared: Cleared
    signature: ModelSignature
    config: Config


@dataclass(frozen=True)
class PlanJob:
    toolkit: Toolkit
    precision: Precision
    graph: Path
    plan: Path
    profile: Mapping[str, ShapeRange]
    workspace_mib: int | None = None
    # The rest is for TensorRT 10, where flags and not the graph's types set the precision.
    kept_fp32: tuple[str, ...] = ()
    kept_fp16: tuple[str, ...] = ()
    ranges: Mapping[str, float] = field(default_factory=dict)
    data: CalibrationData | None = None  # If given, TensorRT measures the ranges itself.


@dataclass(frozen=True)
class BuiltPlan:
    libraries: tuple[Path, ...]
    cache: str | None = None  # The calibration cache, if TensorRT wrote one.

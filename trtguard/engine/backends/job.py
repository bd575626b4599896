"""What passes between trtguard and the process that runs TensorRT."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.core.errors import BuildError
from trtguard.core.signature import ShapeRange

if TYPE_CHECKING:  # TensorRT's process imports this file, and needs neither numpy nor pydantic.
    from trtguard.calib.data.samples import SampleOptions
    from trtguard.core.cleared import Cleared
    from trtguard.core.evidence import BackendName, Precision
    from trtguard.model.inputs import ModelInputs


class BuilderRefusalError(BuildError):
    """TensorRT read a graph and made no plan of it. It may do so for other shapes."""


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
class TensorRtOptions:
    toolkit: Toolkit
    workspace_mib: int | None
    timeout: int  # Seconds for one engine.
    plugins: tuple[Path, ...] = ()  # Private copies of the user's plug-in libraries.


@dataclass(frozen=True)
class CalibrationData:
    """All that TensorRT's process needs to read the calibration samples itself."""

    cleared: Cleared
    inputs: ModelInputs
    options: SampleOptions


@dataclass(frozen=True)
class EngineJob:
    toolkit: Toolkit
    precision: Precision
    graph: Path
    plan: Path
    profile: Mapping[str, ShapeRange]
    workspace_mib: int | None = None
    # For each input whose values set a shape inside the model: the range of those values.
    shape_values: Mapping[str, ShapeRange] = field(default_factory=dict)
    # The rest is for TensorRT 10, where flags and not the graph's types set the precision.
    kept_fp32: tuple[str, ...] = ()
    kept_fp16: tuple[str, ...] = ()
    ranges: Mapping[str, float] = field(default_factory=dict)
    data: CalibrationData | None = None  # If given, TensorRT measures the ranges itself.


@dataclass(frozen=True)
class ParseFault:
    """One thing that TensorRT's parser refused."""

    operator: str
    node: str  # Empty for a fault in an input or a constant.
    reason: str
    lacks_plugin: bool


@dataclass(frozen=True)
class ParseReport:
    faults: tuple[ParseFault, ...]
    shape_inputs: tuple[int, ...]  # The positions of the inputs whose values set a shape.


@dataclass(frozen=True)
class BuiltEngine:
    libraries: tuple[Path, ...]
    cache: str | None = None  # The calibration cache, if TensorRT wrote one.

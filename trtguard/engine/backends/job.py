"""What passes between trtguard and the process that runs TensorRT."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trtguard.core.errors import BuildError
from trtguard.core.signature import ShapeRange

if TYPE_CHECKING:  # TensorRT's process imports this file, and needs neither numpy nor pydantic.
    from trtguard.calib.data.samples import SampleOptions
    from trtguard.core.cleared import Cleared
    from trtguard.core.evidence import BackendName, Precision
    from trtguard.model.inputs import ModelInputs

Profiles = Sequence[Mapping[str, ShapeRange]]  # Optimisation profiles: each input's shapes.

# The first compute capability that multiplies in each of these types.
FIRST_GPU = {"bf16": 80, "fp8": 89}


class BuilderRefusalError(BuildError):
    """TensorRT read a graph and made no plan of it. It may do so for other shapes."""


class UnmeasurableError(BuildError):
    """The engine is sound, but these samples cannot be run through it here."""


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str  # Such as "sm86".
    cuda: tuple[int, int]  # The newest CUDA that its driver runs.


@dataclass(frozen=True)
class Toolkit:
    """A back end that was found usable, and what it will build for."""

    backend: BackendName
    version: str
    targets: tuple[str, ...]
    gpu: Gpu | None  # None too if the library cannot use the one that is present.
    gpu_fault: str | None = None  # Why a GPU that may be present is not used, and the cure.

    @property
    def can_run_engines(self) -> bool:
        return self.can_run("fp32")

    def can_run(self, precision: Precision) -> bool:
        """Whether this machine's GPU loads an engine of that precision."""
        return self.gpu is not None and self.gpu.capability in self.targets_for(precision)

    def targets_for(self, precision: Precision) -> tuple[str, ...]:
        """The targets that have the precision."""
        return tuple(name for name in self.targets if int(name[2:]) >= FIRST_GPU.get(precision, 0))


@dataclass(frozen=True)
class TimingCache:
    """Private files. Every engine starts from `given`, and adds what it timed to `updated`."""

    given: Path | None  # None if the user's file does not exist yet.
    sha256: str | None
    updated: Path


@dataclass(frozen=True)
class TensorRtOptions:
    toolkit: Toolkit
    workspace_mib: int | None
    timeout: int  # Seconds for one engine.
    plugins: tuple[Path, ...] = ()  # Private copies of the user's plug-in libraries.
    timing_cache: TimingCache | None = None
    optimization_level: int | None = None
    version_compatible: bool = False
    hardware_compatible: bool = False


@dataclass(frozen=True)
class CalibrationData:
    """All that TensorRT's process needs to read the calibration samples itself."""

    cleared: Cleared
    inputs: ModelInputs
    options: SampleOptions


@dataclass(frozen=True)
class WeakTyping:
    """For TensorRT 10, where flags and not the graph's types may set the precision."""

    kept_fp32: tuple[str, ...] = ()
    kept_fp16: tuple[str, ...] = ()
    ranges: Mapping[str, float] = field(default_factory=dict)
    data: CalibrationData | None = None  # If given, TensorRT measures the ranges itself.


@dataclass(frozen=True)
class EngineJob:
    options: TensorRtOptions
    precision: Precision
    graph: Path
    plan: Path
    profiles: Profiles
    # For each input whose values set a shape inside the model: the range of those values.
    shape_values: Mapping[str, ShapeRange] = field(default_factory=dict)
    weak_typing: WeakTyping | None = None  # Without it, the network is strongly typed.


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
class Listing:
    """TensorRT's own description of an engine's kernels, as it gave it."""

    source: Literal["inspector", "builder-log"]
    text: str


@dataclass(frozen=True)
class BuiltEngine:
    libraries: tuple[Path, ...]
    listings: tuple[Listing, ...]  # The best first.
    warnings: tuple[str, ...]
    cache: str | None = None  # The calibration cache, if TensorRT wrote one.

"""The parts of a build's plan that the engine code takes."""

from dataclasses import dataclass

from typing_extensions import Self

from trtguard.core.config.accuracy import AccuracySettings, Budget, QuantizeSettings
from trtguard.core.config.build import BuildSettings
from trtguard.core.evidence import Precision


@dataclass(frozen=True)
class OutputOptions:
    """--top-k and --grades: what an engine returns in place of its full scores."""

    top_k: int | None
    grades: bool
    grade_thresholds: tuple[float, float]

    @classmethod
    def of(cls, settings: BuildSettings) -> Self:
        return cls(settings.top_k, settings.grades, settings.grade_thresholds)

    @property
    def replaces_scores(self) -> bool:
        return bool(self.top_k or self.grades)


@dataclass(frozen=True)
class GraphOptions:
    """Which graphs to make, how to rewrite them, and the accuracy that they must keep."""

    precisions: tuple[Precision, ...]
    outputs: OutputOptions
    quantize: QuantizeSettings
    accuracy: AccuracySettings
    # Whether INT8 is there only by default, so that a model with nothing to quantise goes without.
    int8_is_optional: bool = False

    def budget(self, *, quantised: bool) -> Budget:
        """FP8 is held to INT8's budget, and BF16 to FP16's."""
        return self.accuracy.int8 if quantised else self.accuracy.fp16

"""The `[quantize]` and `[accuracy]` settings: how graphs are rewritten, and what they must keep."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, PositiveInt

from trtguard.core.config.section import OptionalPath, Section

Share = Annotated[float, Field(ge=0, le=1)]
OutputKind = Literal[
    "classes", "tokens", "embedding", "mask", "detections", "boxes", "scores", "labels", "values",
    "ignore",
]  # fmt: skip


class QuantizeSettings(Section):
    method: Literal["entropy", "max", "percentile", "mse"] | None = None
    """Pin the calibration method. By default `calibrate` uses entropy and `build` the best."""
    search: bool = True
    """Tune and repair the graphs. When false, each is rewritten plainly and measured once."""
    exclude: tuple[str, ...] = ()
    """Patterns of node names to keep out of INT8 and FP8."""
    keep_fp32: tuple[str, ...] = ()
    """Patterns of node names to keep in FP32 in every precision."""
    spare_share: Share | None = None
    """The most work to keep out of INT8 within the budget. By default 5%, and any slow layers."""
    synthetic_headroom: Annotated[float, Field(ge=1, le=8)] = 3.0
    """How much wider than on synthetic pictures the deepest layers' ranges are made."""
    min_int8_share: Share = 0.1
    """The least share of an INT8 or FP8 engine's multiply-accumulates that is in that type."""


class Int8Budget(Section):
    snr_db: FiniteFloat = 12.0
    """The least signal-to-noise ratio of each output, in decibels."""
    group_snr_db: FiniteFloat = 10.0
    """The same for each part of an output, such as scores beside boxes."""
    centred_snr_db: FiniteFloat = 3.0
    """The same for each part, against how much it varies from sample to sample."""
    centred_cosine: Share = 0.9
    """The least cosine to FP32, after removing what all samples have in common."""
    clear_top1_agreement: Share = 0.9
    """The least share of clear decisions that must be FP32's."""
    top1_agreement: Share | None = None
    """The same for all decisions, near ties included. Set it when you evaluate on real data."""
    token_agreement: Share = 0.9
    """The least share of a sequence's clear tokens or steps that must be FP32's."""
    detection_recall: Share = 0.9
    """The least share of FP32's confident detections that must be found, by class and IoU."""
    detection_precision: Share = 0.9
    """The least share of confident detections that FP32 must have too."""
    box_overlap: Share = 0.6
    """The least mean IoU of each box with FP32's, confident or not."""
    sample_distances: Share = 0.75
    """How well the distances between different samples' embeddings must be kept."""
    mask_overlap: Share = 0.8
    """The least intersection over union with FP32's masks."""
    class_overlap: Share = 0.6
    """The same for the worst class of a mask, however small, without near ties."""
    label_agreement: Share = 0.5
    """The least share of integer outputs, such as top-k classes and grades, that are FP32's."""


class Fp16Budget(Int8Budget):
    snr_db: FiniteFloat = 25.0
    group_snr_db: FiniteFloat = 20.0
    centred_snr_db: FiniteFloat = 10.0
    centred_cosine: Share = 0.98
    clear_top1_agreement: Share = 0.98
    token_agreement: Share = 0.98
    detection_recall: Share = 0.97
    detection_precision: Share = 0.97
    box_overlap: Share = 0.9
    sample_distances: Share = 0.9
    mask_overlap: Share = 0.95
    class_overlap: Share = 0.9
    label_agreement: Share = 0.8


Budget = Int8Budget | Fp16Budget


class AccuracySettings(Section):
    samples: PositiveInt | None = None
    """How many fresh synthetic samples to measure on. By default the kind of input decides."""
    outputs: dict[str, OutputKind] = {}
    """What each output holds, where its values do not tell. "ignore" is signed as not checked."""
    metric: OptionalPath = None
    """A reviewed Python file with a metric of your own. The provenance has its digest."""
    int8: Int8Budget = Field(default_factory=Int8Budget.model_construct)
    """What an INT8 or FP8 graph or engine must keep of FP32's results."""
    fp16: Fp16Budget = Field(default_factory=Fp16Budget.model_construct)
    """What an FP16, BF16 or FP32 graph or engine must keep."""

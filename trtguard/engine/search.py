"""The INT8 graph: the first plan that meets the budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import onnx_ir as ir

from trtguard.core.config import Config
from trtguard.core.evidence import Method
from trtguard.engine.fp16 import marked
from trtguard.engine.layers import Layer, Work
from trtguard.engine.passes.editing import read, tensor_of
from trtguard.engine.passes.half import ToHalf
from trtguard.engine.passes.qdq import InsertQdq, Int8Weight, scale_for
from trtguard.engine.reference import Reference, Score
from trtguard.engine.subject import Subject

if TYPE_CHECKING:
    from trtguard.calib.samples import Samples
    from trtguard.engine.ranges import Ranges


@dataclass(frozen=True)
class Found:
    model: ir.Model
    score: Score
    method: Method
    int8: frozenset[str]
    steps: tuple[str, ...]


def search_int8(
    subject: Subject,
    layers: Sequence[Layer],
    kept_fp32: frozenset[str],
    work: Work,
    ranges: Ranges,
    tuning: Samples,
    reference: Reference,
    config: Config,
) -> Found:
    weights = {}
    for layer in layers:
        if layer.weight is not None:
            array = read(tensor_of(subject.model.graph.node(layer.name).inputs[layer.weight]))
            others = tuple(axis for axis in range(array.ndim) if axis != layer.axis)
            scales = scale_for(
                np.abs(array).max(others, keepdims=True), wide=layer.name in kept_fp32
            )
            values = np.rint(array / scales).clip(-127, 127).astype(np.int8)
            weights[layer.name] = Int8Weight(
                values, scales.reshape(() if layer.axis is None else -1)
            )
    methods: list[Method] = ["entropy", "mse", "percentile", "max"]
    for method in [config.quantize.method] if config.quantize.method else methods:
        model = marked(subject.model, kept_fp32)
        ir.passes.Sequential(InsertQdq(layers, ranges.of(method), weights), ToHalf())(model)
        score = subject.score(model, reference, "Measuring INT8")
        if score.meets(config.accuracy.int8):
            break
    return Found(model, score, method, frozenset(layer.name for layer in layers), ())

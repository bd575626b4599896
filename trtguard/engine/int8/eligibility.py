"""Whether a model has enough to quantise for an INT8 or FP8 graph. It takes no tuning to tell."""

from collections.abc import Collection

import onnx_ir as ir

from trtguard.engine.fp16.overflow import size_arithmetic
from trtguard.engine.graph.layers import Layer, find_layers, is_quantised
from trtguard.engine.graph.mac_counts import MacCounts
from trtguard.engine.graph.quantised_types import QuantisedType

_LAYERS = "Conv, ConvTranspose, Gemm or MatMul"


def has_int8_layers(model: ir.Model) -> bool:
    """Whether any layer of a prepared model can run in INT8. The model is not run."""
    return is_quantised(model) or bool(allowed_layers(model, ()))


def allowed_layers(model: ir.Model, excluded: Collection[str]) -> list[Layer]:
    """The layers that can run in INT8 without rounding an index, or an excluded node's input."""
    barred, layers = {*excluded, *size_arithmetic(model)}, find_layers(model)
    return [layer for layer in layers if not any(site.node in barred for site in layer.sites)]


def why_not_quantised(
    model: ir.Model,
    kind: QuantisedType,
    excluded: Collection[str],
    work: MacCounts,
    least_share: float,
) -> str | None:
    """A sentence on why no graph can have `least_share` of its work in a type, if none can."""
    if is_quantised(model):
        share = work.shares_by_precision(model)[kind.precision]
    elif layers := allowed_layers(model, excluded):
        share = work.share(layer.name for layer in layers)
    else:
        unnamed = ' that "quantize.exclude" does not name' if excluded else ""
        return (
            f"No layer of the model can run in {kind}: that takes a {_LAYERS} in the main "
            f"graph{unnamed}."
        )
    if share >= max(least_share, 1e-9):
        return None
    return (
        f"Only {share:.1%} of the model's multiply-accumulates can run in {kind}, and "
        f'"quantize.min_int8_share" asks for {least_share:.0%}.'
    )

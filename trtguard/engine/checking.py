"""What is wrong with the settings that name a graph's outputs, nodes and precisions."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import onnx_ir as ir

from trtguard.core.errors import AccuracyError, UsageError
from trtguard.core.obstacles import Obstacle
from trtguard.core.record import QUANTISED
from trtguard.engine.fp16.search import has_fp16_nodes
from trtguard.engine.graph.editing import name_of
from trtguard.engine.int8.eligibility import has_int8_layers
from trtguard.engine.options import GraphOptions
from trtguard.engine.passes.top_k_outputs import score_outputs


def settings_obstacles(model: ir.Model, name: str, options: GraphOptions) -> Iterator[Obstacle]:
    """The faults that a prepared model shows without being run."""
    outputs = [name_of(value) for value in model.graph.outputs]
    for unknown in sorted(options.accuracy.outputs.keys() - set(outputs)):
        message = f'"accuracy.outputs" names "{unknown}", and the outputs of {name} are '
        yield Obstacle(UsageError(f"{message}{', '.join(outputs)}. Correct the name."))
    nodes = [name_of(node) for node in model.graph.all_nodes()]
    yield from _unmatched(nodes, options.quantize.keep_fp32, "quantize.keep_fp32")
    yield from _unmatched(nodes, options.quantize.exclude, "quantize.exclude")
    if options.outputs.replaces_scores:
        try:
            score_outputs(model, options.outputs)
        except UsageError as error:
            yield Obstacle(error)
    yield from _unreachable(model, name, options)


def matches_node(pattern: str, name: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _unmatched(nodes: Sequence[str], patterns: Sequence[str], setting: str) -> Iterator[Obstacle]:
    example = f' Its nodes have names such as "{nodes[len(nodes) // 2]}".' if nodes else ""
    for pattern in patterns:
        if not any(matches_node(pattern, node) for node in nodes):
            message = f'"{setting}" holds "{pattern}", which matches no node of the model.'
            yield Obstacle(UsageError(f"{message}{example} Correct or remove the pattern."))


def _unreachable(model: ir.Model, name: str, options: GraphOptions) -> Iterator[Obstacle]:
    """A precision that the model has no work for. Its engine would be one only in name."""
    has_int8 = has_int8_layers(model)
    halves, quantised = (
        " or ".join(each.upper() for each in options.precisions if each in kinds)
        for kinds in (("fp16", "bf16"), QUANTISED)
    )
    if halves and not (has_int8 or has_fp16_nodes(model)):
        cause, instead = f"No node of {name} can run in {halves}", "fp32"
    elif quantised and not (has_int8 or options.int8_is_optional):
        cause = (
            f"No layer of {name} can run in {quantised}: that takes a Conv, ConvTranspose, Gemm or "
            "MatMul in the main graph"
        )
        instead = "fp16"
    else:
        return
    error = AccuracyError(f"{cause}. Build with --precision {instead}.")
    yield Obstacle(error, {("build", "precision"): [instead]})

"""The tensors whose channels can be rescaled for free, in the convolutions around them.

A ReLU, a pooling or a sum of residuals gives `gain * y` for `gain * x`. So the convolutions that
write such tensors can take a positive gain for each channel, and those that read them can undo it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import (
    Array,
    Editor,
    derived,
    inputs_of,
    output_axis,
    producer_op,
    tensor_of,
)
from trtguard.engine.passes.folding import for_input_channels, is_scalable, scale_outputs

# These carry a gain from their first input to their result.
_CARRIERS = frozenset(
    {"AveragePool", "GlobalAveragePool", "LeakyRelu", "MaxPool", "PRelu", "Relu", "Resize"}
)
_GATES = ("HardSigmoid", "Sigmoid")


@dataclass(frozen=True)
class ChannelSpace:
    values: list[ir.Value] = field(default_factory=list)
    writers: list[ir.Node] = field(default_factory=list)
    readers: list[ir.Node] = field(default_factory=list)

    def rescale(self, editor: Editor, gain: Array) -> None:
        """Multiply each channel of the space's tensors. What the model computes stays the same."""
        gain = gain.astype(np.float32)
        for node in self.writers:
            scale_outputs(editor, node, gain, np.zeros_like(gain))
        for node in self.readers:
            divisor = for_input_channels(gain, node)
            weight = derived(tensor_of(node.inputs[1]), partial(_divided, by=divisor))
            node.replace_input_with(1, editor.constant(f"{node.name}/equalised", weight))


def channel_spaces(model: ir.Model, watched: Collection[str]) -> Iterator[ChannelSpace]:
    """The spaces of the main graph that hold no output, and none of the `watched` tensors."""
    seen: set[ir.Value] = set()
    for node in model.graph:
        if node.op_type == "Conv" and node.outputs[0] not in seen:
            space, is_closed = _space_around(node.outputs[0], model.graph, seen)
            is_hidden = not any(x.is_graph_output() or x.name in watched for x in space.values)
            if is_closed and is_hidden and space.readers and len(_layouts(space)) == 1:
                yield space


def _divided(weight: Array, by: Array) -> Array:
    return weight / by


def _space_around(
    start: ir.Value, graph: ir.Graph, seen: set[ir.Value]
) -> tuple[ChannelSpace, bool]:
    """All tensors that must share one's gains, and whether only convolutions see their scale."""
    space, front, is_closed = ChannelSpace(), [start], True
    while front:
        if (value := front.pop()) in seen:
            continue
        seen.add(value)
        space.values.append(value)
        source = value.producer()
        if source and (carried := _carried(source, graph)):
            front += carried.values()
        elif source and _is_convolution(source, graph, ("Conv", "ConvTranspose")):
            space.writers.append(source)
        else:
            is_closed = False
        for user, index in value.uses():
            if index in _carried(user, graph):
                front.append(user.outputs[0])
            elif index == 0 and _is_convolution(user, graph, ("Conv",)):
                space.readers.append(user)
            elif user.op_type != "Shape":
                is_closed = False
    return space, is_closed


def _carried(node: ir.Node, graph: ir.Graph) -> Mapping[int, ir.Value]:
    """By position, the inputs whose gain a node passes on. It takes them all to have the same."""
    if node.graph is not graph or node.domain or len(node.outputs) != 1:
        return {}
    inputs = dict(enumerate(inputs_of(node)))
    if node.op_type == "Mul":  # Squeeze-and-excitation: a tensor times a gate.
        gated = {i: value for i, value in inputs.items() if producer_op(value) not in _GATES}
        return gated if len(gated) == 1 else {}
    return inputs if node.op_type == "Add" else {0: inputs[0]} if node.op_type in _CARRIERS else {}


def _is_convolution(node: ir.Node, graph: ir.Graph, operators: Collection[str]) -> bool:
    is_plain = node.graph is graph and not node.domain
    return is_plain and node.op_type in operators and is_scalable(node)


def _layouts(space: ChannelSpace) -> set[tuple[int, int]]:
    """The rank and the channels that each convolution takes the tensors to have."""
    layouts = set()
    for node in space.writers:
        sizes = tensor_of(node.inputs[1]).shape.numpy()
        layouts.add((len(sizes), sizes[output_axis(node)]))
    for node in space.readers:
        sizes = tensor_of(node.inputs[1]).shape.numpy()
        layouts.add((len(sizes), sizes[1] * node.attributes.get_int("group", 1)))
    return layouts

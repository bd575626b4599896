"""The multiply-accumulates of one layer, from the shapes that it sees."""

import math
from collections.abc import Sequence

import onnx_ir as ir

QUANTISABLE_OPERATORS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_RECURRENT = ("GRU", "LSTM", "RNN")
COUNTED_OPERATORS = (*QUANTISABLE_OPERATORS, *_RECURRENT, "Einsum")


def layer_macs(node: ir.Node, inputs: Sequence[Sequence[int]], output: Sequence[int]) -> float:
    """`inputs` has the shapes of the node's first three inputs."""
    data, weight, recurrence = inputs
    if node.op_type == "Conv":
        return math.prod(output) * math.prod(weight[1:])
    if node.op_type == "ConvTranspose":
        return math.prod(data) * math.prod(weight[1:])
    if node.op_type in _RECURRENT:
        return math.prod(data[:2]) * (math.prod(weight) + math.prod(recurrence))
    if node.op_type == "Gemm":
        return output[0] * math.prod(weight)
    if node.op_type == "MatMul":
        return math.prod(output) * data[-1]
    # Einsum: exact for a plain matrix product, and near enough for one with batch axes.
    return math.sqrt(math.prod(data) * math.prod(weight) * math.prod(output))

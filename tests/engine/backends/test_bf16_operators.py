"""Every operator that the BF16 rewrite narrows, through the real TensorRT-RTX."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.models import Net
from trtguard.engine.graph.sessions import write
from trtguard.engine.passes.fp16_conversion import ToBf16
from trtguard.engine.passes.prepare import load_prepared

trt = pytest.importorskip("tensorrt_rtx")


def ints(*values):
    return np.array(values, np.int64)


ONES = np.ones((4, 4, 1, 1), np.float32)
PICKS = np.zeros((1, 4, 4, 4), np.int64)
POOL = {"kernel_shape": [2, 2]}
UNARY = "Abs Erf Flatten Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LeakyRelu Neg"
UNARY += " ReduceMax ReduceMean ReduceMin Relu Sigmoid Softmax Squeeze Tanh Transpose"
# The inputs after the first, and the attributes. "x" stands for the first input again.
OPERATORS = {name: ([], {}) for name in UNARY.split()}
OPERATORS |= {name: (["x"], {}) for name in ("Add", "Div", "MatMul", "Max", "Min", "Mul", "Sub")}
OPERATORS |= {
    "AveragePool": ([], POOL),
    "Clip": ([np.float32(0), np.float32(6)], {}),
    "Concat": (["x"], {"axis": 1}),
    "Conv": ([ONES, ONES[0].ravel()], {}),
    "ConvTranspose": ([ONES, ONES[0].ravel()], {}),
    "DepthToSpace": ([], {"blocksize": 2}),
    "Einsum": (["x"], {"equation": "abij,abjk->abik"}),
    "Expand": ([ints(2, 4, 4, 4)], {}),
    "Gather": ([ints(0, 2)], {"axis": 1}),
    "GatherElements": ([PICKS], {"axis": 1}),
    "GatherND": ([ints(0, 1)[None]], {}),
    "LayerNormalization": ([ONES[0].ravel(), ONES[0].ravel()], {}),
    "MaxPool": ([], POOL),
    "Pad": ([ints(0, 0, 1, 1, 0, 0, 1, 1), np.float32(2)], {}),
    "PRelu": ([ONES[0]], {}),
    "Reshape": ([ints(4, 16)], {}),
    "Resize": (["", np.float32([1, 1, 2, 2])], {"mode": "linear"}),
    "Slice": ([ints(1), ints(3), ints(1)], {}),
    "SpaceToDepth": ([], {"blocksize": 2}),
    "Tile": ([ints(1, 2, 1, 1)], {}),
    "Unsqueeze": ([ints(0)], {}),
}


def builds(operators):
    net = Net(opset=20)
    x = net.conv(net.input("input", [1, 4, 4, 4]), 4, 4)
    for name in operators:
        others, attributes = OPERATORS[name]
        inputs = (x if isinstance(each, str) and each == "x" else each for each in others)
        net.output(net.op(name, x, *inputs, **attributes), name, None)
    write(ToBf16()(load_prepared(net.save("model.onnx"))).model, Path("bf16.onnx"))
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, config = trt.OnnxParser(network, logger), builder.create_builder_config()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    is_parsed = parser.parse_from_file("bf16.onnx")
    return is_parsed and builder.build_serialized_network(network, config) is not None


def test_tensorrt_builds_the_bf16_graph_of_every_common_operator():
    assert builds(OPERATORS), [name for name in OPERATORS if not builds([name])]

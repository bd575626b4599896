"""Small ONNX models with seeded random weights. Each builder saves to a path and returns it."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


class Net:
    """`net.op("Relu", x)` adds a node and returns its output's name. Arrays become weights."""

    def __init__(self, seed=0, opset=17):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.weights, self.inputs, self.outputs = [], [], [], []

    def input(self, name, shape, kind=FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, array, name=None):
        name = name or f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def normal(self, *shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def op(self, op, *inputs, name=None, **attributes):
        name = name or f"{op.lower()}{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def conv(self, x, inputs, outputs, size=3, *, group=1, name=None, **attributes):
        fan = inputs // group * size * size
        kernel = self.normal(outputs, inputs // group, size, size, scale=(2 / fan) ** 0.5)
        bias = self.normal(outputs, scale=0.1)
        pads = [size // 2] * 4
        return self.op("Conv", x, kernel, bias, name=name, pads=pads, group=group, **attributes)

    def gemm(self, x, inputs, outputs, name=None):
        weight = self.normal(outputs, inputs, scale=inputs**-0.5)
        return self.op("Gemm", x, weight, self.normal(outputs, scale=0.1), name=name, transB=1)

    def linear(self, x, inputs, outputs, name=None):
        product = self.op("MatMul", x, self.normal(inputs, outputs, scale=inputs**-0.5), name=name)
        return self.op("Add", product, self.normal(outputs, scale=0.1))

    def subgraph(self, build, inputs=(), passed_on=()):
        """Move the nodes that `build` adds into a graph that gives its result, or its results."""
        before = len(self.nodes)
        built = build()
        names = [built] if isinstance(built, str) else built
        for index, node in enumerate(nodes := self.nodes[before:]):
            node.name = f"{names[0]}/{index}"
        del self.nodes[before:]
        results = [helper.make_tensor_value_info(name, FLOAT, None) for name in names]
        return helper.make_graph(nodes, names[0], list(inputs), [*passed_on, *results])

    def output(self, value, name, shape, kind=FLOAT):
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if item == value else item for item in names]
        self.outputs.append(helper.make_tensor_value_info(name, kind, shape))
        return self

    def proto(self):
        graph = helper.make_graph(self.nodes, "net", self.inputs, self.outputs, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        version = max(helper.find_min_ir_version_for(opsets), 4)
        return helper.make_model(graph, opset_imports=opsets, ir_version=version)

    def save(self, path, **options):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(self.proto(), path, **options)
        return Path(path)


def classifier(path="model.onnx", *, batch="batch", size=32, channels=3, classes=10, **options):
    """A residual CNN: `input` [batch, channels, size, size] gives `logits` [batch, classes]."""
    net = Net()
    x = net.input("input", [batch, channels, size, size])
    x = net.op("Relu", net.conv(x, channels, 16, name="stem", strides=[2, 2]))
    y = net.conv(net.op("Relu", net.conv(x, 16, 16, name="first")), 16, 16, name="second")
    x = net.op("Relu", net.op("Add", y, x, name="sum"))
    x = net.op("Flatten", net.op("GlobalAveragePool", x, name="pool"))
    net.output(net.gemm(x, 16, classes, name="head"), "logits", [batch, classes])
    return net.save(path, **options)


def tabular(path="model.onnx", *, batch="batch", features=4, classes=3, **options):
    """A perceptron: `input` [batch, features] gives `logits` [batch, classes]."""
    net = Net()
    x = net.op("Relu", net.gemm(net.input("input", [batch, features]), features, 32, name="first"))
    x = net.op("Relu", net.gemm(x, 32, 32, name="second"))
    net.output(net.gemm(x, 32, classes, name="head"), "logits", [batch, classes])
    return net.save(path, **options)


def segmenter(path="model.onnx", *, channels=1):
    """A small U-Net: `input` [batch, channels, height, width] gives `mask` probabilities."""
    net = Net()
    x = net.input("input", ["batch", channels, "height", "width"])
    skip = net.op("Relu", net.conv(x, channels, 8, name="down"))
    x = net.op("MaxPool", skip, kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Relu", net.conv(x, 8, 16, name="middle"))
    x = net.op("ConvTranspose", x, net.normal(16, 8, 2, 2, scale=0.3), name="up", strides=[2, 2])
    x = net.conv(net.op("Concat", x, skip, axis=1, name="join"), 16, 1, name="head")
    return net.output(net.op("Sigmoid", x), "mask", ["batch", 1, "height", "width"]).save(path)


def encoder(path="model.onnx", *, vocabulary=1000, width=32):
    """One transformer block: `input_ids` and `attention_mask` give `embedding` [batch, width]."""
    net = Net()
    ids = net.input("input_ids", ["batch", "sequence"], INT64)
    mask = net.op("Cast", net.input("attention_mask", ["batch", "sequence"], INT64), to=FLOAT)
    hidden = net.op("Mul", net.op("Sub", np.float32(1), mask), np.finfo(np.float32).min)
    x = net.op("Gather", net.normal(vocabulary, width), ids)
    query, key, value = (net.linear(x, width, width, name) for name in ("query", "key", "value"))
    scores = net.op("MatMul", query, net.op("Transpose", key, perm=[0, 2, 1]), name="scores")
    scores = net.op("Mul", scores, np.float32(width**-0.5))
    scores = net.op("Add", scores, net.op("Unsqueeze", hidden, np.array([1])), name="masked")
    context = net.op("MatMul", net.op("Softmax", scores, name="weights"), value, name="context")
    x = net.op("Add", x, net.linear(context, width, width, "project"))
    x = net.op("LayerNormalization", x, np.ones(width, np.float32), np.zeros(width, np.float32))
    y = net.op("Relu", net.linear(x, width, 4 * width, "expand"))
    x = net.op("Add", x, net.linear(y, 4 * width, width, "reduce"))
    first = net.op("Gather", x, np.array(0), axis=1)
    return net.output(first, "embedding", ["batch", width]).save(path)

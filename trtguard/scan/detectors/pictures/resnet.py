"""Assembles one of timm's ResNets from its weights as an ONNX graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from trtguard.core.graph_builder import GraphBuilder


def assemble(
    weights: Mapping[str, NDArray[Any]], name: str, size: Sequence[str | int]
) -> onnx.ModelProto:
    """A model from `input` to `logits` as PyTorch exports it, with batch normalisation folded."""
    graph = GraphBuilder()

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return graph.convolve(x, kernel, bias, stride, name=conv)

    def residual_block(x: str, block: str, stride: int) -> str:
        depth = 3 if f"{block}.conv3.weight" in weights else 2
        y = x
        for i in range(1, depth + 1):
            y = convolve(y, f"{block}.conv{i}", f"{block}.bn{i}", stride if i == depth - 1 else 1)
            y = graph.node("Relu", y, name=f"{block}.act{i}") if i < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        total = graph.node("Add", y, x, name=f"{block}.add")
        return graph.node("Relu", total, name=f"{block}.act{depth}")

    x = graph.node("Relu", convolve("input", "conv1", "bn1", 2), name="act1")
    x = graph.node("MaxPool", x, name="maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in range(1, 5):
        index = 0
        while f"layer{layer}.{index}.conv1.weight" in weights:
            x = residual_block(x, f"layer{layer}.{index}", 2 if layer > 1 and index == 0 else 1)
            index += 1
    x = graph.node("GlobalAveragePool", x, name="global_pool")
    x = graph.node("Flatten", x, name="flatten")
    head = [graph.constant(weights[key], name=key) for key in ("fc.weight", "fc.bias")]
    graph.node("Gemm", x, *head, name="fc", output="logits", transB=1)
    return graph.model(name, {"input": ["batch", 3, *size]}, {"logits": ["batch", 1000]})

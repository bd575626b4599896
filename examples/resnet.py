"""Assemble timm's pretrained ResNet-18 or ResNet-50 as an ONNX model, without PyTorch.

python -m examples.resnet resnet18 resnet18.onnx
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


def resnet(name: str) -> onnx.ModelProto:
    """The graph that PyTorch exports: batch normalisation folded, and a dynamic batch axis."""
    weights = load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(op: str, path: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(op, inputs, [f"{path}/output"], path, **attributes))
        return f"{path}/output"

    def constant(path: str, array: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(array.astype(np.float32), path))
        return path

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        inputs = x, constant(f"{conv}.weight", kernel), constant(f"{conv}.bias", bias)
        size = kernel.shape[-1]
        geometry = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return node("Conv", conv, *inputs, **geometry)

    def residual_block(x: str, block: str, stride: int) -> str:
        depth = 3 if f"{block}.conv3.weight" in weights else 2
        y = x
        for i in range(1, depth + 1):
            y = convolve(y, f"{block}.conv{i}", f"{block}.bn{i}", stride if i == depth - 1 else 1)
            y = node("Relu", f"{block}.act{i}", y) if i < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return node("Relu", f"{block}.act{depth}", node("Add", f"{block}.add", y, x))

    x = node("Relu", "act1", convolve("input", "conv1", "bn1", 2))
    x = node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in range(1, 5):
        index = 0
        while f"layer{layer}.{index}.conv1.weight" in weights:
            x = residual_block(x, f"layer{layer}.{index}", 2 if layer > 1 and index == 0 else 1)
            index += 1
    x = node("Flatten", "flatten", node("GlobalAveragePool", "global_pool", x))
    head = [constant(key, weights[key]) for key in ("fc.weight", "fc.bias")]
    nodes.append(helper.make_node("Gemm", [x, *head], ["logits"], "fc", transB=1))

    image = helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])
    graph = helper.make_graph(nodes, name, [image], [logits], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(resnet(sys.argv[1]), Path(sys.argv[2]))

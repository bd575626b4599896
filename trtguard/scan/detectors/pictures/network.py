"""Putting a small convolutional network together from its weights, and running one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Floats = NDArray[np.float32]


@dataclass
class Network:
    """An ONNX graph under construction. Each step returns the name of its result."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)

    def step(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"step{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def convolve(
        self, x: str, kernel: Floats, bias: Floats, stride: int = 1, group: int = 1
    ) -> str:
        weights = self.constant(kernel), self.constant(bias)
        pads = [kernel.shape[-1] // 2] * 4
        return self.step("Conv", x, *weights, strides=[stride] * 2, pads=pads, group=group)

    def serialise(self, outputs: list[str]) -> bytes:
        """The model, whose one input is a batch of pictures named "input"."""
        shape: list[str | int] = ["batch", 3, "height", "width"]
        inputs = [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, shape)]
        results = [helper.make_tensor_value_info(o, onnx.TensorProto.FLOAT, None) for o in outputs]
        graph = helper.make_graph(self.nodes, "network", inputs, results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def open_session(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A plan is kept for each input size, and pictures come in every size.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def signed(pixels: NDArray[np.uint8]) -> Floats:
    """One picture as a batch, channels first, from -1 to 1."""
    batch = np.array([cv2.split(pixels)], np.float32)
    batch *= 2 / 255
    batch -= 1
    return batch

"""Building an ONNX model from pretrained weights, node by node, without PyTorch."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_Shapes: TypeAlias = Mapping[str, Sequence[str | int] | None]


class GraphBuilder:
    """Collects nodes and constants. Each method that adds one returns the name of its tensor."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(
        self, operator: str, *inputs: str, name: str = "", output: str = "", **attributes: Any
    ) -> str:
        output = output or (f"{name}/output" if name else f"{operator}_{len(self._nodes)}_out")
        name = name or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], name, **attributes))
        return output

    def constant(self, value: Any, dtype: type = np.float32, name: str = "") -> str:
        name = name or f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def convolve(
        self,
        x: str,
        kernel: NDArray[Any],
        bias: NDArray[Any],
        stride: int = 1,
        *,
        name: str = "",
        **attributes: Any,
    ) -> str:
        """A square convolution, padded so that a stride of 1 keeps the size."""
        size = kernel.shape[-1]
        attributes |= {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        weight = self.constant(kernel, name=name and f"{name}.weight")
        offset = self.constant(bias, name=name and f"{name}.bias")
        return self.node("Conv", x, weight, offset, name=name, **attributes)

    def model(
        self, name: str, inputs: _Shapes, outputs: _Shapes, input_type: int = TensorProto.FLOAT
    ) -> onnx.ModelProto:
        """The finished model, given each input's and output's shape. The outputs are float."""
        graph = helper.make_graph(
            self._nodes,
            name,
            [helper.make_tensor_value_info(n, input_type, s) for n, s in inputs.items()],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()],
            self._constants,
        )
        versions = {"": 17} | {node.domain: 1 for node in self._nodes if node.domain}
        opsets = [helper.make_opsetid(*opset) for opset in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

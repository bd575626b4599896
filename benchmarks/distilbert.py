"""Assembles a DistilBERT from its safetensors weights as an ONNX graph, with any head."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from trtguard.core.graph_builder import GraphBuilder

_HEADS = 12


class TransformerBuilder(GraphBuilder):
    """Adds a transformer's layers by their names in `weights`."""

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        super().__init__()
        self.weights = weights

    def weight(self, name: str) -> str:
        return self.constant(self.weights[name], name=name)

    def linear(self, x: str, layer: str) -> str:
        """The fully connected layer whose weights are `<layer>.weight` and `<layer>.bias`."""
        matrix = self.weights[f"{layer}.weight"]
        product = self.node("MatMul", x, self.constant(matrix.T, name=f"{layer}.weight"))
        return self.node("Add", product, self.weight(f"{layer}.bias"))

    def norm(self, x: str, layer: str) -> str:
        scale, bias = self.weight(f"{layer}.weight"), self.weight(f"{layer}.bias")
        return self.node("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-12)


# Takes the encoder's output, batch x sequence x width, and gives the logits.
Head: TypeAlias = Callable[[TransformerBuilder, str], str]


def assemble(
    weights: Mapping[str, NDArray[Any]],
    head: Head,
    logits_shape: Sequence[str | int],
) -> onnx.ModelProto:
    """A model from `input_ids` and `attention_mask`, both batch x sequence, to `logits`."""
    graph = TransformerBuilder(weights)
    graph.node("Identity", head(graph, _encoder(graph)), name="output", output="logits")
    inputs = dict.fromkeys(("input_ids", "attention_mask"), ("batch", "sequence"))
    return graph.model("distilbert", inputs, {"logits": logits_shape}, TensorProto.INT64)


def _encoder(graph: TransformerBuilder) -> str:
    embeddings = "distilbert.embeddings"
    length = graph.node("Shape", "input_ids", start=1)
    table = graph.weight(f"{embeddings}.position_embeddings.weight")
    positions = graph.node("Slice", table, graph.constant([0], np.int64), length)
    words = graph.node("Gather", graph.weight(f"{embeddings}.word_embeddings.weight"), "input_ids")
    x = graph.norm(graph.node("Add", words, positions), f"{embeddings}.LayerNorm")

    kept = graph.node("Cast", "attention_mask", to=TensorProto.FLOAT)
    kept = graph.node("Unsqueeze", kept, graph.constant([1, 2], np.int64))
    mask = graph.node("Mul", graph.node("Sub", kept, graph.constant(1)), graph.constant(1e4))

    for index in range(sum(name.endswith("q_lin.weight") for name in graph.weights)):
        layer = f"distilbert.transformer.layer.{index}"
        attended = _attention(graph, x, mask, f"{layer}.attention")
        x = graph.norm(graph.node("Add", attended, x), f"{layer}.sa_layer_norm")
        fed = graph.linear(_gelu(graph, graph.linear(x, f"{layer}.ffn.lin1")), f"{layer}.ffn.lin2")
        x = graph.norm(graph.node("Add", fed, x), f"{layer}.output_layer_norm")
    return x


def _attention(graph: TransformerBuilder, x: str, mask: str, layer: str) -> str:
    width = len(graph.weights[f"{layer}.q_lin.bias"])
    split = graph.constant([0, 0, _HEADS, width // _HEADS], np.int64)

    def project(part: str, order: list[int]) -> str:
        heads = graph.node("Reshape", graph.linear(x, f"{layer}.{part}_lin"), split)
        return graph.node("Transpose", heads, perm=order)

    scores = graph.node("MatMul", project("q", [0, 2, 1, 3]), project("k", [0, 2, 3, 1]))
    scores = graph.node("Mul", scores, graph.constant((width // _HEADS) ** -0.5))
    attention = graph.node("Softmax", graph.node("Add", scores, mask), axis=-1)
    mixed = graph.node("MatMul", attention, project("v", [0, 2, 1, 3]))
    mixed = graph.node("Transpose", mixed, perm=[0, 2, 1, 3])
    joined = graph.node("Reshape", mixed, graph.constant([0, 0, width], np.int64))
    return graph.linear(joined, f"{layer}.out_lin")


def _gelu(graph: TransformerBuilder, x: str) -> str:
    curve = graph.node("Erf", graph.node("Div", x, graph.constant(2**0.5)))
    gated = graph.node("Mul", x, graph.node("Add", curve, graph.constant(1)))
    return graph.node("Mul", gated, graph.constant(0.5))

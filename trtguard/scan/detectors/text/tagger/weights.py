"""Joins the downloaded encoder and the shipped weights into what the tagger runs, in INT8.

The only sums here are of whole numbers, which are exact in any order. So every machine gets the
same bytes, whatever its BLAS.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from trtguard.core.graph_builder import GraphBuilder
from trtguard.scan.detectors.text.tagger.table import packed, quantized

_HEADS = 12
# Weights get 7 bits, because with 8 the integer kernels of CPUs without VNNI saturate.
_WEIGHT_LEVELS = 63
_ROWS_AT_ONCE = 8192
_MICROSOFT = "com.microsoft"


def embedding_table(encoder: Path) -> bytes:
    return b"".join(map(packed, _embeddings(encoder)))


def screen_table(encoder: Path, screen: Path) -> bytes:
    """Each embedding, scaled to a mean square of 1, under the screen's projection."""
    weights = load_file(screen)

    def projected(rows: NDArray[Any]) -> NDArray[Any]:
        levels = quantized(rows)[0].astype(np.float64)
        size = np.sqrt(np.square(levels).sum(axis=1, keepdims=True) / levels.shape[1])
        product = levels @ weights["projection"].T.astype(np.float64)
        return np.asarray(product / size * weights["projection.scale"], np.float32)

    return b"".join(packed(projected(rows)) for rows in _embeddings(encoder))


def _embeddings(encoder: Path) -> Iterator[NDArray[Any]]:
    with safe_open(encoder, "numpy") as file:
        table = file.get_slice("embeddings.word_embeddings.weight")
        count = table.get_shape()[0]
        for start in range(0, count, _ROWS_AT_ONCE):
            yield table[start : min(start + _ROWS_AT_ONCE, count)]


def graph(encoder: Path, adapter: Path) -> bytes:
    """An ONNX model from `embedded`, batch x tokens x width, to each token's `logits`."""
    with safe_open(encoder, "numpy") as file:
        model = _EncoderBuilder(file, load_file(adapter)).built()
    data: bytes = model.SerializeToString(deterministic=True)
    return data


class _EncoderBuilder(GraphBuilder):
    """The layers of a BERT that the adapter has weights for."""

    def __init__(self, encoder: Any, adapter: dict[str, NDArray[Any]]) -> None:
        super().__init__()
        self._frozen, self._adapter = encoder.get_tensor, adapter

    def built(self) -> Any:
        segment = self._frozen("embeddings.token_type_embeddings.weight")[0]
        positions = self.constant(self._frozen("embeddings.position_embeddings.weight") + segment)
        length = self.node("Shape", "embedded", start=1, end=2)
        positions = self.node("Slice", positions, self.constant([0], np.int64), length)
        x = self._add_and_norm("embedded", positions, "embeddings")
        for index in range(sum(name.endswith("query.up") for name in self._adapter)):
            x = self._layer(x, f"encoder.layer.{index}")
        x = self.node("MatMul", x, self.constant(self._adapter["classifier.weight"].T))
        self.node("Add", x, self.constant(self._adapter["classifier.bias"]), output="logits")
        shape = ("batch", "tokens", len(segment))
        return self.model("tagger", {"embedded": shape}, {"logits": None})

    def _layer(self, x: str, name: str) -> str:
        parts = (self._linear(x, f"{name}.attention.self.{p}") for p in ("query", "key", "value"))
        mixed = self.node("MultiHeadAttention", *parts, num_heads=_HEADS, domain=_MICROSOFT)
        mixed = self._linear(mixed, f"{name}.attention.output.dense")
        x = self._add_and_norm(mixed, x, f"{name}.attention.output")
        wide = self.node("Gelu", self._linear(x, f"{name}.intermediate.dense"), domain=_MICROSOFT)
        return self._add_and_norm(self._linear(wide, f"{name}.output.dense"), x, f"{name}.output")

    def _add_and_norm(self, x: str, y: str, name: str) -> str:
        weights = (self._adapter[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total = self.node("Add", x, y)
        return self.node("LayerNormalization", total, *map(self.constant, weights), epsilon=1e-12)

    def _linear(self, x: str, name: str) -> str:
        adapter = self._adapter
        change = adapter[f"{name}.up"].astype(np.float32) @ adapter[f"{name}.down"]
        change *= adapter[f"{name}.up.scale"] * adapter[f"{name}.down.scale"]
        levels, scales = quantized(self._frozen(f"{name}.weight") + change, _WEIGHT_LEVELS)
        # Each token has its own scale, so that no result depends on what else is in the batch.
        peak = self.node("ReduceMax", self.node("Abs", x), axes=[-1])
        peak = self.node("Add", peak, self.constant(1e-9))
        step, zero = self.constant(1 / 127), self.constant(128, np.uint8)
        small = self.node("QuantizeLinear", self.node("Div", x, peak), step, zero)
        inputs = small, self.constant(levels.T, np.int8), step, self.constant(scales), zero
        product = self.node("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT)
        bias = self.constant(adapter[f"{name}.bias"])
        return self.node("Add", self.node("Mul", product, peak), bias)

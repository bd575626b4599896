"""A tiny network that picks the words worth showing to the encoder, which is far slower."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from trtguard.scan.detectors.text.tagger import models
from trtguard.scan.detectors.text.tagger.table import PieceTable
from trtguard.scan.detectors.text.tagger.tokenizer import PADDING, PIECE_BITS

_GAP = np.full(4, PADDING, np.int32)  # As far as the two convolutions see to each side.
_TOKENS_AT_ONCE = 2048


class WordScreen:
    def __init__(self, *, offline: bool) -> None:
        self._weights = load_file(models.SCREEN)
        width = len(self._weights["projection"])
        self._table = PieceTable(models.prepared("screen", offline=offline), width)
        self._kernels = {
            layer: np.ascontiguousarray(self._weights[f"{layer}.weight"].T)
            for layer in ("first", "second")
        }

    def log_odds(
        self, header: NDArray[np.int32], lines: Sequence[NDArray[np.int32]]
    ) -> NDArray[np.float32]:
        """For each token of the lines, those of a name and an address. No line sees another."""
        tokens = np.concatenate([_GAP, *(part for line in lines for part in (line, _GAP))])
        bias = self._weights["first.bias"]
        if len(header):
            bias = bias + self._weights["header.weight"] @ self._table[header].mean(axis=0)
        edges = 2 * len(_GAP)
        odds = [
            self._run(tokens[start : start + _TOKENS_AT_ONCE + edges], bias)
            for start in range(0, len(tokens) - edges, _TOKENS_AT_ONCE)
        ]
        return np.compress(tokens[len(_GAP) : -len(_GAP)] != PADDING, np.concatenate(odds), axis=0)

    def _run(self, tokens: NDArray[np.int32], bias: NDArray[Any]) -> Any:
        x = self._table[tokens] + self._weights["features"][tokens >> PIECE_BITS]
        x = self._convolved(x, "first", bias)
        x = self._convolved(x, "second", self._weights["second.bias"])
        return x @ self._weights["output.weight"].T + self._weights["output.bias"]

    def _convolved(self, x: NDArray[Any], layer: str, bias: NDArray[Any]) -> Any:
        kernel = self._kernels[layer]
        length = len(x) - len(kernel) + 1
        products = (x[shift : shift + length] @ matrix for shift, matrix in enumerate(kernel))
        return np.maximum(sum(products, bias), 0)

"""Runs the adapted encoder, which tells what each token of a short stretch is part of."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from trtguard.core.inference import open_session
from trtguard.scan.detectors.text.tagger import models
from trtguard.scan.detectors.text.tagger.table import PieceTable
from trtguard.scan.detectors.text.tagger.tokenizer import FIRST, LAST, PIECE_BITS

_BATCH_TOKENS = 256
_MOST_REMEMBERED = 4096


class Encoder:
    def __init__(self, *, offline: bool) -> None:
        with safe_open(models.ADAPTER, "numpy") as adapter:
            self._features = adapter.get_tensor("features")
        graph = models.prepared("graph", offline=offline)
        self._session = open_session(
            graph, threads=1, fixed_shapes=False
        )  # A worker for each core.
        self._table = PieceTable(
            models.prepared("embeddings", offline=offline), self._features.shape[1]
        )
        self._remembered: dict[bytes, NDArray[np.float32]] = {}

    def forget(self) -> None:
        self._remembered = {}

    def logits(
        self, header: NDArray[np.int32], windows: Sequence[NDArray[np.int32]]
    ) -> list[NDArray[np.float32]]:
        """For each window, tokens x classes. A window that came lately is not run again."""
        if len(self._remembered) > _MOST_REMEMBERED:
            self.forget()
        known = self._remembered
        rows = [np.concatenate([[FIRST], header, each, [LAST]], dtype=np.int32) for each in windows]
        by_length: dict[int, dict[bytes, NDArray[np.int32]]] = defaultdict(dict)
        for row in rows:
            if (key := row.tobytes()) not in known:
                by_length[len(row)][key] = row
        for length, alike in by_length.items():
            keys, count = [*alike], max(_BATCH_TOKENS // length, 1)
            for batch in (keys[start : start + count] for start in range(0, len(keys), count)):
                tokens = np.stack([alike[key] for key in batch])
                embedded = self._table[tokens] + self._features[tokens >> PIECE_BITS]
                (logits,) = self._session.run(None, {"embedded": embedded})
                known.update(zip(batch, logits, strict=True))
        return [known[row.tobytes()][1 + len(header) : -1] for row in rows]

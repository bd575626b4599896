"""Texts as samples: a table's cells or a file's lines, encoded by the model's tokenizer."""

import numpy as np

from trtguard.calib.data.store import SampleStore, Spool
from trtguard.calib.data.tally import Piece
from trtguard.formats.items import Text
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.model.described import MOST_TOKENS


class TextEncoder:
    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._tokenizer = tokenizer
        self.token_types = Spool()

    def add(self, piece: Piece, text: str, pair: str | None = None) -> bool:
        """Encode a text or a pair of texts, and say whether that made a sample."""
        inp = piece.input
        if not text:
            return False
        if not self._tokenizer:
            raise inp.needs_tokenizer()
        encoded = self._tokenizer.encode(text, max_length=inp.max_length or MOST_TOKENS, pair=pair)
        if encoded.ids:
            piece.token_types = piece.token_types or SampleStore(self.token_types)
            piece.store.add(np.array([encoded.ids], inp.spec.dtype))
            piece.token_types.add(np.array([encoded.type_ids]))
        return bool(encoded.ids)


class LineBinder:
    """Makes a sample of each line of a file that comes in overlapping stretches."""

    def __init__(self, piece: Piece, texts: TextEncoder) -> None:
        self._piece, self._texts, self._held = piece, texts, ""

    def add(self, item: object) -> None:
        if isinstance(item, Text) and not is_cell(item):
            # With no overlap, this is the start of another text.
            rest = item.text[item.overlap :] if item.overlap else f"\n{item.text}"
            *whole, self._held = (self._held + rest).split("\n")
            for line in whole:
                self._texts.add(self._piece, line.strip())

    def finish(self) -> None:
        self._texts.add(self._piece, self._held.strip())


def is_cell(text: Text) -> bool:
    """Whether a stretch of text is part of a table's cell, and not of a file's own lines."""
    return bool(text.context or text.at.column)

"""A Hugging Face tokenizer.json, to encode calibration text and to decode token ids."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tokenizers

from trtguard.core.decoding import decode
from trtguard.core.errors import UsageError, file_errors

_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>", "<|endoftext|>", "</s>")
# tokenizers 1 has no release for Python 3.10. Earlier ones keep their options in the tokenizer.
_IS_VERSION_1 = hasattr(tokenizers, "CompiledTokenizer")


@dataclass(frozen=True)
class Encoded:
    ids: list[int] = field(repr=False)
    type_ids: list[int] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Tokenizer:
    _compiled: Any
    pad_id: int
    vocabulary_size: int

    def encode(self, text: str, *, max_length: int, pair: str | None = None) -> Encoded:
        """The ids with the model's special tokens, cut to `max_length` and not padded."""
        if _IS_VERSION_1:
            given, cut = text if pair is None else (text, pair), tokenizers.Truncation(max_length)
            encoding = self._compiled.encode(given, padding=None, truncation=cut)
        else:
            self._compiled.no_padding()
            self._compiled.enable_truncation(max_length)
            encoding = self._compiled.encode(text, pair)
        return Encoded(encoding.ids, encoding.type_ids)

    def decode(self, ids: Iterable[int]) -> str:
        """The text, without special tokens. Ids outside the vocabulary are left out."""
        known = [int(id) for id in ids if 0 <= id < self.vocabulary_size]
        return str(self._compiled.decode(known))


def load_tokenizer(path: Path, name: str) -> Tokenizer:
    """Load `path`, which messages call `name`."""
    if path.is_dir():
        raise UsageError(f"{name} is a folder. Name the tokenizer.json in it.")
    with file_errors(name):
        data = path.read_bytes()
    try:
        loaded: Any = tokenizers.Tokenizer.from_str(decode(data))
        compiled = loaded.compile() if _IS_VERSION_1 else loaded
    except Exception:
        raise UsageError(
            f"{name} is not a tokenizer.json, or is damaged. Export one with save_pretrained() of "
            "a fast tokenizer."
        ) from None
    candidates = [compiled.token_to_id(token) for token in _PAD_TOKENS]
    stated = loaded.padding and (
        loaded.padding.pad_id if _IS_VERSION_1 else loaded.padding["pad_id"]
    )
    pad_id = next((id for id in (stated, *candidates) if id is not None), 0)
    return Tokenizer(compiled, pad_id, max(compiled.get_vocab().values(), default=0) + 1)

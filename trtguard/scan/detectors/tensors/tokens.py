"""Tells token ids from labels, masks, indices and tables, and spells out what they decode to."""

import re

import numpy as np

from trtguard.formats.items import Tensor, TensorKind
from trtguard.model.feeding import are_token_ids
from trtguard.scan.detectors.tensors.layouts import Array

_NOT_TOKENS = re.compile(
    r"(?i)mask|position|pos_?ids?|type_?ids?|segment|ind(ex|ices)|idx|shape|offset|length|count"
    r"|box|coord|point|edge|face|triangle|class|time"
)
_TOKENS = re.compile(r"(?i)input_?(word_?)?ids|token|prompt|(^|[\W_])(text|src|tgt|sentences?)$")
_SMALLEST_VOCABULARY = 1_000  # ImageNet's labels stay below it.
_BERT_START, _BERT_END = 101, 102


def fed_token_rows(whole: Array) -> Array | None:
    """The rows to decode, of an array that could be fed to a text input. Its name does not count.

    Masks and positions spell nothing, and calibration refuses numbers that no token has.
    """
    rows = whole.reshape(-1, np.atleast_1d(whole.squeeze()).shape[-1])
    if rows.max() <= 1 or not are_token_ids(rows):
        return None
    steps = np.diff(rows.astype(np.int64))
    jumps = np.count_nonzero((steps != 0) & (steps != 1), axis=1)
    are_positions = _counts_up(rows) and jumps.max() <= 1  # One jump leads to the padding.
    return None if are_positions else rows


def token_rows(tensor: Tensor, whole: Array, *, vocabulary_size: int | None) -> Array | None:
    """The array as rows of token ids, if that is what it seems to hold.

    `vocabulary_size` is the tokenizer's, if there is one.
    """
    if tensor.kind is TensorKind.VOLUME or not 1 <= whole.squeeze().ndim <= 3:
        return None
    rows = whole.reshape(-1, whole.squeeze().shape[-1])
    if not are_token_ids(rows) or _counts_up(rows):
        return None
    if rows.shape[1] > 2 and (rows[:, 0] == _BERT_START).all() and (rows == _BERT_END).any():
        return rows
    can_decode = vocabulary_size is not None
    # The last telling word decides: "token_count" is a count, and "class_tokens" are tokens.
    as_tokens, as_other = (_last_match(words, tensor.name) for words in (_TOKENS, _NOT_TOKENS))
    if as_tokens > as_other and len(np.unique(rows)) > 3:
        return rows
    # A name spares an array only from failing as unreadable. What can be decoded is looked at.
    is_decodable = tensor.kind is TensorKind.DATA and rows.max() < (vocabulary_size or 0)
    if as_other > as_tokens and not is_decodable:
        return None
    if rows.max() < _SMALLEST_VOCABULARY or rows.shape[1] < 6 or _is_table(rows):
        return None
    if tensor.kind is TensorKind.CONSTANT:
        return rows if can_decode and _is_like_language(rows) else None
    if whole.ndim == 2 and whole.shape[1] > 1 and tensor.array.dtype in (np.int32, np.int64):
        return rows
    # Lists, sensor readings and floats are token ids less often, so they must look like language.
    is_unnamed = tensor.array.dtype.kind != "f" and (whole.ndim > 1 or not tensor.name)
    return rows if (can_decode or is_unnamed) and _is_like_language(rows) else None


def rejoined(text: str) -> str:
    """Remove the spaces that WordPiece puts around punctuation in addresses and numbers."""
    text = re.sub(r"(?<=[\u3000-\u9fff\uff00-\uffef]) | (?=[\u3000-\u9fff\uff00-\uffef])", "", text)
    text = re.sub(r"(?<=\w) ?([-_@/']) (?=\w)|(?<=\d) ?([.:]) (?=\d)", r"\1\2", text)
    text = re.sub(r"([+(]) (?=\d)|(?<=\d) (\))", r"\1\2", text)
    address = r"(?:[\w-]+ ?[.+] ){0,2}[\w-]+@[\w-]+(?: ?\. (?:[\w-]+(?= ?\. )|[a-z]{2,8}\b)){1,3}"
    return re.sub(rf"\b{address}", lambda match: match[0].replace(" ", ""), text)


def _last_match(words: re.Pattern[str], name: str) -> int:
    """Where the last of the words ends in the name, or 0 if it has none."""
    return max((match.end() for match in words.finditer(name)), default=0)


def _counts_up(rows: Array) -> bool:
    """Whether the values mostly rise, as positions, offsets and sorted indices do."""
    steps = np.diff(rows.astype(np.int64))
    moves = np.count_nonzero(steps)
    return bool(moves >= 8 and np.count_nonzero(steps > 0) > 0.85 * moves)


def _is_table(rows: Array) -> bool:
    """Whether each column has a scale of its own, as a table's do and token ids do not."""
    if len(rows) < 8:
        return False
    varying = np.log1p(rows[:, (rows != rows[0]).any(axis=0)].clip(0))
    if varying.shape[1] < 0.8 * rows.shape[1]:  # Sentences from one template.
        return False
    is_padded = np.count_nonzero(rows[:, -1] == rows[:, -2]) > 0.7 * len(rows)
    return not is_padded and bool(varying.var(axis=0).mean() < 0.3 * varying.var())


def _is_like_language(rows: Array) -> bool:
    """Whether the ids are distributed as words are: mostly low, with a few very frequent."""
    ids = rows.ravel()[:20_000]
    ids = ids[(ids > 0) & (np.diff(ids, prepend=0) != 0)]
    counts = np.sort(np.unique(ids, return_counts=True)[1])
    if len(counts) < 6 or np.median(ids) > ids.max() / 3:
        return False
    return len(ids) < 200 or bool(counts[-10:].sum() > 0.12 * len(ids) and len(counts) > 50)

"""Text that an integer array holds as bytes or as code points."""

import re
from collections.abc import Iterator

import numpy as np

from trtguard.scan.detectors.tensors.layouts import Array

_PRINTABLE_RUN = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd]{6,}")
# Left uncompiled, as wide ranges slow the start-up.
_WORDLIKE = r"[A-Za-z0-9\s.,:@/\"'_+\u3000-\u9fff\uff00-\uffef-]"
_SEPARATOR = r"[ @:,\u4e00-\u9fff]"
# Latin; punctuation; Chinese and Japanese; full-width forms.
_SCRIPTS = ((9, 13), (32, 126), (0xA0, 0x17F), (0x2010, 0x2026), (0x3000, 0x30FF),
            (0x4E00, 0x9FFF), (0xFF00, 0xFFEF))  # fmt: skip
_SHORTEST_AMID_NUMBERS = 20


def texts_in(whole: Array) -> Iterator[tuple[int, str]]:
    """Each text, with the place in the flattened array where its row starts."""
    if whole.size < 6:
        return
    codes = whole.view(np.uint8) if whole.dtype == np.int8 else whole
    if codes.min() < -1 or codes.max() > 0xFFFF:
        return
    codes = codes.clip(0) if codes.dtype.kind == "i" else codes  # Some pad with -1.
    rows = codes.reshape(-1, codes.shape[-1]) if codes.shape[-1] >= 6 else codes.reshape(1, -1)
    is_bytes = codes.max() <= 0xFF
    if _is_all_text(rows[:64, :4096], is_bytes):
        for number, row in enumerate(rows):
            yield number * len(row), _decode(row, is_bytes).replace("\0", " ").rstrip()
    elif is_bytes:
        text = codes.astype(np.uint8).tobytes().decode(errors="replace")
        for run in _PRINTABLE_RUN.findall(text):
            is_long = len(run) >= _SHORTEST_AMID_NUMBERS
            if is_long and re.search(_SEPARATOR, run) and _is_wordlike(run, 0.9):
                yield 0, run


def _is_all_text(sample: Array, is_bytes: bool) -> bool:
    text = "".join(_decode(row, is_bytes) for row in sample).replace("\0", "")
    if not is_bytes:
        used = sample[sample > 0]
        known = np.logical_or.reduce([(used >= low) & (used <= high) for low, high in _SCRIPTS])
        # Readings from a 16-bit sensor can fall among the Chinese characters, but not mostly
        # among the few thousand that are in use.
        common = len(text.encode("gb2312", errors="ignore").decode("gb2312"))
        if known.sum() < 0.98 * used.size or common < 0.8 * len(text):
            return False
    return _is_wordlike(text, 0.85)


def _decode(row: Array, is_bytes: bool) -> str:
    if not is_bytes:
        return row.astype("<u4").tobytes().decode("utf-32-le", errors="replace")
    data = row.astype(np.uint8).tobytes()
    text = data.decode(errors="replace")
    # A row that is cut in the middle of a character is still UTF-8.
    return data.decode("latin-1") if "\ufffd" in text.rstrip("\0\ufffd") else text


def _is_wordlike(text: str, share: float) -> bool:
    """Whether at least `share` of the characters are ones that words and numbers use."""
    return len(set(text)) > 3 and len(re.findall(_WORDLIKE, text)) >= share * len(text)

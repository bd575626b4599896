"""Turns text into the tagger's tokens. Training uses this file too, so both see the same input.

A token is one integer: a piece of the encoder's vocabulary, its word's letter case, and its place.
That lets `SMITH`, `smith` and the end of `JohnSmith` all reach the encoder as the piece "Smith".

The pieces are SentencePiece's unigram segmentation. It is done here, a word at a time, because the
libraries take half a second or more to load this vocabulary, and the hook has one second in all.
"""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

PIECE_BITS = 18
PIECE_MASK = (1 << PIECE_BITS) - 1
_PLACE_SHIFT = PIECE_BITS + 4
IN_HEADER = 1 << (_PLACE_SHIFT + 2)
FEATURES = 128  # How many values a token has above its piece.
FIRST, PADDING, LAST, UNKNOWN = range(4)  # The encoder's special pieces.

_LONGEST_PIECE = 16
_LONGEST_WORD = 32
_MOST_PIECES = 6  # Of one word.
_HEADER_TOKENS = 8
_UNKNOWN_SCORE = -30.0
_NOISE, _SHORTEST_NOISE = -5.1, 18  # A log probability for each byte, over this many bytes.
_SPACE = "▁"
_NUMBERS = ("▁1", "▁10", "▁100", "▁1000", "▁10000", "0000")  # By their count of digits.

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|\p{{Lu}}+(?![\p{{Ll}}\p{{M}}])|\p{{Lu}}?[\p{{Ll}}\p{{M}}]+"
    rf"|[^\P{{L}}{_UNSPACED}][\p{{M}}\p{{Lo}}--{_UNSPACED}]*|(?P<sign>\S)(?P=sign)*",
    regex.VERSION1,
)
_DIGITS = str.maketrans("123456789", "0" * 9)
_HEXADECIMAL = re.compile(r"\b(?=[a-fA-F-]{0,12}0)[0a-fA-F][0a-fA-F-]{5,}[0a-fA-F]\b")
_ALPHANUMERIC = re.compile(r"(?<![A-Za-z0])(?![A-Z]?[a-z]+\b)[A-Za-z0]{7,}")
_CHANGE = re.compile(r"[a-z](?=[A-Z0])|[A-Z](?=0)|0(?=[A-Za-z])")
_NEXT_ENTRY = re.compile(r"""(?<=["']),(?= ?["'0])""")


class LetterCase(IntEnum):
    """How a word is written, and how the vocabulary would rather have it."""

    SIGN = 0
    NUMBER = 1
    CASELESS = 2
    LOWER = 3
    LOWER_USUALLY_TITLE = 4
    TITLE = 5
    TITLE_USUALLY_LOWER = 6
    UPPER = 7
    UPPER_USUALLY_TITLE = 8
    UPPER_USUALLY_LOWER = 9


class TokenPlace(IntEnum):
    """What comes before a token."""

    INSIDE_WORD = 0
    JOINED = 1
    AFTER_SPACE = 2
    LINE_START = 3


def simplified(text: str) -> str:
    """The text with zeros for digits and random codes, and a line for each quoted entry of a list.

    Its length stays. Most lines of a log or of a column of file names become the same line.
    """
    text = _HEXADECIMAL.sub(lambda code: "0" * len(code[0]), text.translate(_DIGITS))
    return _NEXT_ENTRY.sub("\n", _ALPHANUMERIC.sub(_zeros_if_random, text))


def _zeros_if_random(match: re.Match[str]) -> str:
    run = match[0]
    return "0" * len(run) if len(_CHANGE.findall(run)) >= max(3, len(run) / 4) else run


def cases(tokens: NDArray[np.int32]) -> NDArray[np.int32]:
    return tokens >> PIECE_BITS & 15


def word_starts(tokens: NDArray[np.int32]) -> NDArray[np.intp]:
    """The index of each word's first token."""
    return np.flatnonzero(tokens >> _PLACE_SHIFT & 3)


def line_starts(tokens: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.flatnonzero(tokens >> _PLACE_SHIFT & 3 == TokenPlace.LINE_START)


class PieceTokenizer:
    """Its methods take simplified text. A word is a run of letters, a number or a sign."""

    def __init__(self, pieces: Sequence[str], scores: Sequence[float]) -> None:
        """`scores` are the pieces' log probabilities."""
        self._ids = dict(zip(pieces, range(len(pieces)), strict=True))
        self._scores = scores
        self._chunk = lru_cache(maxsize=1 << 15)(self._split_chunk)
        self._word = lru_cache(maxsize=1 << 15)(self._cased_pieces)

    def line(self, line: str) -> NDArray[np.int32]:
        packed = bytearray().join([self._chunk(chunk)[0] for chunk in line.split()])
        tokens = np.frombuffer(packed, np.int32)
        tokens[:1] |= TokenPlace.LINE_START << _PLACE_SHIFT
        return tokens

    def header(self, header: str) -> NDArray[np.int32]:
        """The last words of a header or of a dotted path of keys."""
        words = (match[0] for match in _WORD.finditer(header[-80:]))
        tokens = self.line(" ".join(filter(str.isalpha, words)).lower())
        return tokens[-_HEADER_TOKENS:] | IN_HEADER

    def word_spans(self, line: str) -> list[tuple[int, int]]:
        """The start and end of each word of a line."""
        return [
            (chunk.start() + start, chunk.start() + end)
            for chunk in re.finditer(r"\S+", line)
            for start, end in self._chunk(chunk[0])[1]
        ]

    def is_noise(self, text: str) -> bool:
        """Whether the letters are as unlikely as random ones, which no language's are."""
        words = re.findall(r"[^\W\d_]{3,}", text.lower())
        size = sum(len(word.encode()) for word in words)
        return size >= _SHORTEST_NOISE and sum(self.segment(w)[0] for w in words) < _NOISE * size

    def _split_chunk(self, chunk: str) -> tuple[bytes, list[tuple[int, int]]]:
        """The packed tokens of what stands between two spaces, and the spans of its words."""
        tokens, spans = array("i"), []
        for start, end, case, pieces in self._words(chunk):
            place = TokenPlace.JOINED if start else TokenPlace.AFTER_SPACE
            for piece in pieces[:_MOST_PIECES]:
                tokens.append(piece | case << PIECE_BITS | place << _PLACE_SHIFT)
                place = TokenPlace.INSIDE_WORD
            spans.append((start, end))
        return tokens.tobytes(), spans

    def _words(self, chunk: str) -> Iterator[tuple[int, int, LetterCase, list[int]]]:
        for match in _WORD.finditer(chunk):
            word, (start, end) = match[0], match.span()
            if match["unspaced"]:  # With no spaces to go by, each piece is a word.
                for piece in self.segment(word)[1]:
                    yield start, start + len(piece), LetterCase.CASELESS, self._ids_of([piece])
                    start += len(piece)
            elif word[0] == "0":
                yield start, end, LetterCase.NUMBER, self._ids_of(_NUMBERS[: len(word)][-1:])
            elif match["sign"]:
                yield start, end, LetterCase.SIGN, self._ids_of([word[0]])
            else:
                yield start, end, *self._word(word[:_LONGEST_WORD])

    def _cased_pieces(self, word: str) -> tuple[LetterCase, list[int]]:
        """A word's case, and the pieces of its likeliest spelling."""
        if word.islower():
            spellings = {LetterCase.LOWER: word, LetterCase.LOWER_USUALLY_TITLE: word.title()}
        elif word.isupper():
            spellings = {
                LetterCase.UPPER: word,
                LetterCase.UPPER_USUALLY_TITLE: word.title(),
                LetterCase.UPPER_USUALLY_LOWER: word.lower(),
            }
        elif word.istitle():
            spellings = {LetterCase.TITLE: word, LetterCase.TITLE_USUALLY_LOWER: word.lower()}
        else:
            spellings = {LetterCase.CASELESS: word}
        split = {case: self.segment(_SPACE + spelling) for case, spelling in spellings.items()}
        case = max(split, key=lambda case: split[case][0])
        kept = LetterCase.TITLE if case is LetterCase.TITLE_USUALLY_LOWER else case
        return case, self._ids_of([piece for piece in split[kept][1] if piece != _SPACE])

    def segment(self, text: str) -> tuple[float, list[str]]:
        """The likeliest split into pieces, after its log probability."""
        ids, scores = self._ids, self._scores
        if text in ids:
            return scores[ids[text]], [text]
        longest = _LONGEST_PIECE if text[0] == _SPACE else _LONGEST_PIECE // 2
        best, starts = [0.0], [0]
        for end in range(1, len(text) + 1):
            top, begin = -math.inf, end - 1
            for start in range(max(end - longest, 0), end):
                index = ids.get(text[start:end])
                if index is not None and (score := best[start] + scores[index]) > top:
                    top, begin = score, start
            best.append(top if top > -math.inf else best[-1] + _UNKNOWN_SCORE)
            starts.append(begin)
        pieces, end = [], len(text)
        while end:
            pieces.append(text[starts[end] : end])
            end = starts[end]
        return best[-1], pieces[::-1]

    def _ids_of(self, pieces: Sequence[str]) -> list[int]:
        return [self._ids.get(piece, UNKNOWN) for piece in pieces]

"""Looks inside a numeric array for pictures, token ids, text and long numbers."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trtguard.formats.items import Column, Location, Picture, Tensor, TensorKind, Unreadable
from trtguard.model import feeding
from trtguard.model.inputs import PICTURE_KINDS, TEXT_KINDS, ModelInput
from trtguard.scan.detectors.interface import Outcome
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.tensors.characters import texts_in
from trtguard.scan.detectors.tensors.layouts import (
    Array,
    EmbeddedPicture,
    each_picture,
    pictures_in,
)
from trtguard.scan.detectors.tensors.tokens import fed_token_rows, rejoined, token_rows
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.positions import holds_pairs

if TYPE_CHECKING:
    from trtguard.formats.text.tokenizer import Tokenizer

# Card, phone and identity numbers have 9 to 19 digits. Graphs use the largest int64 for "the end".
_LONG_NUMBERS = 10**8, 9 * 10**18
_WIDEST_TABLE = 256


class TensorDetector:
    """A `Detector[Tensor]`. It hands what it finds to the text and picture detectors."""

    def __init__(
        self, text: TextDetector, pictures: PictureDetector, tokenizer: "Tokenizer | None"
    ) -> None:
        self._text, self._pictures, self.tokenizer = text, pictures, tokenizer
        self._clean_pictures: set[bytes] = set()  # By digest, as padded batches repeat them.

    def scan(self, item: Tensor, fed_to: Sequence[ModelInput] = ()) -> Iterator[Outcome]:
        """Look for all that an array seems to hold, and for what each input in `fed_to` takes."""
        whole = None if item.kind is TensorKind.VOLUME else whole_numbers(item.array)
        pixels, scanned = 0, set[bytes]()
        for picture in pictures_in(item.array, item.kind):
            pixels += picture.values.size
            scanned.add(digest := _digest(picture))
            yield from self._scan_picture(item, picture, digest)
        for inp in fed_to:
            stack = feeding.as_pictures(item, inp) if inp.kind in PICTURE_KINDS else None
            for picture in () if stack is None else each_picture(stack, inp.kind == "picture"):
                if (digest := _digest(picture)) not in scanned:
                    yield from self._scan_picture(item, picture, digest)
        if item.kind is TensorKind.DATA and item.name:
            yield from self._scan_positions(item, is_whole=whole is not None)
        if whole is None:
            return
        # Padding and templates can make rows of text as smooth as a picture.
        is_picture = pixels * 2 > whole.size and (whole.ndim > 2 or _changes_slowly(whole))
        texts = [] if is_picture else [text for _, text in texts_in(whole)]
        if texts:
            yield from self._scan_rows(item, texts, item.name)
        if any(inp.kind in TEXT_KINDS for inp in fed_to):
            yield from self._scan_tokens(item, fed_token_rows(whole))
            if whole.squeeze().ndim > 1 and any(inp.batch_axis for inp in fed_to):
                # Each text lies down a column, as PyTorch's recurrent layers take it by default.
                yield from self._scan_tokens(item, fed_token_rows(whole.squeeze().swapaxes(-1, -2)))
        elif not (is_picture or texts):
            known = self.tokenizer.vocabulary_size if self.tokenizer else None
            yield from self._scan_tokens(item, token_rows(item, whole, vocabulary_size=known))
        yield from self._scan_numbers(item, whole)

    def finish(self) -> Iterator[Outcome]:
        self._clean_pictures.clear()
        yield from self._text.finish()

    def _scan_picture(
        self, item: Tensor, picture: EmbeddedPicture, digest: bytes
    ) -> Iterator[Outcome]:
        if digest not in self._clean_pictures:
            shown = Picture(as_pixels(picture.values), _picture_location(item, picture.index))
            hits = list(self._pictures.scan(shown, any_order=True))
            yield from hits
            if not hits:
                self._clean_pictures.add(digest)

    def _scan_tokens(self, item: Tensor, rows: Array | None) -> Iterator[Outcome]:
        if rows is None:
            return
        if self.tokenizer is None:
            reason = "it seems to hold token ids; name the model's tokenizer with --tokenizer"
            yield Unreadable(reason, item.at)
        elif rows.max() >= self.tokenizer.vocabulary_size:
            reason = "it holds token ids that the tokenizer lacks; name the one that made them"
            yield Unreadable(reason, item.at)
        else:
            decoded = [self.tokenizer.decode(row[row >= 0].tolist()) for row in rows]
            yield from self._scan_rows(item, [rejoined(text) for text in decoded], "")

    def _scan_rows(self, item: Tensor, texts: list[str], context: str) -> Iterator[Outcome]:
        import pyarrow as pa

        yield from self._text.scan(Column(pa.array(texts), item.at, context, item.first_row))

    def _scan_positions(self, item: Tensor, *, is_whole: bool) -> Iterator[Outcome]:
        """Hand over an array whose name says that it holds latitudes, longitudes or both."""
        self._text.note_array(item.name, item.at)
        array = np.atleast_1d(item.array)
        if is_whole or array.dtype.kind != "f" or not self._text.holds_positions(item.name):
            return
        if holds_pairs(item.name):
            if array.ndim < 2 or array.shape[-1] not in (2, 3):
                return
            array = array[..., :2]  # The third is the altitude.
        import pyarrow as pa

        # A text file's reader has given its single pairs as a column too.
        is_given = bool(item.at.line) and item.array[0].size <= 2
        if not is_given:
            values = pa.array(array.astype(np.float64).ravel())
            yield from self._text.scan(Column(values, item.at, item.name, item.first_row))

    def _scan_numbers(self, item: Tensor, whole: Array) -> Iterator[Outcome]:
        is_named_list = item.kind is TensorKind.DATA and item.name and whole.size == len(whole)
        if not is_named_list and whole.max() < _LONG_NUMBERS[0]:
            return
        import pyarrow as pa

        is_table = whole.ndim == 2 and whole.shape[1] <= _WIDEST_TABLE
        for column in whole.T if is_table else [whole.ravel()]:
            others = (column < _LONG_NUMBERS[0]) | (column > _LONG_NUMBERS[1])
            if is_named_list or not others.all():
                values = pa.array(column, mask=None if is_named_list else others)
                yield from self._text.scan(Column(values, item.at, item.name, item.first_row))


def whole_numbers(array: Array) -> Array | None:
    """The array as integers, if it holds nothing else."""
    array = np.atleast_1d(array)
    if not array.size or array.dtype.kind not in "iuf":
        return None
    if array.dtype.kind != "f":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    # Above this a float holds only whole numbers, and has lost their last digits.
    exact = 2.0 ** (np.finfo(array.dtype).nmant + 1)
    for values in (array.flat[:: max(1, array.size // 61)], array):
        if not ((values == np.rint(values)) & (np.abs(values) <= exact)).all():
            return None
    return array.astype(np.int64 if array.itemsize > 4 else np.int32)


def as_pixels(values: Array) -> Array:
    """Undo any normalisation, by scaling each channel from its least value to its greatest."""
    if values.dtype == np.uint8 or (values.ndim == 2 and values.dtype.kind in "iuf"):
        return values
    pixels = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float32)
    for channel in np.moveaxis(np.atleast_3d(pixels), -1, 0):
        if (finite := channel[np.isfinite(channel)]).size:
            channel -= finite.min()
            channel /= np.ptp(finite) or 1
    return pixels


def _digest(picture: EmbeddedPicture) -> bytes:
    return hashlib.sha256(picture.values.tobytes()).digest()


def _changes_slowly(whole: Array) -> bool:
    """Whether neighbours that differ at all differ by little, as pixels do and words do not."""
    sample = whole.ravel()[:200_000].astype(np.float32)
    steps = np.abs(np.diff(sample))
    return not steps.any() or bool(np.median(steps[steps > 0]) < sample.std() / 6)


def _picture_location(item: Tensor, index: tuple[int, ...]) -> Location:
    if not index:
        return item.at
    place = ", ".join(map(str, (index[0] + item.first_row, *index[1:])))
    word = "slice" if item.kind is TensorKind.VOLUME else "picture"
    return replace(item.at, where=", ".join(filter(None, (item.at.where, f"{word} [{place}]"))))

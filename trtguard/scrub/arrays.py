"""Arrays: pictures blacked out, and text, token ids and long numbers overwritten."""

import re
from collections.abc import Collection

import numpy as np

from trtguard.formats.items import Location, Tensor, TensorKind
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.scan.detectors.tensors.detector import as_pixels
from trtguard.scan.detectors.tensors.layouts import Array, pictures_in
from trtguard.scrub.blackout import black_out, boxes_to_hide
from trtguard.scrub.scrubber import Scrubber


def scrub_array(array: Array, name: str, scrubber: Scrubber) -> Array:
    """A scrubbed copy with the same shape. Strings may grow wider."""
    if array.dtype.names:
        fields = {key: scrub_array(array[key], key, scrubber) for key in array.dtype.names}
        layout = [(key, part.dtype, part.shape[array.ndim :]) for key, part in fields.items()]
        records = np.zeros(array.shape, layout)
        for key, part in fields.items():
            records[key] = part
        return records
    if array.dtype.kind in "USO":
        return _scrub_strings(array, name, scrubber)
    copy = np.array(array, order="C")
    if copy.dtype.kind in "biuf":
        scrub_numbers(copy, name, scrubber)
    return copy


def scrub_numbers(
    array: Array, name: str, scrubber: Scrubber, kind: TensorKind = TensorKind.DATA
) -> bool:
    """In place. Whether there was anything to scrub."""
    hits = scrubber.find([Tensor(array, Location(), name, kind)])
    if any(hit.box for hit in hits):
        for picture in pictures_in(array, kind):
            black_out(picture.values, boxes_to_hide(as_pixels(picture.values), scrubber.pictures))
    if values := {hit.value for hit in hits if hit.value and not hit.box}:
        numbers = [int(value) for value in values if re.fullmatch(r"[0-9]{1,19}", value)]
        array[np.isin(array, np.array(numbers, np.uint64).astype(np.int64))] = 0
        is_text = _overwrite_characters(array.reshape(-1), values)
        if not is_text and (tokenizer := scrubber.tensors.tokenizer):
            for row in array.reshape(-1, array.squeeze().shape[-1] if array.size > 1 else 1):
                _overwrite_tokens(row, values, tokenizer)
    return bool(hits)


def _scrub_strings(array: Array, name: str, scrubber: Scrubber) -> Array:
    from trtguard.scrub.trees import scrub_tree

    scrubbed = scrub_tree(array.ravel().tolist(), scrubber, path=name, typed=True)
    if array.dtype.kind != "O":
        return np.array(scrubbed, array.dtype.kind).reshape(array.shape)
    copy = array.copy().reshape(-1)
    for index, value in enumerate(scrubbed):
        copy[index] = scrub_array(value, name, scrubber) if isinstance(value, np.ndarray) else value
    return copy.reshape(array.shape)


def _overwrite_characters(flat: Array, values: Collection[str]) -> bool:
    codes = flat.view(np.uint8) if flat.dtype == np.int8 else flat
    haystack, is_found = codes.astype(">u4").tobytes(), False
    for value in values:
        for spelling in {tuple(value.encode()), tuple(map(ord, value))}:
            for match in re.finditer(re.escape(np.array(spelling, ">u4").tobytes()), haystack):
                flat[match.start() // 4 : match.end() // 4], is_found = ord("*"), True
    return is_found


def _overwrite_tokens(row: Array, values: Collection[str], tokenizer: Tokenizer) -> None:
    """Padding takes the place of the tokens that spell a value, so the row keeps its length."""

    def spelled(count: int) -> str:
        return "".join(tokenizer.decode(row[:count].tolist()).split())

    text = spelled(len(row))
    needles = (re.escape("".join(value.split())) for value in values)
    spans = [match.span() for needle in needles for match in re.finditer(needle, text)]
    if spans:
        ends = np.array([len(spelled(count)) for count in range(len(row) + 1)])
        for start, end in spans:
            row[(ends[1:] > start) & (ends[:-1] < end)] = tokenizer.pad_id

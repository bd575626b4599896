"""Scrubs numeric arrays: pictures are blacked out; text, tokens and long numbers overwritten."""

import re
from collections.abc import Collection

import numpy as np

from trtguard.formats.items import Location, Tensor, TensorKind
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.scan.detectors.tensors.detector import as_pixels
from trtguard.scan.detectors.tensors.layouts import Array, pictures_in
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.blackout import black_out, boxes_to_hide


def scrub_numbers(
    array: Array, name: str, tools: ScrubTools, kind: TensorKind = TensorKind.DATA
) -> bool:
    """Scrub the array in place, and return whether anything was found in it."""
    hits = tools.detectors.find([Tensor(array, Location(), name, kind)])
    if any(hit.box for hit in hits):
        for picture in pictures_in(array, kind):
            boxes = boxes_to_hide(as_pixels(picture.values), tools.detectors.pictures)
            black_out(picture.values, boxes)
    if array.dtype.kind == "f":  # Latitudes and longitudes.
        degrees = (hit.value for hit in hits if re.fullmatch(r"-?\d+\.\d+", hit.value or ""))
        array[np.isin(array, np.array(list(degrees), np.float64).astype(array.dtype))] = 0
    if values := {hit.value for hit in hits if hit.value and not hit.box}:
        numbers = [int(value) for value in values if re.fullmatch(r"[0-9]{1,19}", value)]
        array[np.isin(array, np.array(numbers, np.uint64).astype(np.int64))] = 0
        is_text = _overwrite_characters(array.reshape(-1), values)
        if not is_text and (tokenizer := tools.detectors.tokenizer):
            for row in array.reshape(-1, array.squeeze().shape[-1] if array.size > 1 else 1):
                _overwrite_tokens(row, values, tokenizer)
    return bool(hits)


def _overwrite_characters(flat: Array, values: Collection[str]) -> bool:
    codes = flat.view(np.uint8) if flat.dtype == np.int8 else flat
    haystack, is_found = codes.astype(">u4").tobytes(), False
    for value in values:
        for spelling in {tuple(value.encode()), tuple(map(ord, value))}:
            for match in re.finditer(re.escape(np.array(spelling, ">u4").tobytes()), haystack):
                flat[match.start() // 4 : match.end() // 4], is_found = ord("*"), True
    return is_found


def _overwrite_tokens(row: Array, values: Collection[str], tokenizer: Tokenizer) -> None:
    """Replace the tokens that spell a value with padding, so that the row keeps its length."""

    def spelled(count: int) -> str:
        return "".join(tokenizer.decode(row[:count].tolist()).split())

    text = spelled(len(row))
    needles = (re.escape("".join(value.split())) for value in values)
    spans = [match.span() for needle in needles for match in re.finditer(needle, text)]
    if spans:
        ends = np.array([len(spelled(count)) for count in range(len(row) + 1)])
        for start, end in spans:
            row[(ends[1:] > start) & (ends[:-1] < end)] = tokenizer.pad_id

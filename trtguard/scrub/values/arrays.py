"""Scrubs an array of any element type: records, strings or numbers."""

import numpy as np

from trtguard.scan.detectors.tensors.layouts import Array
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.numbers import scrub_numbers
from trtguard.scrub.values.trees import scrub_tree


def scrub_array(array: Array, name: str, tools: ScrubTools) -> Array:
    """A scrubbed copy with the same shape. Strings may grow wider."""
    if array.dtype.names:
        fields = {key: scrub_array(array[key], key, tools) for key in array.dtype.names}
        layout = [(key, part.dtype, part.shape[array.ndim :]) for key, part in fields.items()]
        records = np.zeros(array.shape, layout)
        for key, part in fields.items():
            records[key] = part
        return records
    if array.dtype.kind in "USO":
        return _scrub_strings(array, name, tools)
    copy = np.array(array, order="C")
    if copy.dtype.kind in "biuf":
        scrub_numbers(copy, name, tools)
    return copy


def _scrub_strings(array: Array, name: str, tools: ScrubTools) -> Array:
    scrubbed = scrub_tree(array.ravel().tolist(), tools, path=name, typed=True)
    if array.dtype.kind != "O":
        return np.array(scrubbed, array.dtype.kind).reshape(array.shape)
    copy = array.copy().reshape(-1)
    for index, value in enumerate(scrubbed):
        copy[index] = scrub_array(value, name, tools) if isinstance(value, np.ndarray) else value
    return copy.reshape(array.shape)

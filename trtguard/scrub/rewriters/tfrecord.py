"""TFRecord: values and the names of features are replaced. Records, types and lengths stay."""

import functools
import io
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.source import open_source
from trtguard.formats.text.decoding import decode_value
from trtguard.formats.text.number_lists import FEWEST_NUMBERS
from trtguard.formats.tfrecord import messages
from trtguard.formats.tfrecord.framing import framed
from trtguard.formats.tfrecord.messages import Feature
from trtguard.formats.tfrecord.records import StatedSize, arrays_of, as_planes, raw_pixels, records
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.nested import scrub_array, scrub_tree

# For each feature's name, the values that are judged as one column: each one's list and place.
_Cells = dict[str, list[tuple[Any, int]]]


def rewrite(original: Original) -> bytes:
    with open_source(io.BytesIO(original.data), original.tools.options) as source:
        contents = list(records(source))
        if source.stream.read(1) or not all(is_intact for _, is_intact in contents):
            raise EOFError  # The copy's new checksums must not hide damage.
    tools, cells = original.tools, _Cells()
    rows: list[Any] = []  # An example, or a list of the one value that a record is.
    for record, _ in contents:
        example, is_whole = messages.parse_example(record)
        rows.append(example if is_whole else [record])
        features = (
            list(messages.features_of(example)) if is_whole else [Feature(b"", None, rows[-1:])]
        )
        size = StatedSize(features)
        for feature in features:
            _scrub_feature(feature, size, cells, tools)
    for name, places in cells.items():
        scrubbed = scrub_tree([values[n] for values, n in places], tools, path=name, typed=True)
        for (values, index), value in zip(places, scrubbed, strict=True):
            values[index] = 0 if value is None else value
    rename = functools.cache(lambda key: _renamed(key, tools))
    for entry in (e for row in rows if not isinstance(row, list) for e in messages.entries_of(row)):
        entry.key[:] = map(rename, list(entry.key))
    return b"".join(
        framed(row[0] if isinstance(row, list) else row.SerializeToString()) for row in rows
    )


def _scrub_feature(feature: Feature, size: StatedSize, cells: _Cells, tools: ScrubTools) -> None:
    """Scrub a feature's arrays, and add its other values to `cells`."""
    name = decode_value(feature.name)
    if feature.dtype and sum(map(len, feature.steps)) >= FEWEST_NUMBERS:
        _scrub_numbers(feature, name, size, tools)
        return
    for values in feature.steps:
        for index, value in enumerate(list(values)):
            if not feature.dtype and (array := messages.parse_tensor(value)) is not None:
                values[index] = messages.with_array(value, _scrubbed(array, name, tools))
            elif not feature.dtype and (pixels := raw_pixels(value, size)) is not None:
                values[index] = _scrubbed_flat(pixels, name, tools).tobytes()
            else:
                cells.setdefault(name, []).append((values, index))


def _scrub_numbers(feature: Feature, name: str, size: StatedSize, tools: ScrubTools) -> None:
    arrays = [_scrubbed_flat(array, name, tools) for array in arrays_of(feature, size)]
    numbers = iter(np.concatenate(arrays).tolist())
    for values in feature.steps:
        values[:] = islice(numbers, len(values))


def _scrubbed_flat(array: NDArray[Any], name: str, tools: ScrubTools) -> NDArray[Any]:
    """The scrubbed values in their stored order, whichever layout a picture has."""
    if array.ndim == 3 and (planes := as_planes(array)) is not None:
        array = np.moveaxis(planes, -1, 0)
    return scrub_array(array, name, tools).ravel()


def _scrubbed(array: NDArray[Any], name: str, tools: ScrubTools) -> NDArray[Any]:
    """The scrubbed array. bfloat16 goes through float32, which holds each of its values."""
    widened = array.astype(np.float32) if array.dtype.kind == "V" else array
    return scrub_array(widened, name, tools).astype(array.dtype)


def _renamed(key: bytes, tools: ScrubTools) -> bytes:
    name = decode_value(key)
    return key if (new := tools.replacer.name(name)) == name else new.encode()

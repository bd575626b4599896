"""The pixels of a DICOM data set, a frame at a time, and its overlays."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import datadict, encaps, uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options, get_expected_length

from trtguard.core.faults import require_spare_memory
from trtguard.formats.items import Item, Picture, SeriesSlice
from trtguard.formats.pictures import segments
from trtguard.formats.pictures.metadata import read_segment
from trtguard.formats.source import FRAME_COST, Source, UnreadableError
from trtguard.formats.text.opaque_bytes import read_stray_bytes

Options = dict[str, Any]

PIXEL_DATA = (0x7FE00008, 0x7FE00009, 0x7FE00010)

_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_ROWS, _COLUMNS, _BITS, _DATA = 0x10, 0x11, 0x100, 0x3000
# GDCM ends the process on some damaged data, so it gets only what the others cannot decode.
_PLUGINS = ("pydicom", "pyjpegls", "pillow", "gdcm")


def read_frames(
    dataset: Dataset, element: RawDataElement, syntax: uid.UID, source: Source
) -> Iterator[Item]:
    """Read the frames between the stream's position and the source's end."""
    start = source.stream.tell()
    options = as_pixel_options(dataset, pixel_vr=element.VR)
    options["pixel_keyword"] = datadict.keyword_for_tag(element.tag)
    area, count = options["rows"] * options["columns"], options["number_of_frames"]
    source.require_pixels(area)
    source.require_memory(area * options["samples_per_pixel"] * options["bits_allocated"] // 8)
    if syntax.is_encapsulated:
        yield from _read_compressed(dataset, syntax, options, source)
        return
    for number, frame in enumerate(_plain_frames(source, syntax, options), 1):
        source.budget.spend(FRAME_COST)
        at = source.at(f"frame {number}" if count > 1 else "")
        yield Picture(_displayed(frame, dataset), at, slice=_series_slice(dataset, count))
    source.stream.seek(start)
    yield from _read_high_bits(dataset, source, syntax, options)
    source.stream.seek(start + get_expected_length(dataset))
    if source.stream.tell() < source.size:
        yield from read_stray_bytes(source.rest(), source, "after the last frame")


def _plain_frames(source: Source, syntax: uid.UID, options: Options) -> Iterator[NDArray[Any]]:
    return (frame for frame, _ in get_decoder(syntax).iter_array(source.stream, **options))


def _read_compressed(
    dataset: Dataset, syntax: uid.UID, options: Options, source: Source
) -> Iterator[Item]:
    count, number = options["number_of_frames"], 0
    offsets = options.pop("extended_offsets", None)
    stored = encaps.generate_frames(source.stream, number_of_frames=count, extended_offsets=offsets)
    for number, data in enumerate(stored, 1):
        source.budget.spend(max(options["rows"] * options["columns"], FRAME_COST))
        place = source.within(f"frame {number}") if count > 1 else source
        pixels = _displayed(_decode(data, syntax, options), dataset)
        yield Picture(pixels, place.at(), slice=_series_slice(dataset, count))
        # A camera's JPEG keeps its EXIF and comments when it is wrapped in DICOM.
        for part in segments.split(data):
            if isinstance(part, int):
                yield from read_stray_bytes(data[part:], place, "after the end")
            else:
                yield from read_segment(part, place)
    if number < count:
        raise EOFError


def _decode(data: bytes, syntax: uid.UID, options: Options) -> NDArray[Any]:
    with suppress(NotImplementedError):
        decoder = get_decoder(syntax)
        single: Options = options | {"number_of_frames": 1}
        plugins = [name for name in _PLUGINS if name in decoder.available_plugins]
        for plugin in plugins if syntax in uid.JPEG2000TransferSyntaxes else plugins[:1]:
            with suppress(RuntimeError):
                frame, _ = decoder.as_array(
                    encaps.encapsulate([data]), decoding_plugin=plugin, **single
                )
                return frame
        missing = {entry.split()[0] for entry in decoder.missing_dependencies} & {*_PLUGINS}
        if missing and not plugins:
            raise ImportError(name=min(missing))
    require_spare_memory(options["rows"] * options["columns"])  # pydicom keeps no plug-in's error.
    raise UnreadableError(
        "its pixels are damaged, or their compression is not supported. Decompress it, as "
        "gdcmconv --raw does."
    )


def _displayed(frame: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return np.asarray(apply_color_lut(frame, dataset))
    if dataset.BitsAllocated == 1:
        return np.asarray(frame * np.uint8(255))
    slope, intercept = dataset.get("RescaleSlope") or 1, dataset.get("RescaleIntercept") or 0
    if frame.ndim == 2 and (slope, intercept) != (1, 0):
        frame = frame.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    return frame


def _series_slice(dataset: Dataset, frames: int) -> SeriesSlice | None:
    """None for a file of several frames, which is a volume by itself."""
    series = dataset.get("SeriesInstanceUID") if frames == 1 else None
    return SeriesSlice(str(series), _position(dataset)) if series else None


def _position(dataset: Dataset) -> float:
    """How far along its series a slice lies: by its geometry, or else by its number."""
    with suppress(AttributeError, TypeError, ValueError, OverflowError):
        axes = np.array(dataset.ImageOrientationPatient, float).reshape(2, 3)
        return float(np.dot(np.cross(*axes), np.array(dataset.ImagePositionPatient, float)))
    with suppress(AttributeError, TypeError, ValueError, OverflowError):
        return float(dataset.InstanceNumber)
    return 0


def is_overlay(tag: Any) -> bool:
    return tag.group in _OVERLAY_GROUPS and tag.element == _DATA


def read_overlay(dataset: Dataset, tag: Any, data: bytes, source: Source) -> Iterator[Item]:
    """A plane of one bit a pixel, which viewers draw over the picture. It often holds text."""
    rows, columns = (dataset[tag.group, element].value for element in (_ROWS, _COLUMNS))
    source.require_memory(8 * len(data))
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    count = len(bits) // (rows * columns)
    for plane in bits[: count * rows * columns].reshape(count, rows, columns):
        source.budget.spend(FRAME_COST)
        yield Picture(plane * np.uint8(255), source.at(), sample=False)
    yield from read_stray_bytes(data[(count * rows * columns + 7) // 8 :], source, "")


def _read_high_bits(
    dataset: Dataset, source: Source, syntax: uid.UID, options: Options
) -> Iterator[Item]:
    """Read the overlay that old scanners keep in the pixels' unused high bits."""
    overlays = (group for group in _OVERLAY_GROUPS if (group, _BITS) in dataset)
    if any((group, _DATA) not in dataset for group in overlays):
        for frame in _plain_frames(source, syntax, options | {"correct_unused_bits": False}):
            if (plane := frame.view(f"u{frame.itemsize}") >> options["bits_stored"]).any():
                yield Picture((plane > 0) * np.uint8(255), source.at("overlay"), sample=False)

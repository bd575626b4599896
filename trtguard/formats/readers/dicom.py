"""DICOM: every tag at any depth, the file meta, private tags, and every frame."""

import io
import logging
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO, cast

import numpy as np
from pydicom import charset, datadict, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator
from pydicom.values import convert_SQ

from trtguard.core.backports import SpooledTemporaryFile
from trtguard.formats.arrays import is_string
from trtguard.formats.dispatch import guarded, not_samples, read_source
from trtguard.formats.items import Item, Tag, Tensor, TensorKind
from trtguard.formats.pictures import dicom_frames
from trtguard.formats.pictures.metadata import read_segment
from trtguard.formats.pictures.segments import Segment, SegmentKind
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.source import HELD_IN_MEMORY, MB, Source
from trtguard.formats.text import decoding
from trtguard.formats.text.fields import require_depth
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes, read_trailer

# pydicom quotes invalid values in its log.
logging.getLogger("pydicom").disabled = True

_PREAMBLE = 128
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM = b"\xfe\xff\x00\xe0"
_CHARACTER_SET, _COLOUR_PROFILE, _DOCUMENT = 0x00080005, 0x00282000, 0x00420011
_NUMBERS = {
    "US": "u2",
    "SS": "i2",
    "UL": "u4",
    "SL": "i4",
    "UV": "u8",
    "SV": "i8",
    "AT": "u2",
    "FL": "f4",
    "FD": "f8",
    "OW": "u2",
    "OL": "u4",
    "OV": "u8",
    "OF": "f4",
    "OD": "f8",
}
_MOST_NUMBERS_IN_A_TAG = 64


def read(source: Source) -> Iterator[Item]:
    if source.peek(_PREAMBLE + 4).endswith(b"DICM"):
        preamble = source.take(_PREAMBLE + 4)[:_PREAMBLE]
        yield from read_stray_bytes(preamble.removeprefix(b"II*\0"), source, "preamble")
    meta, elements = Dataset(), _elements(source, "<", 2)
    yield from _DataSetReader(source, meta, uid.ExplicitVRLittleEndian).read(elements)
    syntax = uid.UID(meta.get("TransferSyntaxUID") or _guessed_syntax(source))
    if syntax != uid.DeflatedExplicitVRLittleEndian:
        yield from _read_body(source, syntax)
        return
    with SpooledTemporaryFile(HELD_IN_MEMORY) as copy:
        size = sum(map(copy.write, source.unpack(zlib.decompressobj(-zlib.MAX_WBITS))))
        copy.seek(0)
        yield from _read_body(replace(source, stream=cast(BinaryIO, copy), size=size), syntax)
    yield from read_trailer(source)


def _read_body(source: Source, syntax: uid.UID) -> Iterator[Item]:
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    yield from _DataSetReader(source, Dataset(), syntax).read(_elements(source, order))
    yield from read_trailer(source)


def _is_explicit(source: Source) -> bool:
    """Whether the next element has an explicit VR. The file meta is often wrong about this."""
    start = source.stream.read(6)
    source.stream.seek(-len(start), io.SEEK_CUR)
    return start[4:].isalpha() and start[4:].isupper()


def _guessed_syntax(source: Source) -> str:
    if not _is_explicit(source):
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRBigEndian if source.peek(1) == b"\0" else uid.ExplicitVRLittleEndian


def _elements(source: Source, order: str, only_group: int | None = None) -> Iterator[Any]:
    """The top-level elements, repeats included. The stream is left where they end."""
    stream = source.stream
    elements = data_element_generator(stream, not _is_explicit(source), order == "<", defer_size=MB)
    while len(header := stream.read(8)) == 8:
        start = stream.seek(-8, io.SEEK_CUR)
        (group,) = struct.unpack_from(f"{order}H", header)
        if not any(header) or group == 0xFFFE or group != (only_group or group):
            return
        element: Any = next(elements)
        end = stream.tell()
        has_length = isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH
        if has_length and element.value_tell + element.length > source.size:
            stream.seek(start)
            raise EOFError
        yield element
        stream.seek(end)
    stream.seek(-len(header), io.SEEK_CUR)


class _DataSetReader:
    """Reads one data set: the file's own, or an item of a sequence."""

    def __init__(
        self,
        source: Source,
        dataset: Dataset,
        syntax: uid.UID,
        encodings: list[str] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self._source, self._dataset, self._syntax = source, dataset, syntax
        self._encodings, self._path = encodings or [], path

    def read(self, elements: Iterable[Any]) -> Iterator[Item]:
        for element in elements:
            at = self._source.at(self._where(element))
            yield from guarded(self._read_element(element), "DICOM file", at)

    def _where(self, element: Any) -> str:
        return "tag " + ".".join((*self._path, _keyword(element.tag)))

    def _read_element(self, element: Any) -> Iterator[Item]:
        source, tag = self._source, element.tag
        if isinstance(element, DataElement):
            if element.VR == "SQ":
                yield from self._read_items(element.value, tag)
                return
            element = _as_raw(element)
        if tag in dicom_frames.PIXEL_DATA:
            yield from self._read_pixels(element)
            return
        value = element.value
        if value is None and element.length:  # It was too large to be read in passing.
            end = source.stream.tell()
            value = source.take_at(element.value_tell, end - element.value_tell)
        self._dataset[tag] = element._replace(value=value)
        if value:
            yield from self._read_value(element, value, self._vr(element))

    def _read_pixels(self, element: RawDataElement) -> Iterator[Item]:
        source = self._source.within(self._where(element)) if self._path else self._source
        if element.value is not None:
            source = replace(source, stream=io.BytesIO(element.value), size=len(element.value))
        elif element.length:
            source = replace(source, size=source.stream.tell())
            source.stream.seek(element.value_tell)
        else:
            return
        # An icon may be stored plainly in a file whose own pixels are compressed.
        plain = element.length != _UNDEFINED_LENGTH and self._syntax != uid.ExplicitVRBigEndian
        syntax = uid.ExplicitVRLittleEndian if plain else self._syntax
        items = dicom_frames.read_frames(self._dataset, element, syntax, source)
        yield from not_samples(items) if self._path else items

    def _vr(self, element: RawDataElement) -> str:
        tag = element.tag
        if element.VR not in (None, "UN"):
            return str(element.VR)
        with suppress(KeyError, AttributeError):
            if not tag.is_private:
                return datadict.dictionary_VR(tag).split()[-1]
            creator = self._dataset.get_item((tag.group, tag.element >> 8)).value
            name = creator.decode("latin-1") if isinstance(creator, bytes) else creator
            vr = datadict.private_dictionary_VR(tag, name.strip(" \0"))
            # Makers reuse their tags, so the dictionary is trusted only for these specific types.
            return vr if vr in ("PN", "DA", "DT", "UI", "DS", "IS", "TM") else "UN"
        return "LO" if tag.is_private_creator else "UL" if not tag.element else "UN"

    def _read_value(self, element: RawDataElement, value: bytes, vr: str) -> Iterator[Item]:
        tag, where = element.tag, self._where(element)
        source, at = self._source, self._source.at(where)
        if vr == "SQ" or (vr == "UN" and value.startswith(_ITEM)):
            implicit = element.is_implicit_VR or element.VR == "UN"
            little = element.is_little_endian or element.VR == "UN"
            yield from self._read_items(convert_SQ(value, implicit, little), tag)
        elif dicom_frames.is_overlay(tag):
            yield from dicom_frames.read_overlay(self._dataset, tag, value, source.within(where))
        elif tag == _DOCUMENT:
            yield from not_samples(read_source(source.embedded(value, at)))
        elif tag == _COLOUR_PROFILE:
            yield from read_segment(Segment(SegmentKind.PROFILE, value), source)
        elif vr in _NUMBERS and not (tag.is_private and vr == "OW"):
            dtype = np.dtype(("<" if element.is_little_endian else ">") + _NUMBERS[vr])
            array = np.frombuffer(value, dtype, len(value) // dtype.itemsize).astype(_NUMBERS[vr])
            if array.size > _MOST_NUMBERS_IN_A_TAG:
                yield Tensor(array, at, kind=TensorKind.CONSTANT, sample=False)
            else:
                text = "\\".join(map(str, array.tolist()))
                yield Tag("dicom", _keyword(tag), text, at, int(tag), vr, self._path)
        elif vr in ("OB", "OW", "UN") and not _is_text(value):
            yield from read_private(value, source, where)
        else:
            text = self._decode(value)
            if tag == _CHARACTER_SET:
                self._encodings = charset.convert_encodings(text.strip(" \0").split("\\"))
            found = Tag("dicom", _keyword(tag), text, at, int(tag), vr, self._path)
            yield from read_tag(found, source)

    def _read_items(self, items: Iterable[Dataset], tag: Any) -> Iterator[Item]:
        path = (*self._path, _keyword(tag))
        require_depth(10 * len(path))
        for item in items:
            walk = _DataSetReader(self._source, item, self._syntax, self._encodings, path)
            yield from walk.read(list(item.elements()))

    def _decode(self, value: bytes) -> str:
        if self._encodings in ([], ["latin_1"], [charset.default_encoding]):
            # Scanners in China often write GB18030 and declare Latin-1, or nothing.
            text = decoding.decode_value(value)
            if not self._encodings or len(text) < len(value.rstrip(b"\0")):
                return text
        return charset.decode_bytes(value, self._encodings, set(b"\r\n\t\f^=\\"))


def _as_raw(element: DataElement) -> RawDataElement:
    """Encode an element again that pydicom has decoded, as it does private creators."""
    value = element.value if isinstance(element.value, bytes) else str(element.value or "").encode()
    return RawDataElement(element.tag, element.VR, len(value), value, 0, False, True)


def _is_text(value: bytes) -> bool:
    core = value.rstrip(b"\0")
    return is_string(value) and min(core, default=0) >= 9 and (len(core) > 8 or core.isascii())


def _keyword(tag: Any) -> str:
    if tag.is_private_creator:
        return "PrivateCreator"
    return datadict.keyword_for_tag(tag) or f"({tag.group:04X},{tag.element:04X})"

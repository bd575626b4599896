"""DICOM, by the basic confidentiality profile of PS3.15, with burned-in text blacked out."""

import io
import re

import numpy as np
import pydicom
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.utils import pixel_array, set_pixel_data
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from trtguard.formats.items import Location, Picture, Tag
from trtguard.scan.detectors.metadata.dicom_profile import (
    Attribute,
    classify,
    is_listed,
    is_stand_in,
)
from trtguard.scrub.dicom.dummies import needs_value, remove_value
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.blackout import black_out, boxes_to_hide

_TEXT_VRS = ("AE", "CS", "LO", "LT", "SH", "ST", "UC", "UR", "UT")
_REPLACED = ("PatientName", "PatientID")


def rewrite(original: Original) -> bytes:
    dataset = pydicom.dcmread(io.BytesIO(original.data), force=True)
    syntax = dataset.file_meta.get("TransferSyntaxUID") or (
        ImplicitVRLittleEndian if dataset.original_encoding[0] else ExplicitVRLittleEndian
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    _hide_burned_in(dataset, original)
    _scrub_tags(dataset, original.tools, _words_of_identifiers(dataset))
    dataset.preamble = bytes(128)
    dataset.PatientIdentityRemoved = "YES"
    dataset.DeidentificationMethod = "trtguard scrub"
    dataset.file_meta.MediaStorageSOPClassUID = dataset.get("SOPClassUID")
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.get("SOPInstanceUID")
    is_complete = bool(dataset.get("SOPClassUID") and dataset.get("SOPInstanceUID"))
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset, enforce_file_format=is_complete)
    return file.getvalue()


def _scrub_tags(
    dataset: Dataset, tools: ScrubTools, known: frozenset[str], *, identifies: bool = False
) -> None:
    """`identifies` is true inside a sequence whose codes stand for a person or an institution."""
    for tag in list(dataset.keys()):
        # Curves and overlays can hold a drawing of anything.
        if tag.is_private or tag.group >> 8 in (0x50, 0x60):
            del dataset[tag]
            continue
        element = dataset[tag]
        attribute = classify(tag, element.keyword, element.VR)
        if element.VR == "SQ" and (not is_listed(tag) or needs_value(tag)):
            is_code = element.keyword.endswith("CodeSequence") and is_listed(tag)
            for item in element.value:
                _scrub_tags(item, tools, known, identifies=identifies or is_code)
        elif element.VR == "UN":
            del dataset[tag]
        elif element.is_empty:
            continue
        elif element.VR == "SQ" or (element.VR == "OB" and is_listed(tag)):
            remove_value(dataset, element)
        elif attribute is Attribute.UID:
            uids = element.value if element.VM > 1 else [element.value]
            element.value = [u if UID(u).keyword else tools.replacer.uid(u) for u in uids]
        elif element.keyword in _REPLACED:
            value = str(element.value)
            element.value = value if is_stand_in(value) else tools.replacer.stand_in(value)
        elif attribute in (Attribute.IDENTIFIER, Attribute.DATE, Attribute.TIME):
            remove_value(dataset, element)
        elif element.keyword == "PatientAge" and _is_found(element, tools):
            element.value = "090Y"
        elif element.VR in _TEXT_VRS and (identifies or _may_identify(element, tools, known)):
            remove_value(dataset, element)


def _may_identify(element: DataElement, tools: ScrubTools, known: frozenset[str]) -> bool:
    """True for free text, and for a description that has a finding or repeats an identifier."""
    is_free = is_listed(element.tag) and element.VR in ("LT", "ST", "UT")
    if is_free or element.keyword == "TextValue":  # A structured report's own words.
        return True
    repeats = element.VR != "CS" and not known.isdisjoint(_words(element))
    return (repeats and is_listed(element.tag)) or _is_found(element, tools)


def _is_found(element: DataElement, tools: ScrubTools) -> bool:
    value = "\\".join(element.value) if element.VM > 1 else str(element.value)
    tag = Tag("dicom", element.keyword, value, Location(), int(element.tag), element.VR)
    return bool(tools.detectors.find([tag]))


def _words_of_identifiers(dataset: Dataset) -> frozenset[str]:
    keywords = ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber")
    return frozenset(word for key in keywords if key in dataset for word in _words(dataset[key]))


def _words(element: DataElement) -> list[str]:
    return re.findall(r"[^\W_]{3,}", str(element.value).casefold())


def _hide_burned_in(dataset: Dataset, original: Original) -> None:
    frames = (item for item in original.items() if isinstance(item, Picture) and item.sample)
    detector = original.tools.detectors.pictures
    # Burned-in text does not move, so a box that is found in one frame is hidden in all.
    boxes = list({box for f in frames for box in boxes_to_hide(f.pixels, detector, all_text=True)})
    if not boxes:
        return
    pixels = pixel_array(dataset).copy()
    kind = "RGB" if dataset.SamplesPerPixel == 3 else dataset.PhotometricInterpretation
    black = pixels.max() if kind == "MONOCHROME1" else pixels.min()
    is_single = pixels.ndim == 2 + (kind == "RGB")
    for frame in pixels[np.newaxis] if is_single else pixels:
        black_out(frame, boxes, black)
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    set_pixel_data(dataset, pixels, kind, dataset.BitsStored, generate_instance_uid=False)
    dataset.BurnedInAnnotation = "NO"

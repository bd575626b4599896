"""Decoding the QR codes and barcodes in a picture."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import zxingcpp
from stdnum import ean

from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.pixels import Bytes, bounds, grey, tiles

# EAN, UPC and DataBar can hold only product numbers, which would pass for phones and cards.
_FORMATS = zxingcpp.barcode_formats_from_str(
    "QRCode,DataMatrix,Aztec,PDF417,Code128,Code39,Codabar"
)
_LONGEST_SIDE, _LARGEST_CODE = 65_000, 4096  # ZXing refuses a side of over 65,535 pixels.
# Contact cards, driving licences (AAMVA) and boarding passes (IATA) name a person by design.
_NAMED_FIELD = re.compile(
    r"(?ims)\A\s*BEGIN:VCARD.*?^F?N(?:;[^:\n]*)?:(?P<card>[^\r\n]*\w[^\r\n]*)"
    r"|\A(?:MECARD|BIZCARD):(?:[^;]*;)*?N:(?P<short>[^;]+)"
    r"|\A@.{0,8}ANSI .*?D(?:CS|AA|AB)(?P<licence>[^\r\n]+)"
    r"|\AM[1-4](?P<ticket>[A-Z][A-Z -]+/[A-Z][A-Z ]*)"
)


@dataclass(frozen=True, slots=True)
class Barcode:
    text: str = field(repr=False)
    holder: tuple[int, int] | None  # Where a contact card, licence or ticket has its name.
    box: Box


def read_barcodes(rgb: Bytes) -> Iterator[Barcode]:
    for tile in tiles((0, 0, rgb.shape[1], rgb.shape[0]), _LONGEST_SIDE, _LARGEST_CODE):
        yield from _in_tile(rgb, tile)


def _in_tile(rgb: Bytes, tile: Box) -> Iterator[Barcode]:
    left, top, right, bottom = tile
    view = grey(rgb[top:bottom, left:right])
    for code in zxingcpp.read_barcodes(view, _FORMATS, text_mode=zxingcpp.TextMode.Plain):
        is_gtin = code.text.isdecimal() and ean.is_valid(code.text)
        if is_gtin or code.content_type == zxingcpp.ContentType.GS1:  # A product's number.
            continue
        place = code.position
        corners = (place.top_left, place.top_right, place.bottom_right, place.bottom_left)
        points = np.array([(left + corner.x, top + corner.y) for corner in corners])
        named = _NAMED_FIELD.search(code.text)
        yield Barcode(
            code.text,
            named.span(named.lastgroup) if named and named.lastgroup else None,
            bounds(np.concatenate([points - 6, points + 6]), rgb.shape),
        )

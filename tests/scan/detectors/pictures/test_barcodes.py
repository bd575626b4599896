import numpy as np
import pytest

from tests.support import pictures
from tests.support.detectors import in_picture, rules

CARD = "BEGIN:VCARD\nVERSION:3.0\nN:Qwyx;Zorbu\nEND:VCARD"
LICENCE = "@\n\x1e\rANSI 636000090002DL00410278DLDAQT64235789\nDCSVOGEL\nDACMARTA\n"


@pytest.mark.parametrize(
    ("kind", "text", "rule"),
    [
        ("QRCode", CARD, "PERSON"),
        ("QRCode", "MECARD:N:张伟;;", "PERSON"),
        ("QRCode", "mailto:marta.vogel@klinikum.de", "EMAIL_ADDRESS"),
        ("QRCode", "tel:+442079460958", "PHONE_NUMBER"),
        ("DataMatrix", "DE89370400440532013000", "IBAN_CODE"),
        ("Aztec", "M1VOGEL/MARTA         EABC123 MUCPEKLH 0722 226F001A0025 100", "PERSON"),
        ("PDF417", LICENCE, "PERSON"),
        ("Code128", "110105190001011231", "CN_RESIDENT_ID"),
    ],
)
def test_an_identifier_in_a_code_is_found(kind, text, rule):
    assert rule in rules(in_picture(pictures.barcode(text, kind)))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("EAN13", "4006381333931"),
        ("UPCA", "036000291452"),
        ("Code128", "4006381333931"),
        ("Code128", "SKU-00417-BLUE"),
        ("QRCode", "https://shop.example.com/item/4417"),
    ],
)
def test_a_product_code_is_no_finding(kind, text):
    assert in_picture(pictures.barcode(text, kind)) == []


@pytest.mark.parametrize("change", [np.rot90, np.fliplr, np.invert])
def test_a_code_is_read_turned_mirrored_or_inverted_inside_a_photo(change):
    code, photo = change(pictures.barcode(CARD, scale=3)), pictures.still_life(500, 375)
    photo[100 : 100 + len(code), 200 : 200 + len(code)] = code[..., None]
    (hit,) = in_picture(photo)
    assert hit.rule == "PERSON"
    assert 190 < hit.box[0] < hit.box[2] < 210 + len(code)

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from tests.support import pictures
from tests.support.detectors import dispatcher, in_picture, rules
from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.pictures.captions import identifiers
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.pictures.lines import read_lines
from trtguard.scan.detectors.pictures.ocr import Line
from trtguard.scan.detectors.pictures.patient_line import patient_lines
from trtguard.scan.detectors.text.detector import TextDetector

ADDRESS = "marta.vogel@klinikum.de"
CHINESE_FONT = next(Path("/usr/share/fonts").rglob("NotoSansCJK-Regular.ttc"), None)


def values(pixels):
    return [hit.value for hit in in_picture(pixels)]


@pytest.mark.parametrize(
    ("caption", "rule"),
    [
        ("VOGEL^MARTA", "PERSON"),
        ("Patient: Marta Vogel", "PERSON"),
        ("SMITH, JOHN\n1961-03-04 M", "PERSON"),
        ("JOHN SMITH", "PERSON"),
        ("DOB 04/03/1961", "DATE_OF_BIRTH"),
        ("Tel +44 20 7946 0958", "PHONE_NUMBER"),
        ("4012 8888 8888 1881", "CREDIT_CARD"),
    ],
)
def test_an_identifier_burned_into_a_radiograph_is_found(caption, rule):
    assert rule in rules(in_picture(pictures.with_text(pictures.radiograph(), caption, size=14)))


@pytest.mark.parametrize("name", ["WEBER FRANK", "HUNTER GRANT [M]"])
def test_capitals_beside_a_birth_date_in_the_corner_of_a_large_grey_picture_are_found(name):
    scan = pictures.with_text(np.full((2000, 2000), 90, np.uint8), f"{name} 04.07.1961", size=22)
    found = {hit.rule: hit.value for hit in in_picture(scan)}
    assert found == {"PERSON": name.removesuffix(" [M]"), "DATE_OF_BIRTH": "04.07.1961"}


def patient(page, *, is_grey=True):
    return [page[span.start : span.end] for span in patient_lines(page, is_grey=is_grey)]


@pytest.mark.parametrize(
    ("page", "found"),
    [
        ("ÖZTÜRK, AYLA\n1988-11-23 F", ["ÖZTÜRK, AYLA", "1988-11-23"]),
        ("Baker Rose *09.02.2016", ["Baker Rose", "09.02.2016"]),
        ("12 MAR 1954 LE GALL YANN", ["LE GALL YANN", "12 MAR 1954"]),
        ("KING SUMMER 20120530\nL\n20230114", ["KING SUMMER", "20120530"]),
        ("STEINHAUERNORA 02.06.1963", ["STEINHAUERNORA", "02.06.1963"]),
        ("STONE MASON M 061Y", ["STONE MASON"]),
        ("贺云骁 男 45岁", ["贺云骁"]),
        ("CHEST PA 04.07.1998", []),
        ("ST MARY HOSPITAL 04.07.1998", []),
        ("ACME DIAGNOST 14.03.2021", []),
        ("BEST BEFORE 04.07.1999", []),
        ("ANONYMOUS PATIENT 01.01.1970", []),
        ("检查日期 2021-03-14", []),
    ],
)
def test_a_patient_s_line_is_known_by_its_birth_date_or_age(page, found):
    assert patient(page) == found


def test_a_name_over_its_birth_date_is_found_across_from_other_text():
    scan = pictures.with_text(pictures.radiograph(), "STONE, HOPE\n1961-03-17")
    scan = pictures.with_text(scan, "W 2048 L 1024", at=(260, 8))
    assert rules(in_picture(scan)) == {"PERSON", "DATE_OF_BIRTH"}


def test_a_photo_s_place_and_date_are_no_patient_s_line():
    assert patient("Lake Garda 14.08.1994", is_grey=False) == []


def test_a_passport_s_zone_is_read_line_by_line():
    names, numbers = sorted(read_lines(pictures.passport()), key=lambda line: line.corners[0, 1])[
        -2:
    ]
    assert re.fullmatch(r"P<UTOBRANDVOLD<<TOVE<MARIE<+", names.text)
    assert numbers.text.startswith("C01X00T478")


@pytest.mark.parametrize("name", ["TORRES^HEATHER", "FARLEY^ANNA"])
def test_dicom_s_caret_is_not_taken_for_a_letter(name):
    assert values(pictures.with_text(pictures.still_life() // 2, name, size=20)) == [name]


@pytest.mark.parametrize("size", [11, 18])
def test_dim_lines_that_are_set_close_together_are_read(size):
    scan = Image.new("L", (256, 160), 30)
    text = "Ward 7 East\nStudy 12\nDOB: 10/14/1979\nSeries 3"
    ImageDraw.Draw(scan).multiline_text((8, 8), text, 130, ImageFont.load_default(size), spacing=1)
    assert rules(in_picture(np.array(scan))) == {"DATE_OF_BIRTH"}


def test_a_white_caption_on_gravel_is_lifted_off_it():
    ground = (data.gravel()[:120, :360] * 0.9).astype(np.uint8)
    assert values(pictures.with_text(ground, ADDRESS, size=20, at=(30, 50))) == [ADDRESS]


@pytest.mark.parametrize(
    ("text", "rule"), [("DCB1984 03-04", "DATE_OF_BIRTH"), ("ilka.q@klinikum.", "EMAIL_ADDRESS")]
)
def test_an_identifier_that_is_slightly_misread_is_found(text, rule):
    line = Line(text, np.float32([(0, 0), (200, 0), (200, 20), (0, 20)]), 0.9)
    found = identifiers([line], dispatcher().text, is_grey=False)
    assert [span.rule for span, _, _ in found] == [rule]


@pytest.mark.parametrize("turns", range(4))
def test_text_is_read_whichever_way_the_page_is_turned(turns):
    assert values(np.rot90(pictures.page(ADDRESS), turns)) == [ADDRESS]


def test_an_address_in_a_bitmap_font_is_read():
    screen = Image.new("RGB", (256, 64))
    ImageDraw.Draw(screen).text((4, 4), "anna@corp.io", font=ImageFont.load_default_imagefont())
    assert rules(in_picture(np.array(screen))) == {"EMAIL_ADDRESS"}


def test_slanted_text_is_read():
    slanted = Image.fromarray(pictures.page(ADDRESS)).rotate(25, expand=True, fillcolor="white")
    assert rules(in_picture(np.array(slanted))) == {"EMAIL_ADDRESS"}


@pytest.mark.parametrize(
    ("width", "height", "size"),
    [(224, 224, 10), (500, 375, 36), (1600, 600, 110), (3000, 2000, 16)],
)
def test_text_of_any_size_is_read_once(width, height, size):
    photo = pictures.still_life(width, height) // 2
    assert values(pictures.with_text(photo, ADDRESS, size=size, at=(9, height // 2))) == [ADDRESS]


def test_a_label_counts_for_the_value_far_to_its_right():
    form = pictures.with_text(pictures.page("Date of birth"), "04/03/1961", at=(300, 18), colour=0)
    assert rules(in_picture(form)) == {"DATE_OF_BIRTH"}


@pytest.mark.skipif(not CHINESE_FONT, reason="no Chinese font")
def test_chinese_is_read():
    card = pictures.with_text(
        pictures.page(""), "姓名 张伟\n公民身份号码 110105190001011231", colour=0, font=CHINESE_FONT
    )
    assert rules(in_picture(card)) == {"PERSON", "CN_RESIDENT_ID"}


@pytest.mark.parametrize(
    "sign", ["OPEN 24 HOURS", "Fresh Coffee\nSince 1987", "JOHN DEERE", "Wilson", "SALE 50% OFF"]
)
def test_a_sign_is_no_finding(sign):
    assert in_picture(pictures.with_text(pictures.still_life() // 2, sign, size=24)) == []


@pytest.mark.parametrize(
    "marks", ["L", "PORTABLE AP SUPINE", "120 kV 200 mA\nW 400 L 40", "ANONYMOUS"]
)
def test_a_scanner_s_own_marks_are_no_finding(marks):
    assert in_picture(pictures.with_text(pictures.radiograph(), marks)) == []


def test_the_allow_list_holds_in_pictures():
    text = TextDetector(RuleSettings(allow=("*@klinikum.de",)), offline=False)
    detector = PictureDetector(text, {"EMAIL_ADDRESS"}, offline=False)
    assert list(detector.scan(Picture(pictures.page(ADDRESS), Location()))) == []

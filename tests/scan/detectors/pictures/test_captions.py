from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.support import pictures
from tests.support.detectors import in_picture, rules
from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.pictures.detector import PictureDetector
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

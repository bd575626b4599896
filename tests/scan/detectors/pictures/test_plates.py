import numpy as np
import pytest
from skimage import data

from tests.support import pictures
from tests.support.detectors import dispatcher, in_picture, rules
from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Location, Picture, Tensor
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.detectors.pictures.plate_formats import (
    Likeness,
    is_chinese,
    likeness,
    may_be_chinese,
    normalised,
)


def photo_of(text, **style):
    return pictures.with_plate(pictures.still_life(), text, **style)


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ("M KX 4821", {}),
        ("M KX 4821", {"band": False}),
        ("GD 4821K", {}),
        ("47-XKT-2", {"ground": "gold", "band": False}),
        ("KXT 482", {"band": False}),
    ],
)
def test_a_european_plate_is_found(text, style):
    (hit,) = in_picture(photo_of(text, **style))
    assert (hit.rule, hit.value.replace(" ", "")) == ("LICENSE_PLATE", text.replace(" ", ""))


def test_a_plate_is_found_in_a_turned_tensor_in_bgr():
    tensor = pictures.normalised(np.rot90(photo_of("4821KX7")))[::-1]
    assert rules(dispatcher().find([Tensor(tensor, Location())])) == {"LICENSE_PLATE"}


def test_a_cropped_chinese_plate_is_found_without_its_province():
    crop = photo_of("A·K4821", ground=(20, 60, 190), ink="white", band=False)[84:116, 70:200]
    assert rules(in_picture(crop)) == {"CN_LICENSE_PLATE"}


def test_a_code_of_no_known_format_is_a_plate_only_on_a_vehicle():
    style = {"band": False, "height": 26, "at": (250, 230)}
    motorcycle = data.stereo_motorcycle()[0]
    assert rules(in_picture(pictures.with_plate(motorcycle, "4K8X21", **style))) == {
        "LICENSE_PLATE"
    }
    assert in_picture(pictures.with_plate(pictures.still_life(600, 400), "4K8X21", **style)) == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: pictures.page("Tested to DIN EN 1234\nGTX 1080\nAB-123-CD", height=300),
        lambda: pictures.with_text(pictures.still_life() // 2, "RTX 4090", size=30),
        lambda: photo_of("ISO 9001", ground="darkred", ink="white", band=False),
        lambda: photo_of("12000 RPM"),
        lambda: photo_of("ARRIVALS"),
    ],
)
def test_a_code_on_a_page_a_product_or_a_sign_is_no_plate(make):
    assert in_picture(make()) == []


@pytest.mark.parametrize(
    "settings", [RuleSettings(allow=("M KX 4821",)), RuleSettings(disable=("LICENSE_PLATE",))]
)
def test_a_plate_can_be_allowed_and_its_rule_turned_off(settings):
    picture = Picture(photo_of("M KX 4821"), Location())
    assert Detectors(settings, offline=False).find([picture]) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, Likeness.DISTINCTIVE)
            for text in ("TÜ:KX 48", "GH-482-KX", "4821 KXT", "1-KXT-482", "4A8 2107", "B 48 KXT")
        ],
        ("ZG 482O-KX", Likeness.DISTINCTIVE),
        ("WX 48217", Likeness.NATIONAL),
        ("482 KXT", Likeness.NATIONAL),
        ("EGH482KX7", Likeness.CODE),
        ("MOONCAR", Likeness.WORD),
        ("750 ML", Likeness.NONE),
        ("Route 66", Likeness.NONE),
        ("$19.99", Likeness.NONE),
    ],
)
def test_a_text_is_graded_by_how_little_else_has_its_format(text, expected):
    assert likeness(normalised(text)) is expected


@pytest.mark.parametrize(
    ("text", "is_whole", "is_misread"),
    [
        ("苏E·K48O1", True, True),
        ("粤B D48217", True, True),
        ("沪C·4821学", True, True),
        ("芬E·K4821", False, True),
        ("E·K4821", False, True),
        ("新品上市", False, False),
        ("京东PLUS", False, False),
    ],
)
def test_a_chinese_plate_is_known_through_the_reader_s_mistakes(text, is_whole, is_misread):
    assert (is_chinese(normalised(text)), may_be_chinese(normalised(text))) == (
        is_whole,
        is_misread,
    )

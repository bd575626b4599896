from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image
from skimage import data

from tests.support import pictures
from tests.support.detectors import dispatcher, in_picture, rules
from trtguard.core import downloads
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import Location, Picture
from trtguard.scan.detectors.pictures import models, yunet
from trtguard.scan.detectors.pictures.detector import PictureDetector


def grey(rgb):
    return np.array(Image.fromarray(rgb).convert("L"))


def in_a_large_photo():
    photo = pictures.still_life(2400, 1600)
    photo[1200:1264, 1900:1964] = pictures.tight_face(64)
    return photo


def under_transparency():
    return np.dstack([pictures.portrait(), np.zeros((256, 256), np.uint8)])


def beside_a_hot_pixel():
    deep = grey(pictures.portrait()).astype(np.uint16) * 4
    deep[0, 0] = 65535
    return deep


FACES = {
    "upright": pictures.portrait,
    "on its side": lambda: np.rot90(pictures.portrait()),
    "on its other side": lambda: np.rot90(pictures.portrait(512), 3),
    "upside down": lambda: np.rot90(pictures.portrait(), 2),
    "tilted": lambda: np.array(Image.fromarray(pictures.portrait()).rotate(45, expand=True)),
    "grey": lambda: grey(pictures.portrait()),
    "dark": lambda: pictures.portrait() // 8,
    "16-bit": lambda: grey(pictures.portrait()).astype(np.uint16) * 257,
    "cropped tight": pictures.tight_face,
    "cropped tight and large": lambda: pictures.tight_face(1024),
    "cropped tight, small and grey": lambda: grey(pictures.tight_face(32)),
    "small in a large photo": in_a_large_photo,
    "under transparency": under_transparency,
    "beside a hot pixel": beside_a_hot_pixel,
}


@pytest.mark.parametrize("kind", FACES)
def test_a_face_is_found_once(kind):
    assert [hit.rule for hit in in_picture(FACES[kind]())] == ["FACE"]


def test_the_box_of_a_turned_face_is_where_the_face_is():
    (hit,) = in_picture(np.rot90(pictures.portrait(512)))
    left, top, right, bottom = hit.box
    assert left < 70 < 170 < right < 220
    assert 190 < top < 245 < 330 < bottom < 390


@pytest.mark.parametrize(
    "make", [pictures.cat, pictures.still_life, pictures.radiograph, data.coins, data.moon]
)
def test_a_picture_of_nobody_is_clean(make):
    assert in_picture(make()) == []


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2, 3), (5, 5, 4), (0, 4), (40, 40, 1)])
def test_a_picture_of_any_shape_can_be_scanned(shape):
    assert in_picture(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


def test_values_that_are_not_numbers_do_not_hide_a_face():
    pixels = pictures.portrait().astype(np.float32)
    pixels[-1, -2:] = [[np.nan], [np.inf]]
    assert rules(in_picture(pixels)) == {"FACE"}


def test_faces_are_not_looked_for_when_their_rule_is_off():
    detector = PictureDetector(dispatcher().text, {"PERSON"}, offline=True)
    assert list(detector.scan(Picture(pictures.portrait(), Location()))) == []


@pytest.fixture
def without_wheel(monkeypatch, tmp_path):
    library = models.embedded_face_finder()
    monkeypatch.setattr(models, "embedded_face_finder", lambda: None)
    monkeypatch.setenv("TRTGUARD_MODELS_DIR", str(tmp_path))
    return library


def test_without_the_wheel_a_missing_model_is_an_error_and_not_a_clean_picture(
    without_wheel, monkeypatch
):
    monkeypatch.setattr(downloads, "find", lambda pinned: None)
    assert models.FACE_FINDER in models.downloaded()
    with pytest.raises(UnavailableError, match="models fetch"):
        yunet.load_yunet.__wrapped__(offline=True)


def test_without_the_wheel_the_model_comes_from_a_folder(without_wheel, monkeypatch, tmp_path):
    if not without_wheel:
        pytest.skip("the stand-in for the published file is made from the wheel")
    model = onnx.load_from_string(yunet.assemble(without_wheel))
    for axis, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, (1, 3, 640, 640), strict=True
    ):
        axis.dim_value = size
    path = tmp_path / models.FACE_FINDER.name
    path.parent.mkdir(parents=True)
    onnx.save(model, path)
    monkeypatch.setattr(
        models, "FACE_FINDER", replace(models.FACE_FINDER, sha256=sha256_file(path))
    )
    finder = yunet.load_yunet.__wrapped__(offline=True)
    assert len(finder.propose(pictures.portrait(), 0.8)) == 1

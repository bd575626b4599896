import numpy as np
import pytest

from tests.support import pictures
from tests.support.detectors import dispatcher, rules
from trtguard.formats.items import Location, Tensor, TensorKind, Unreadable
from trtguard.scan.detectors.tensors.detector import TensorDetector

ADDRESS = "marta.vogel@klinikum.de"
RANDOM = np.random.default_rng(0)


def scan(array, name="", kind=TensorKind.DATA, tokenizer=None, **place):
    detector = TensorDetector(dispatcher().text, dispatcher().pictures, tokenizer)
    return [*detector.scan(Tensor(array, Location(), name, kind, **place)), *detector.finish()]


@pytest.fixture
def tokenizer():
    return pictures.word_pieces("tokenizer.json")


LAYOUTS = {
    "NCHW, ImageNet": lambda rgb: pictures.normalised(rgb)[None],
    "NHWC, -1 to 1": lambda rgb: rgb[None] / 127.5 - 1,
    "BGR, less Caffe's mean": lambda rgb: (rgb[..., ::-1] - [104.0, 117, 123]).transpose(2, 0, 1),
    "half precision": lambda rgb: pictures.normalised(rgb).astype(np.float16),
    "int8": lambda rgb: (rgb.astype(int) - 128).astype(np.int8),
    "big-endian": lambda rgb: rgb.astype(">f4"),
    "grey": lambda rgb: rgb.mean(axis=2)[None, None],
    "width first": lambda rgb: rgb.T / 255,
    "batch last": lambda rgb: np.stack([rgb, rgb // 2], axis=-1),
    "a clip": lambda rgb: np.stack([pictures.normalised(rgb)] * 2, axis=1)[None],
    "with depth": lambda rgb: np.dstack([rgb / 255, RANDOM.random(rgb.shape[:2])]),
    "flat, channels first": lambda rgb: pictures.normalised(rgb).ravel(),
    "flat, channels last": lambda rgb: rgb.reshape(1, -1),
    "flat and grey": lambda rgb: rgb.mean(axis=2).reshape(1, -1),
    "flat and not square": lambda rgb: pictures.normalised(rgb[:120]).ravel(),
    "a flat batch": lambda rgb: np.stack([pictures.normalised(rgb)] * 2).ravel(),
    "a list of pixels": lambda rgb: rgb.reshape(-1, 3),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_face_is_found_in_any_layout(layout):
    assert rules(scan(LAYOUTS[layout](pictures.portrait(160)))) == {"FACE"}


def test_small_grey_faces_are_found_in_rows_of_pixels():
    assert rules(scan(pictures.tight_face(48).mean(axis=2).reshape(1, -1))) == {"FACE"}


def test_a_finding_names_its_sample_counted_from_the_start_of_the_file():
    nobody, somebody = pictures.still_life(160, 160), pictures.portrait(160)
    batch = np.stack([pictures.normalised(rgb) for rgb in (nobody, nobody, somebody)])
    assert [hit.at.where for hit in scan(batch, first_row=40)] == ["picture [42]"]


@pytest.mark.parametrize("change", [np.asarray, np.fliplr, lambda rgb: rgb.swapaxes(0, 1)])
def test_text_is_read_in_a_tensor_also_when_mirrored(change):
    assert rules(scan(pictures.normalised(change(pictures.page(ADDRESS))))) == {"EMAIL_ADDRESS"}


def test_a_picture_is_found_among_a_model_s_constants():
    constant = pictures.normalised(pictures.portrait(160))[None]
    assert rules(scan(constant, "example", TensorKind.CONSTANT)) == {"FACE"}


def test_every_slice_of_a_volume_is_read():
    volume = np.stack([pictures.radiograph(256)] * 3)
    volume[2] = pictures.with_text(volume[2], "VOGEL^MARTA")
    assert [hit.at.where for hit in scan(volume, kind=TensorKind.VOLUME)] == ["slice [2]"]


CLEAN = {
    "noise": RANDOM.normal(size=(4, 3, 64, 64)),
    "noisy bytes": RANDOM.integers(0, 256, (4, 64, 64, 3), np.uint8),
    "embeddings": RANDOM.normal(size=(100, 384)).astype(np.float32),
    "labels": RANDOM.integers(0, 1000, 500),
    "segmentation masks": np.kron(RANDOM.integers(0, 21, (2, 8, 8)), np.ones((16, 16), int)),
    "attention masks": np.tril(np.ones((64, 64), np.int64)),
    "a causal mask": np.triu(np.full((128, 128), -np.inf, np.float32), 1),
    "positions": np.tile(np.arange(2048), (4, 1)),
    "boxes": RANDOM.integers(0, 1920, (50, 4)),
    "timestamps": 1_700_000_000 + np.arange(500) * 37,
    "hashes": RANDOM.integers(0, 2**63, 2000),
    "sound": (np.sin(np.arange(32000) / 9) * 9000).astype(np.int16).reshape(2, -1),
    "sensor readings": RANDOM.integers(0, 4096, (20, 128), np.uint16),
    "a table": np.column_stack([RANDOM.integers(10**i, 10 ** (i + 1), 60) for i in range(6)]),
    "nothing": np.zeros((0, 3, 32, 32)),
    "one number": np.array(3),
    "not numbers": np.full((30, 30), np.nan),
    "truth values": RANDOM.random((40, 40)) > 0.5,
}


@pytest.mark.parametrize("kind", CLEAN)
def test_ordinary_arrays_are_clean(kind):
    assert scan(CLEAN[kind]) == []


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (f"please write to {ADDRESS} today", "EMAIL_ADDRESS"),
        ("call +44 20 7946 0958 today", "PHONE_NUMBER"),
        ("the card was 4012-8888-8888-1881", "CREDIT_CARD"),
    ],
)
def test_token_ids_are_decoded(tokenizer, text, rule):
    ids = pictures.token_ids(tokenizer, "the weather was good", text)
    assert rules(scan(ids, "input_ids", tokenizer=tokenizer)) == {rule}
    assert rules(scan(ids.astype(np.float32), tokenizer=tokenizer)) == {rule}


def test_harmless_token_ids_are_clean(tokenizer):
    assert scan(pictures.token_ids(tokenizer, "the weather was good"), tokenizer=tokenizer) == []


def test_token_ids_with_no_tokenizer_are_not_scanned():
    (outcome,) = scan(RANDOM.integers(0, 50257, (8, 32)))
    assert isinstance(outcome, Unreadable)
    assert "--tokenizer" in outcome.reason


def test_token_ids_of_another_tokenizer_are_not_scanned(tokenizer):
    (outcome,) = scan(RANDOM.integers(0, 50257, (8, 32)), "input_ids", tokenizer=tokenizer)
    assert "tokenizer lacks" in outcome.reason


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, np.float32])
def test_text_stored_as_numbers_is_read(dtype):
    codes = np.array(list(f"contact {ADDRESS}".encode()), dtype)
    assert [hit.value for hit in scan(codes, kind=TensorKind.CONSTANT)] == [ADDRESS]


def test_chinese_stored_as_code_points_is_read():
    assert rules(scan(np.array([*map(ord, "患者电话13800138000已登记")]))) == {"PHONE_NUMBER"}


def test_card_numbers_stored_as_integers_are_found():
    assert rules(scan(np.array([4012888888881881, 5555555555554444]), "card")) == {"CREDIT_CARD"}

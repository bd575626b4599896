"""Pictures of any size, depth and content neither hang nor crash a detector, reader or scrub."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import containers
from tests.support.detectors import dispatcher, in_picture, rules
from tests.support.pictures import barcode, tight_face
from tests.support.scans import EMAIL
from tests.support.scrubbers import scrubber
from trtguard.formats.items import Location, Picture, Tensor, Unreadable
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions, UnreadableError
from trtguard.scan.detectors.pictures.barcodes import read_barcodes
from trtguard.scan.detectors.pictures.yunet import YuNet

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

_SHORT = st.sampled_from([1, 1, 2, 3, 4, 5, 6, 8, 9, 17, 33])
SIZES = st.one_of(
    st.tuples(_SHORT, _SHORT),
    st.tuples(_SHORT, st.integers(1, 700)),
    st.tuples(st.integers(1, 700), _SHORT),
)
CONTENTS = st.sampled_from(
    ["noise", "ramp", "constant", "one colour", "holes", "extreme", "minute"]
)


def pixels_of(size, channels, dtype, content):
    shape, dice = (*size, channels)[: 2 + bool(channels)], np.random.default_rng(0)
    unit = {
        "ramp": np.linspace(0, 1, np.prod(shape)).reshape(shape),
        "constant": np.full(shape, 0.5),
        "one colour": np.broadcast_to(np.arange(channels or 1) == 2, shape).astype(float),
    }.get(content, dice.random(shape))
    if np.dtype(dtype).kind != "f":
        return (np.iinfo(dtype).min + unit * (2 ** np.iinfo(dtype).bits - 1)).astype(dtype)
    if content == "holes":
        unit = np.where(unit < 0.5, dice.choice([np.nan, np.inf, -np.inf], shape), unit)
    if content == "extreme":
        unit = (2 * unit - 1) * float(np.finfo(dtype).max)
    return (
        unit * (9 * float(np.finfo(dtype).smallest_subnormal) if content == "minute" else 1)
    ).astype(dtype)


@settings(max_examples=60)
@given(
    SIZES,
    st.integers(0, 4),
    st.sampled_from(["u1", "u2", "i2", "i4", "f2", "f4", "f8"]),
    CONTENTS,
    st.booleans(),
)
@example((1, 1), 3, "u1", "one colour", False)
@example((2, 50_000), 3, "u1", "noise", True)
@example((70_000, 1), 0, "u2", "ramp", True)
def test_the_detectors_find_nothing_in_it(size, channels, dtype, content, any_order):
    picture = Picture(pixels_of(size, channels, dtype, content), Location())
    assert list(dispatcher().pictures.scan(picture, any_order=any_order)) == []


def _tiff(pixels):
    colours = "rgb" if pixels.ndim == 3 else "minisblack"
    return containers.written(lambda file: tifffile.imwrite(file, pixels, photometric=colours))


def _pillow(format):
    return lambda pixels: containers.picture(format, pixels)


# A writer, and the channels and types that its format can hold.
WRITERS = {
    **{name: (_pillow(name), (0, 3), ["u1"]) for name in ("JPEG", "BMP", "GIF", "PPM", "JPEG2000")},
    **{name: (_pillow(name), (0, 3, 4), ["u1"]) for name in ("PNG", "WEBP", "AVIF")},
    "PNG with grey and alpha": (_pillow("PNG"), (2,), ["u1"]),
    "PNG of 16 bits": (_pillow("PNG"), (0,), ["u2"]),
    "TIFF": (_tiff, (0, 3, 4), ["u1", "u2", "f4"]),
    "DICOM": (lambda pixels: containers.dicom(pixels=pixels), (3,), ["u1", "u2"]),
    "NIfTI": (containers.nifti, (0, 1, 3), ["u1", "i2", "f4"]),
    "npy": (containers.npy, (0, 1, 3), ["u1", "u2", "f4"]),
}


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=8)
@given(st.data(), SIZES, CONTENTS)
def test_it_is_read_whole_and_scrubbed_to_the_same_size(format, data, size, content):
    write, channels, dtypes = WRITERS[format]
    kind = data.draw(st.sampled_from(channels)), data.draw(st.sampled_from(dtypes))
    file = write(pixels_of(size, *kind, content))
    for each in (file, scrubber().scrub(file)):
        items = list(read(io.BytesIO(each), ReadOptions()))
        assert not [item for item in items if isinstance(item, Unreadable)]
        (found,) = (item for item in items if isinstance(item, Picture | Tensor) and item.sample)
        values = found.pixels if isinstance(found, Picture) else found.array
        assert values.size % np.prod(size) == 0 < values.size


def test_a_tiff_of_floats_in_colour_is_copied_only_if_it_is_clean():
    clean = _tiff(pixels_of((8, 8), 3, "f4", "ramp"))
    assert scrubber().scrub(clean) == clean
    with pytest.raises(UnreadableError, match="type of pixel"):
        scrubber().scrub(_tiff(tight_face(96).astype(np.float32) / 255))


@pytest.mark.parametrize("size", [(2, 50_000), (6, 4000), (4000, 12), (40, 2000)])
def test_the_search_for_faces_is_in_proportion_to_the_pixels(monkeypatch, size):
    searched, propose = [], YuNet.propose

    def counting(self, rgb, least):
        searched.append(rgb.shape[0] * rgb.shape[1])
        return propose(self, rgb, least)

    monkeypatch.setattr(YuNet, "propose", counting)
    assert in_picture(pixels_of(size, 0, "u1", "ramp")) == []
    assert sum(searched) <= 80 * np.prod(size)


@pytest.mark.parametrize("side", [20, 28])
def test_a_small_face_in_a_long_strip_is_found(side):
    strip = np.full((side, 3000, 3), 120, np.uint8)
    strip[:, 2000 : 2000 + side] = tight_face(side)
    assert rules(in_picture(strip)) == {"FACE"}


def test_a_barcode_at_the_end_of_a_very_long_picture_is_found():
    code = np.dstack([barcode(EMAIL, scale=2)] * 3)
    strip = np.full((len(code), 70_000, 3), 255, np.uint8)
    strip[:, -code.shape[1] :] = code
    (found,) = read_barcodes(strip)
    assert (found.text, found.box[0] > 69_000) == (EMAIL, True)

import io
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import ExifTags, Image, PngImagePlugin
from pydicom import uid

from tests.support import pictures
from tests.support.detectors import in_picture
from tests.support.scrubbers import scrubber
from trtguard.core.config import Config
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.detectors.pictures.lines import read_lines
from trtguard.scan.detectors.pictures.pixels import views
from trtguard.scrub.values.blackout import black_out, boxes_to_hide
from trtguard.scrub.values.identity_documents import is_identity_document


def decoded(data):
    return np.array(Image.open(io.BytesIO(data)))


def dataset(data):
    return pydicom.dcmread(io.BytesIO(data))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_metadata_goes_and_the_pixels_stay_exactly(scrubbed, format):
    photo = pictures.photo_with_exif(Artist="Marta Vogel", format=format)
    copy = scrubbed(photo)
    assert b"Vogel" not in copy
    assert np.array_equal(decoded(copy), decoded(photo))


def test_a_photo_keeps_which_way_is_up(scrubbed):
    copy = Image.open(io.BytesIO(scrubbed(pictures.photo_with_exif(Orientation=6))))
    assert dict(copy.getexif()) == {ExifTags.Base.Orientation: 6}


def test_text_chunks_and_whatever_follows_the_end_go(scrubbed):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Comment", "marta.vogel@klinikum.de", zip=True)
    plain = pictures.encoded(pictures.still_life())
    assert scrubbed(pictures.encoded(pictures.still_life(), pnginfo=chunks)) == plain
    jpeg = pictures.encoded(pictures.still_life(), "JPEG")
    assert scrubbed(jpeg + pictures.encoded(pictures.portrait(), "JPEG")) == jpeg


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF"])
def test_a_face_is_blacked_out_in_the_same_format(scrubbed, format):
    copy = Image.open(io.BytesIO(scrubbed(pictures.encoded(pictures.portrait(), format))))
    assert (copy.format, copy.size) == (format, (256, 256))
    pixels = np.array(copy.convert("RGB")).astype(int)
    assert pixels[40:85, 92:132].max() < 16
    assert np.abs(pixels[128:] - pictures.portrait()[128:]).mean() < 8


def test_a_16_bit_picture_keeps_its_depth(scrubbed):
    deep = pictures.portrait()[..., 1].astype(np.uint16) * 200
    assert np.array_equal(decoded(scrubbed(pictures.encoded(deep)))[128:], deep[128:])


def test_every_page_is_kept_and_scrubbed(scrubbed):
    pages = [Image.fromarray(pictures.portrait(128))]
    data = pictures.encoded(pictures.still_life(), "TIFF", save_all=True, append_images=pages)
    assert Image.open(io.BytesIO(scrubbed(data))).n_frames == 2


def test_a_caption_goes_whole(scrubbed):
    captioned = pictures.with_text(pictures.radiograph(), "VOGEL^MARTA\n4417093 / 61 F")
    assert read_lines(next(views(decoded(scrubbed(pictures.encoded(captioned)))))) == []


def test_nothing_stays_legible_on_a_passport(scrubbed):
    page = pictures.passport()
    is_ink = page.max(axis=2) < 140
    is_ink[70:220, 24:174] = False
    copy = decoded(scrubbed(pictures.encoded(page)))
    grown = cv2.dilate(is_ink.view(np.uint8), np.ones((3, 3))).astype(bool)
    assert copy[grown].max() == 0
    assert copy[110:190, 70:130].max() == 0
    assert np.array_equal(copy[150:300, 420:], page[150:300, 420:])


@pytest.mark.parametrize(
    ("lines", "rules", "expected"),
    [
        (["IDD<<T220001293<<<<<<<"], set(), True),
        (["公民身份号码"], {"CN_RESIDENT_ID"}, True),
        (["PRAWO JAZDY", "3. 04.03.1961"], set(), True),
        (["DOB 04/03/1961"], {"FACE", "DATE_OF_BIRTH"}, True),
        (["KORT", "BRANDVOLD", "TOVE", "04.03.1961"], {"FACE"}, True),
        (["Summer fair", "14.08.2021"], {"FACE"}, False),
        (["PASSPORT CONTROL"], set(), False),
        (["std::cout << value << std::endl;"], {"IP_ADDRESS", "CN_LICENSE_PLATE"}, False),
    ],
)
def test_an_identity_document_is_known_by_its_zone_number_title_or_portrait(lines, rules, expected):
    assert is_identity_document(lines, rules) is expected


def test_a_long_page_loses_every_line_with_a_part_of_a_found_value(scrubbed):
    lines = ["ilka.quandt@klinikum.de", *["all is well"] * 11, "the QUANDT file"]
    page = pictures.page("\n".join(lines), width=260, height=400, size=16)
    left = [line.text for line in read_lines(decoded(scrubbed(pictures.encoded(page))))]
    assert left == ["all is well"] * 11


def test_a_face_too_small_for_the_gate_goes_with_the_one_beside_it():
    photo = pictures.still_life(480, 320)
    photo[200:212, 400:412] = pictures.tight_face(12)
    thorough = Detectors(Config().rules, offline=False, thorough=True).pictures
    assert boxes_to_hide(photo, thorough) == []
    photo[20:116, 20:116] = pictures.tight_face(96)
    assert len(in_picture(photo)) == 1
    black_out(photo, boxes_to_hide(photo, thorough))
    assert photo[202:210, 402:410].max() == 0


def test_a_contact_code_is_blacked_out(scrubbed):
    code = pictures.barcode("MECARD:N:Vogel,Marta;;")
    assert decoded(scrubbed(pictures.encoded(code)))[16:-16, 16:-16].max() == 0


def test_dicom_loses_its_identifiers_and_keeps_what_a_model_needs(scrubbed):
    request = pydicom.Dataset()
    request.RequestedProcedureID, request.RequestingPhysician = "R4417", "Qwyx^Zorbu"
    original = dataset(
        pictures.dicom(
            PatientName="Vogel^Marta",
            PatientID="4417093",
            PatientBirthDate="19270304",
            PatientAge="097Y",
            PatientSex="F",
            StudyDate="20240517",
            StudyDescription="knee vogel",
            SeriesDescription="AX T2",
            PixelSpacing=[0.5, 0.5],
            RequestAttributesSequence=[request],
        )
    )
    original.private_block(9, "ACME", create=True).add_new(1, "LO", "Vogel")
    original.file_meta.SourceApplicationEntityTitle = "VOGEL_PC"
    original.save_as(file := io.BytesIO())
    data = scrubbed(file.getvalue())
    for value in (b"vogel", b"4417", b"1927", b"20240517", b"qwyx"):
        assert value not in data.lower()
    copy = dataset(data)
    assert (copy.PatientName, copy.PatientAge, copy.PatientSex) == ("[REDACTED]", "090Y", "F")
    assert (copy.SeriesDescription, copy.PixelSpacing) == ("AX T2", [0.5, 0.5])
    assert copy.PixelData == original.PixelData


def test_slices_of_a_series_still_belong_together(scrubbed):
    first, second = (
        dataset(
            scrubbed(pictures.dicom(PatientID="4417", SeriesInstanceUID="1.2.3", SOPInstanceUID=u))
        )
        for u in ("1.2.3.1", "1.2.3.2")
    )
    assert first.SeriesInstanceUID == second.SeriesInstanceUID != "1.2.3"
    assert first.SOPInstanceUID != second.SOPInstanceUID
    assert first.SOPClassUID == uid.SecondaryCaptureImageStorage


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless])
def test_burned_in_text_goes_from_every_frame(scrubbed, syntax):
    frame = pictures.with_text(pictures.radiograph(256), "VOGEL^MARTA").astype(np.uint16) * 16
    original = dataset(pictures.dicom(np.stack([frame, frame])))
    if syntax:
        original.compress(syntax)
    original.save_as(file := io.BytesIO())
    pixels = dataset(scrubbed(file.getvalue())).pixel_array
    assert pixels[:, 8:28, 8:120].max() == 0
    assert np.array_equal(pixels[1, 48:], frame[48:])


@pytest.mark.parametrize(
    "name",
    [
        "CT_small.dcm",
        "MR_small_bigendian.dcm",
        "MR_small_implicit.dcm",
        "SC_rgb_jpeg_dcmtk.dcm",
        "examples_palette.dcm",
        "examples_overlay.dcm",
        "rtplan.dcm",
        "test-SR.dcm",
    ],
)
def test_files_from_real_scanners_come_out_clean_and_readable(scrubbed, name):
    data = (Path(pydicom.__file__).parent / "data/test_files" / name).read_bytes()
    original, copy = dataset(data), dataset(scrubbed(data))
    assert copy.SOPClassUID == original.SOPClassUID
    if "PixelData" in original:
        assert np.mean(copy.pixel_array == original.pixel_array) > 0.6


def test_a_picture_with_nothing_to_hide_keeps_its_bytes():
    data = pictures.encoded(pictures.still_life(), "WEBP")
    assert scrubber().scrub(data) == data

"""Picture files, DICOM and NIfTI."""

import io
import sys

import nibabel
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from pydicom import encaps, uid
from pydicom.data import get_testdata_file

from tests.support.containers import (
    COLOUR,
    GREY,
    dataset,
    dicom,
    exif,
    jpeg_with,
    nifti,
    picture,
    png_text,
    private_tag,
)
from trtguard.formats.items import Picture, Tag, Tensor, TensorKind

ADDRESS = "marta.vogel@klinik-nord.de"
DEEP = GREY.astype(np.uint16) * 200


def tags(found):
    return {(tag.scheme, tag.key): tag.value for tag in found.of(Tag)}


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_kept(contents, format):
    (item,) = contents("a", picture(format, DEEP)).of(Picture)
    assert np.array_equal(item.pixels, DEEP)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(contents, format, orientation):
    block = Image.Exif()
    block[ExifTags.Base.Orientation] = orientation
    data = picture(format, exif=block)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert np.array_equal(contents("a", data).of(Picture)[0].pixels, upright)


@pytest.mark.parametrize(
    ("mode", "format"), [("P", "GIF"), ("CMYK", "JPEG"), ("LA", "PNG"), ("1", "BMP")]
)
def test_every_colour_mode_gives_pixels(contents, mode, format):
    Image.fromarray(COLOUR).convert(mode).save("a", format)
    found = contents("a")
    assert (found.of(Picture)[0].pixels.shape[:2], found.reasons) == (GREY.shape, [])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_the_position_and_the_owner_are_tags(contents, format):
    if format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    block = Image.Exif()
    block[ExifTags.Base.Artist] = "Marta Vogel"
    block[ExifTags.IFD.GPSInfo] = {1: "N", 2: (52.0, 31.0, 12.0)}
    found = tags(contents("a", picture(format, exif=block.tobytes())))
    assert found["exif", "Artist"] == "Marta Vogel"
    assert found["gps", "GPSLatitude"].startswith("52")


def test_heic_without_its_extra_says_what_to_install(contents, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert '"heic" extra' in contents("a.heic", b"\0\0\0\x18ftypheic" + bytes(64)).reasons[0]


def test_a_heic_thumbnail_is_scanned(contents):
    pytest.importorskip("pillow_heif").register_heif_opener()
    found = contents("a.heic", picture("HEIF", np.tile(COLOUR, (8, 8, 1)), thumbnails=[64]))
    assert [(item.pixels.shape[1], item.sample) for item in found.of(Picture)] == [
        (256, True),
        (64, False),
    ]


def test_a_thumbnail_is_scanned_but_is_no_sample(contents):
    block = exif({0x0131: "an editor"}) + picture("JPEG", GREY[:16, :16])
    found = contents("a.jpg", jpeg_with(0xE1, block)).of(Picture)
    assert [(item.pixels.shape, item.sample) for item in found] == [
        (COLOUR.shape, True),
        ((16, 16), False),
    ]


def test_a_picture_that_is_cut_short_is_not_scanned_but_its_tags_are(contents):
    found = contents("a.jpg", picture("JPEG", exif=exif({0x010E: ADDRESS}))[:-60])
    assert found.holding(ADDRESS)
    assert "damaged" in found.reasons[0]


def test_unknown_bytes_after_a_picture_are_not_scanned(contents):
    noise = np.random.default_rng(0).bytes(5000)
    assert "extra bytes" in contents("a.png", picture("PNG") + noise).reasons[0]


@pytest.mark.parametrize("data", [picture("PNG"), picture("TIFF"), dicom()], ids=len)
def test_too_many_pixels_name_the_setting(contents, data):
    found = contents("a", data, pixels=100)
    assert "raise pixels in [scan.limits]" in found.reasons[0]
    assert not found.of(Picture)


def test_dicom_tags_come_with_their_code_and_their_path(contents):
    def fill(root):
        root.file_meta.SourceApplicationEntityTitle = "WARD3"
        root.OtherPatientIDsSequence = [dataset(PatientID="4711")]

    found = contents("a.dcm", dicom(fill, PatientName="Vogel^Marta", PatientIdentityRemoved="YES"))
    seen = {(tag.at.where, tag.code, tag.vr, tag.value) for tag in found.of(Tag)}
    assert seen >= {
        ("tag SourceApplicationEntityTitle", 0x00020016, "AE", "WARD3"),
        ("tag PatientName", 0x00100010, "PN", "Vogel^Marta"),
        ("tag OtherPatientIDsSequence.PatientID", 0x00100020, "LO", "4711"),
    }


@pytest.mark.parametrize("declared", ["GB18030", "ISO_IR 100", ""])
def test_a_chinese_name_is_decoded_whatever_the_file_declares(contents, declared):
    data = dicom(SpecificCharacterSet=declared, PatientName="XXXX")
    found = contents("a.dcm", data.replace(b"XXXX", "张伟".encode("gb18030")))
    assert tags(found)["dicom", "PatientName"] == "张伟"


@pytest.mark.parametrize(
    "fill",
    [
        private_tag("OB", b"\1\2\0\0" + ADDRESS.encode() + b"\0\3"),
        private_tag("SQ", [dataset(TextValue=ADDRESS)]),
        private_tag("UT", "x " * 600_000 + ADDRESS),
        lambda root: root.add_new(0x7FE10010, "LO", ADDRESS),
    ],
    ids=["binary", "sequence", "large", "after the pixels"],
)
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_private_tags_are_read(contents, fill, syntax):
    found = contents("a.dcm", dicom(fill, syntax=syntax))
    assert found.holding(ADDRESS)
    assert not found.reasons


def test_dicom_with_no_preamble_is_recognised(contents):
    assert contents("IM0001", dicom(PatientID="4711")[132:]).holding("4711")


@pytest.mark.parametrize(
    "name",
    [
        "MR_small_bigendian.dcm",
        "MR_small_RLE.dcm",
        "MR_small_jp2klossless.dcm",
        "MR_small_jpeg_ls_lossless.dcm",
        "SC_rgb_jpeg_dcmtk.dcm",
        "SC_rgb_jpeg_gdcm.dcm",
        "examples_palette.dcm",
        "image_dfl.dcm",
    ],
)
def test_the_usual_codecs_are_decoded(contents, name):
    found = contents(get_testdata_file(name, download=False))
    assert (len(found.of(Picture)), found.reasons) == (1, [])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_every_frame_of_a_long_series_is_given_in_the_modalitys_units(contents, syntax):
    frames = np.random.default_rng(0).integers(0, 4096, (10, 256, 256), np.uint16)
    data = dicom(pixels=frames, syntax=syntax, RescaleSlope=1, RescaleIntercept=-1024)
    found = contents("a.dcm", data, memory_mb=1)
    assert np.array_equal(found.arrays, frames - 1024.0)
    assert (found.of(Picture)[-1].at.where, found.reasons) == ("frame 10", [])


def test_frames_that_the_header_does_not_count_are_not_scanned(contents):
    assert contents("a.dcm", dicom(pixels=np.stack([DEEP] * 3), NumberOfFrames=1)).reasons


def test_overlays_and_icons_are_scanned_but_are_no_samples(contents):
    def fill(root):
        root.add_new(0x60000010, "US", 24)
        root.add_new(0x60000011, "US", 32)
        root.add_new(0x60003000, "OW", np.packbits(GREY > 99, bitorder="little").tobytes())
        root.IconImageSequence = [root.group_dataset(0x28)]
        root.IconImageSequence[0].add_new(0x7FE00010, "OB", GREY[::-1].tobytes())

    icon, overlay, frame = contents("a.dcm", dicom(fill)).of(Picture)
    assert np.array_equal(icon.pixels, GREY[::-1])
    assert np.array_equal(overlay.pixels > 0, GREY > 99)
    assert (icon.sample, overlay.sample, frame.sample) == (False, False, True)


def test_an_overlay_in_the_unused_bits_is_scanned(contents):
    pixels = GREY | (GREY > 99).astype(np.uint16) << 15
    data = dicom(lambda root: root.add_new(0x60000100, "US", 16), pixels, BitsStored=12, HighBit=11)
    assert np.array_equal(contents("a.dcm", data).arrays[-1] > 0, GREY > 99)


def _wrapped(syntax, frame):
    def fill(root):
        root.file_meta.TransferSyntaxUID = syntax
        root.PixelData = encaps.encapsulate([frame])

    return dicom(fill)


def test_a_jpeg_in_dicom_gives_up_its_own_metadata(contents):
    data = _wrapped(uid.JPEGBaseline8Bit, picture("JPEG", GREY, comment=ADDRESS))
    assert contents("a.dcm", data).holding(ADDRESS)


def test_video_and_documents_in_dicom_are_not_scanned(contents):
    assert "not supported" in contents("a.dcm", _wrapped(uid.MPEG2MPML, bytes(99))).reasons[0]
    assert "PDF" in contents("a.dcm", dicom(EncapsulatedDocument=b"%PDF-1.7 ...")).reasons[0]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_gives_each_volume_scaled_with_its_slices_first(contents, kind):
    series = np.arange(120, dtype=np.int16).reshape(5, 4, 3, 2)
    volumes = contents("a.nii", nifti(series, kind, scl_slope=2, scl_inter=1)).of(Tensor)
    assert np.array_equal([volume.array for volume in volumes], series.T * 2 + 1)
    assert {volume.kind for volume in volumes} == {TensorKind.VOLUME}


def test_what_an_overwritten_nifti_description_left_is_read(contents):
    assert contents("a.nii", nifti(descrip=b"none\0" + ADDRESS.encode())).holding(ADDRESS)


def test_compressed_text_chunks_count_towards_the_expansion_limit(contents):
    found = contents("a.png", png_text("a " * (1 << 20), zip=True), unpacked_mb=1, expansion=2)
    assert any("raise expansion" in reason for reason in found.reasons)


def test_text_after_a_jpeg_with_no_end_marker_is_read(contents):
    assert contents("a.jpg", picture("JPEG")[:-2] + ADDRESS.encode()).holding(ADDRESS)


def test_a_dicom_tag_names_the_sequences_that_it_lies_in(contents):
    codes = [dataset(CodeValue="A1")]
    tags = contents("a.dcm", dicom(PersonIdentificationCodeSequence=codes, Modality="CT")).of(Tag)
    sequences = {tag.key: tag.sequences for tag in tags}
    assert sequences["CodeValue"] == ("PersonIdentificationCodeSequence",)
    assert sequences["Modality"] == ()


@pytest.mark.parametrize(
    ("tags", "position"),
    [
        ({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "ImagePositionPatient": [5, 6, -7]}, -7),
        ({"ImageOrientationPatient": [1, 0], "InstanceNumber": 3}, 3),
        ({"InstanceNumber": None}, 0),
    ],
)
def test_a_dicom_slice_knows_its_place_in_its_series(contents, tags, position):
    (item,) = contents("a.dcm", dicom(SeriesInstanceUID="1.2.3", **tags)).of(Picture)
    assert (item.slice.series, item.slice.position) == ("1.2.3", position)


def test_the_frames_of_one_dicom_file_are_no_slices_of_a_series(contents):
    data = dicom(pixels=np.stack([GREY] * 2), SeriesInstanceUID="1.2.3")
    assert [item.slice for item in contents("a.dcm", data).of(Picture)] == [None, None]


@pytest.mark.parametrize(("text", "encoding"), [("Été", "latin-1"), ("患者张伟已登记", "gb18030")])
def test_dicom_that_declares_latin_1_is_read_so_unless_it_is_chinese(contents, text, encoding):
    data = dicom(SpecificCharacterSet="ISO_IR 100", StudyDescription=text.encode(encoding))
    assert contents("a.dcm", data).holding(text)

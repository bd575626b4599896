from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.data import fed, samples_of, settings, signature
from trtguard.core.errors import UsageError

COLOUR, GREY = ("N", 3, 16, 16), ("N", 1, 16, 16)


def prepared(path, axes, **fields):
    return fed(samples_of(path, signature(x=axes), settings({"x": fields})))[0]["x"]


def flat(colour=(255, 102, 0), size=(40, 20), mode="RGB"):
    Image.new(mode, size, colour).save("a.png")
    return "a.png"


def test_imagenet_resizes_the_short_side_crops_the_centre_and_normalises():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (375, 500, 3), np.uint8))
    image.save("a.png")
    crop = image.resize((341, 256), Image.Resampling.BILINEAR).crop((58, 16, 282, 240))
    expected = (np.asarray(crop) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    actual = prepared("a.png", ("N", 3, 224, 224), preprocess="imagenet")[0]
    difference = np.abs(actual - expected.transpose(2, 0, 1))
    assert difference.max() < 0.018 and difference.mean() < 1e-4  # A rare step of one grey level.


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"preprocess": "unit"}, [1, 0.4, 0]),
        ({"preprocess": "symmetric"}, [1, -0.2, -1]),
        ({"preprocess": "raw"}, [255, 102, 0]),
        ({"preprocess": "clip"}, [1.9303, -0.2213, -1.4802]),
        ({"preprocess": "unit", "colour": "bgr"}, [0, 0.4, 1]),
        ({"preprocess": "unit", "colour": "grey"}, [136 / 255] * 3),
        ({"intensity": "raw", "colour": "bgr", "mean": [104, 117, 123]}, [-104, -15, 132]),
    ],
)
def test_each_scaling_gives_its_values(fields, expected):
    np.testing.assert_allclose(prepared(flat(), COLOUR, **fields)[0, :, 8, 8], expected, atol=1e-4)


def test_yolo_pads_to_keep_the_proportions():
    column = prepared(flat(), COLOUR, preprocess="yolo")[0, 0, :, 8] * 255
    assert column.round().tolist() == [114] * 4 + [255] * 8 + [114] * 4


def test_the_filter_is_the_one_asked_for():
    Image.fromarray(np.eye(4, dtype=np.uint8) * 255).save("a.png")
    sharp, soft = (
        set(prepared("a.png", GREY, preprocess="raw", interpolation=name).ravel())
        for name in ("nearest", "bilinear")
    )
    assert sharp == {0, 255} < soft | sharp


def test_a_channels_last_model_of_bytes_gets_the_pixels_as_they_are():
    feed = prepared(flat(), ("uint8", "N", 16, 16, 3))
    assert (feed.dtype, feed[0, 3, 3].tolist()) == (np.uint8, [255, 102, 0])


@pytest.mark.parametrize(
    ("mode", "colour"), [("L", 51), ("RGBA", (51, 51, 51, 9)), ("LA", (51, 9))]
)
@pytest.mark.parametrize("axes", [COLOUR, GREY])
def test_any_colour_mode_suits_any_model(mode, colour, axes):
    np.testing.assert_allclose(
        prepared(flat(colour, mode=mode), axes, preprocess="unit"), 0.2, 1e-6
    )


def test_sixteen_bits_are_not_cut_to_eight():
    Image.fromarray(np.full((20, 20), 1001, np.uint16)).save("a.png")
    np.testing.assert_allclose(prepared("a.png", GREY, preprocess="unit"), 1001 / 65535, 1e-5)


def test_open_sides_keep_the_pictures_size_in_multiples():
    feed = prepared(flat(size=(100, 50)), ("N", 3, "H", "W"), preprocess="ppocr")
    assert feed.shape == (1, 3, 64, 96)


def test_one_open_side_keeps_the_proportions():
    assert prepared(flat(), ("N", 3, 48, "W"), preprocess="unit").shape == (1, 3, 48, 96)


def test_arrays_of_bytes_are_pixels_and_arrays_of_floats_are_ready():
    np.save("bytes.npy", np.full((2, 30, 30, 3), 255, np.uint8))
    np.save("floats.npy", np.full((2, 3, 16, 16), 0.5, np.float32))
    assert prepared("bytes.npy", COLOUR, preprocess="unit").max() == 1
    assert prepared("floats.npy", COLOUR, preprocess="unit").max() == 0.5


def test_the_scaling_is_asked_for_and_never_guessed():
    with pytest.raises(UsageError, match="--preprocess imagenet"):
        prepared(flat(), COLOUR)


def test_a_mean_for_another_scale_is_refused():
    with pytest.raises(UsageError, match="0 to 255"):
        prepared(flat(), COLOUR, mean=[123, 117, 104])


def test_labels_beside_pictures_are_passed_over():
    Path("set").mkdir()
    Image.new("RGB", (9, 9)).save("set/a.jpg")
    Path("set/a.txt").write_text("0 0.5 0.5 0.1 0.1 0.2 0.3 0.4 0.5\n")
    Path("set/labels.csv").write_text("file,class\na.jpg,3\n")
    Path("set/masks").mkdir()
    Image.new("L", (9, 9)).save("set/masks/a.png")
    np.save("set/labels.npy", np.arange(1))
    assert len(prepared("set", COLOUR, preprocess="unit")) == 1


def ct_slice(units, name="a.dcm", **tags):
    from pydicom import Dataset, uid

    data = Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.Modality = uid.CTImageStorage, "1.2.3", "CT"
    data.set_pixel_data(np.full((16, 16), units + 1024, np.uint16), "MONOCHROME2", 16)
    data.RescaleSlope, data.RescaleIntercept = 1, -1024
    data.update(tags)
    data.save_as(name, enforce_file_format=True)
    return name


@pytest.mark.parametrize(("units", "expected"), [(-1000, 0), (40, 0.5), (900, 1)])
def test_a_ct_window_is_in_hounsfield_units(units, expected):
    feed = prepared(ct_slice(units), GREY, preprocess="ct-soft-tissue")
    np.testing.assert_allclose(feed, expected, atol=1e-6)


def test_hounsfield_units_are_not_taken_for_grey_levels():
    with pytest.raises(UsageError, match="Set window"):
        prepared(ct_slice(-500), GREY, preprocess="unit")


def volume(name="a.nii.gz", start=0):
    import nibabel

    voxels = np.broadcast_to(np.arange(6, dtype=np.int16) * 100 + start, (20, 20, 6))
    nibabel.save(nibabel.Nifti1Image(voxels.copy(), np.eye(4)), name)
    return name


def test_a_volume_is_resized_along_all_three_axes():
    feed = prepared(volume(), ("N", 1, 12, 8, 8), preprocess="zscore")
    assert feed.shape == (1, 1, 12, 8, 8)
    assert (np.diff(feed[0, 0, :, 4, 4]) > 0).all()
    np.testing.assert_allclose([feed.mean(), feed.std()], [0, 1], atol=1e-4)


def test_a_model_of_slices_takes_each_slice_of_a_volume():
    assert prepared(volume(), GREY, preprocess="raw")[:, 0, 0, 0].tolist() == [*range(0, 600, 100)]


def test_each_dicom_series_is_a_volume_in_the_order_of_its_positions():
    Path("set").mkdir()
    for index, (series, height) in enumerate([(1, 5), (2, 0), (1, -5), (2, 1), (1, 0), (2, 2)]):
        place = {
            "SeriesInstanceUID": f"1.2.{series}",
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [-9.5, 0, height],
        }
        ct_slice(100 * series + height, f"set/{index}.dcm", **place)
    feed = prepared("set", ("N", 1, 3, 16, 16), preprocess="raw")
    assert feed[:, 0, :, 0, 0].tolist() == [[95, 100, 105], [200, 201, 202]]


def test_a_files_frames_are_a_volume_and_one_picture_is_not():
    first, *rest = (Image.new("L", (8, 8), level) for level in range(8))
    first.save("a.tif", save_all=True, append_images=rest)
    assert prepared("a.tif", ("N", 1, 8, 8, 8), preprocess="raw")[0, 0, :, 0, 0].tolist() == [
        *range(8)
    ]
    with pytest.raises(UsageError, match=r"a\.png is one picture"):
        prepared(flat(), ("N", 1, 8, 8, 8), preprocess="raw")


def test_numbered_files_are_the_channels_of_one_volume_and_others_are_not():
    Path("set").mkdir()
    for start, name in enumerate(["a_0000", "a_0001", "b_0000", "b_0001"]):
        volume(f"set/{name}.nii.gz", start)
    axes = ("N", 2, 6, 20, 20)
    assert prepared("set", axes, preprocess="raw")[:, :, 0, 0, 0].tolist() == [[0, 1], [2, 3]]
    volume("set/c.nii.gz")
    with pytest.raises(UsageError, match=r"c\.nii\.gz has 1 channel"):
        prepared("set", axes, preprocess="raw")

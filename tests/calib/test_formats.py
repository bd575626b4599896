"""PyTorch files, TFRecord, Zstandard and video give the model the values that were saved."""

import numpy as np
import pytest
import zstandard

from tests.support.containers import npy, picture, tarred
from tests.support.data import TEXT, any_ids, fed, samples_of, settings, signature
from tests.support.saved_tensors import example, serialized, tfrecord, torch_file
from tests.support.scans import write
from tests.support.videos import video
from trtguard.core.errors import UsageError

RANDOM = np.random.default_rng(0)
ROWS, LABELS = RANDOM.normal(size=(12, 4)).astype(np.float32), np.arange(12) % 3
PIXELS = RANDOM.integers(0, 256, (5, 16, 16, 3), np.uint8)
IDS = RANDOM.integers(4, 1000, (3, 9))


def feeds(data, model, config=None):
    return fed(samples_of(write("calib/data", data), model, config))[0]


@pytest.mark.parametrize(
    "data",
    [
        torch_file(ROWS),
        torch_file(list(ROWS), legacy=True),
        torch_file((ROWS, LABELS)),
        torch_file([[ROWS[:5], LABELS[:5]], [ROWS[5:], LABELS[5:]]]),
        torch_file([{"x": row, "label": 1} for row in ROWS]),
        torch_file(np.concatenate([ROWS, -ROWS])[:12]),
        tfrecord(example(x=row.tolist(), label=1) for row in ROWS),
        tfrecord(example(features=serialized(row), label=1) for row in ROWS),
        tfrecord(example(**dict(zip("dcba", row[::-1].tolist(), strict=True))) for row in ROWS),
        zstandard.compress(npy(ROWS)),
        b"".join(zstandard.compress(f'{{"x": {row.tolist()}}}\n'.encode()) for row in ROWS),
    ],
    ids=[
        "tensor", "list", "pair", "batches", "dictionaries", "slice", "float lists",
        "serialized tensors", "columns", "npy.zst", "jsonl.zst",
    ],
)  # fmt: skip
def test_rows_reach_the_model(data):
    assert np.array_equal(feeds(data, signature(x=("batch", 4)))["x"], ROWS)


@pytest.mark.parametrize(
    "data",
    [
        tfrecord(example(**{"image/encoded": picture("PNG", p), "label": 1}) for p in PIXELS),
        tfrecord(example(image_raw=p.tobytes(), height=16, width=16, depth=3) for p in PIXELS),
        zstandard.compress(tarred({f"{n}.png": picture("PNG", p) for n, p in enumerate(PIXELS)})),
        video(PIXELS, "matroska", "ffv1", "bgr0", attachment=picture("PNG"), subtitle="A cat."),
    ],
    ids=["encoded", "raw pixels", "tar.zst", "video"],
)
def test_pictures_are_prepared_as_picture_files_are(data):
    model, config = signature(image=("batch", 3, 16, 16)), settings(preprocess="imagenet")
    for number, pixels in enumerate(PIXELS):
        write(f"files/{number}.png", picture("PNG", pixels))
    expected = fed(samples_of("files", model, config))[0]["image"]
    assert np.array_equal(feeds(data, model, config)["image"], expected)


@pytest.mark.parametrize(
    "data",
    [
        torch_file([{"input_ids": r[None], "attention_mask": r[None] * 0 + 1} for r in IDS]),
        tfrecord(example(input_ids=row.tolist(), attention_mask=[1] * 9) for row in IDS),
    ],
    ids=["PyTorch", "TFRecord"],
)
def test_keys_pick_the_inputs(data):
    given = feeds(data, signature(**TEXT), settings(tokenizer=any_ids()))
    assert np.array_equal(given["input_ids"], IDS)
    assert given["attention_mask"].all()


def test_pictures_under_several_features_go_to_the_inputs_of_their_names():
    data = tfrecord(example(left=picture("PNG", p), right=picture("PNG", ~p)) for p in PIXELS)
    model = signature(**dict.fromkeys(("left", "right"), ("uint8", "batch", 16, 16, 3)))
    given = feeds(data, model)
    assert np.array_equal(given["left"], PIXELS) and np.array_equal(given["right"], ~PIXELS)


def test_masks_are_never_silently_mixed_with_their_pictures():
    model, config = signature(image=("batch", 3, 16, 16)), settings(preprocess="imagenet")
    with pytest.raises(UsageError, match="several arrays that fit"):
        feeds(torch_file((PIXELS, PIXELS // 128)), model, config)
    pairs = (example(photo=picture("PNG", p), mask=picture("PNG", p // 128)) for p in PIXELS)
    assert len(feeds(tfrecord(pairs), model, config)["image"]) == len(PIXELS)


def test_one_hot_labels_in_a_list_of_tensors_are_no_samples():
    data = torch_file([ROWS, np.eye(4, dtype=np.float32)[LABELS]])
    assert np.array_equal(feeds(data, signature(x=("batch", 4)))["x"], ROWS)


def test_a_record_that_lacks_its_feature_is_counted_and_never_shifts_the_others():
    records = [{"x": row, "z": row} for row in ROWS.tolist()]
    del records[3]["x"], records[7]["z"]
    write("gaps.tfrecord", tfrecord(example(**record) for record in records))
    left_out = samples_of("gaps.tfrecord", signature(x=("batch", 4))).record.left_out
    assert ("row", 1) in [(each.what, each.count) for each in left_out]
    with pytest.raises(UsageError, match=r"sample 3 .* is missing"):
        samples_of("gaps.tfrecord", signature(x=("batch", 4), z=("batch", 4)))

"""TFRecord files: their framing, and the features of their examples."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.support.containers import COLOUR, picture
from tests.support.saved_tensors import example, field, serialized, tfrecord
from trtguard.formats.items import Column, Picture, Tensor

ADDRESS = "marta.vogel@klinik-nord.de"
SIZE = {"height": 24, "width": 32}


def tensors(found, name):
    return [item.array for item in found.of(Tensor) if item.name == name and item.sample]


def test_what_tensorflow_wrote_is_read_as_it_was_saved(contents):
    found = contents(Path(__file__).parent / "written/tensorflow.tfrecord.zlib")
    pixels = np.arange(192).reshape(8, 8, 3)
    assert np.array_equal(found.of(Picture)[0].pixels, pixels)
    assert np.array_equal(tensors(found, "raw"), [[pixels]])
    assert [array.tolist() for array in tensors(found, "ids")] == [[[-1, 2, 300]], [[7]]]
    assert np.array_equal(tensors(found, "tensor"), [[[[1, 2], [3, 4]]]])
    assert np.array_equal(tensors(found, "steps"), [[[[1, 2, 3], [4, 5, 6]]]])
    assert found.column("score") == [0.5, None, 0.25]
    assert found.column("note") == [None, ADDRESS, None]
    assert found.column("words") == ["red", "green"]
    assert not found.reasons


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_it_is_known_by_its_content_under_any_name(contents, pack):
    found = contents("train-00000-of-00001.bin", pack(tfrecord([example(note=ADDRESS)])))
    assert found.column("note") == [ADDRESS]


def test_a_length_that_looks_like_another_signature_does_not_mislead(contents):
    data = tfrecord([ADDRESS.encode().ljust(0x088B1F)])
    assert data.startswith(gzip.compress(b"")[:3])
    assert contents("a", data).holding(ADDRESS)


def test_columns_stay_lined_up_and_in_order_across_runs(contents):
    def record(row):
        features = {"f10": row, "pad": "a " * 4000} | ({"f2": row / 2} if row % 300 == 0 else {})
        return example(**dict(sorted(features.items(), reverse=row % 2)))

    found = contents("a", tfrecord(map(record, range(700))))
    assert found.column("f10") == list(range(700))
    assert found.column("f2") == [None if row % 300 else row / 2 for row in range(700)]
    runs = [item for item in found.of(Column) if item.context in ("f2", "f10")]
    assert len(runs) > 2
    assert {(item.context, item.at.column) for item in runs} == {("f2", 1), ("f10", 2)}


@pytest.mark.parametrize("value", [COLOUR.tobytes(), (COLOUR.ravel() / 1).tolist()], ids=type)
def test_flat_pixels_take_the_stated_size(contents, value):
    found = contents("a", tfrecord([example(image=value, **SIZE)]))
    assert np.array_equal(tensors(found, "image"), [[COLOUR]])
    assert not found.of(Tensor)[0].doubt


def test_pixels_in_planes_are_scanned_both_ways_and_are_in_doubt(contents):
    found = contents("a", tfrecord([example(image=COLOUR.transpose(2, 0, 1).tobytes(), **SIZE)]))
    planes, stored = found.of(Tensor)
    assert np.array_equal(planes.array[0], COLOUR) and not planes.sample
    assert "channels first" in stored.doubt


@pytest.mark.parametrize(
    "features",
    [{"image": COLOUR.tobytes()}, {"image": COLOUR[..., 0].astype(np.float32).tobytes(), **SIZE}],
    ids=["no size", "floats or four channels"],
)
def test_raw_bytes_of_unknown_shape_are_not_scanned(contents, features):
    (reason,) = contents("a", tfrecord([example(**features)] * 3)).reasons
    assert "tf.io.serialize_tensor" in reason


def test_records_may_be_tensors_files_or_lines(contents):
    found = contents("a", tfrecord([serialized(COLOUR), picture("PNG"), ADDRESS.encode()]))
    assert [array.size for array in found.arrays] == [COLOUR.size] * 2
    assert found.holding(ADDRESS)
    assert not found.reasons


def test_a_feature_that_a_later_one_replaces_is_still_scanned(contents):
    assert contents("a", tfrecord([example(note=ADDRESS) + example(note="fine")])).holding(ADDRESS)


@pytest.mark.parametrize("known", [example(id=1), b""])
def test_unknown_fields_are_searched_and_reported(contents, known):
    found = contents("a", tfrecord([known + field(9, b"\1\2" + ADDRESS.encode())]))
    assert found.holding(ADDRESS)
    assert "tf.train.Example" in found.reasons[0]


def test_any_changed_byte_or_cut_is_reported(contents):
    first, second = tfrecord([example(note=ADDRESS)]), tfrecord([example(id=1)])
    for place in range(len(second)):
        changed = second[:place] + bytes([second[place] ^ 1]) + second[place + 1 :]
        for rest in (changed, second[:place] or changed):
            found = contents("a", first + rest)
            assert found.reasons and found.holding(ADDRESS)


def test_a_record_over_the_memory_limit_is_not_read(contents):
    found = contents("a", tfrecord([example(note=ADDRESS), bytes(2 << 20)]), memory_mb=1)
    assert "memory_mb" in found.reasons[0]
    assert found.holding(ADDRESS)


@pytest.mark.parametrize("count", [1, 2])
def test_bytes_that_only_begin_like_text_are_not_passed_over(contents, count):
    value = b"sky " * 2000 + np.random.default_rng(0).bytes(8000)
    found = contents("a.tfrecord", tfrecord([example(raw=[value] * count)]))
    assert found.reasons


def test_a_last_record_that_is_cut_short_is_reported_once(contents):
    found = contents("a.tfrecord", tfrecord([example(note=ADDRESS * 9)] * 2)[:-30])
    assert len(found.reasons) == 1

"""Scrubbing PyTorch files, TFRecord, Zstandard and video."""

import io
import struct
import zlib

import ml_dtypes
import numpy as np
import pytest
import zstandard

from tests.support import pictures
from tests.support.containers import skippable_frame, tarred
from tests.support.saved_tensors import example, serialized, tfrecord, torch_file
from tests.support.scans import EMAIL, write
from tests.support.scrubbers import scrubber
from tests.support.videos import video
from trtguard.formats.items import Column, Picture, Tensor, Unreadable
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions, UnreadableError

FACE, SCENE = pictures.portrait(160), pictures.still_life(160, 160)


def items(data, kind):
    every = list(read(io.BytesIO(data), ReadOptions()))
    assert not [item for item in every if isinstance(item, Unreadable)]
    return [item for item in every if isinstance(item, kind) and item.sample]


def columns(data):
    return {item.context: item.values.to_pylist() for item in items(data, Column)}


def test_zstandard_is_rewritten_without_its_skippable_frames(scrubbed):
    shard = tarred({"a.txt": f"Write to {EMAIL}".encode()})
    copy = scrubbed(skippable_frame(EMAIL.encode()) + zstandard.compress(shard), "a.tar.zst")
    assert b"Write to [REDACTED]" in zstandard.decompress(copy)


@pytest.mark.parametrize("legacy", [False, True])
def test_a_pytorch_file_keeps_its_structure(scrubbed, legacy):
    batch = np.stack([pictures.normalised(SCENE), pictures.normalised(FACE)])
    saved = {"x": batch.astype(ml_dtypes.bfloat16)[:1], "mrn": ["A8837261"], EMAIL: "fine"}
    copy = scrubbed(torch_file(saved | {"phone": 13800138000}, legacy=legacy), "a.pt")
    (tensor,) = items(copy, Tensor)
    assert np.array_equal(tensor.array, saved["x"].astype(np.float32))
    assert list(columns(copy).values()) == [["[REDACTED]"], ["fine"], ["0"]]
    assert EMAIL.encode() not in copy


def test_a_tfrecord_keeps_its_records_and_types(scrubbed):
    face = {
        "png": pictures.encoded(FACE),
        "raw": FACE.tobytes(),
        "planes": FACE.transpose(2, 0, 1).tobytes(),
        "tensor": serialized(FACE / np.float32(255)),
        "floats": (FACE.ravel() / 255).tolist(),
    }
    records = [
        example(**face, height=160, width=160, note=f"Write to {EMAIL}", phone=13800138000),
        example(note="fine", **{EMAIL: 0.5}),
    ]
    copy = scrubbed(zlib.compress(tfrecord(records)))
    assert columns(copy)["note"] == ["[REDACTED]", "fine"]
    assert columns(copy)["phone"] == [0, None]
    assert [item.array.shape for item in items(copy, Tensor)] == [(1, 160, 160, 3)] * 4


@pytest.mark.parametrize(
    "data",
    [tfrecord([example(a=EMAIL, b="fine")]), torch_file([EMAIL, np.frombuffer(b"fine", "u1")])],
)
def test_new_checksums_never_hide_damage(trtguard, data):
    run = trtguard("scrub", write("a", data.replace(b"fine", b"mine")), "--out", "copy")
    assert run.code == 3 and "left out" in run.output


@pytest.mark.parametrize(
    "kind",
    [("mp4",), ("mov",), ("matroska",), ("avi", "mpeg4"), ("mpegts",), ("mpeg", "mpeg2video")],
)
def test_a_video_keeps_its_frames_and_loses_its_sound_and_tags(kind):
    frames, tags = [SCENE, SCENE[::-1], SCENE[:, ::-1]] * 2, {"comment": EMAIL}
    copy = scrubber().scrub(video(frames, *kind, tags=tags, sound=True))
    expected = items(video(frames, *kind), Picture)
    assert np.array_equal([f.pixels for f in items(copy, Picture)], [f.pixels for f in expected])
    assert EMAIL.encode() not in copy


def test_a_scrubbed_video_is_still_upright():
    upright, turned = (struct.pack(">5i", a, b, 0, -b, a) for a, b in ((1 << 16, 0), (0, 1 << 16)))
    movie, _, track = video([SCENE[:80]], tags={"title": EMAIL}).rpartition(upright)
    (frame,) = items(scrubber().scrub(movie + turned + track), Picture)
    assert frame.pixels.shape == (160, 80, 3)


def test_a_clean_video_is_copied_as_it_is_and_one_with_a_face_is_left_out():
    assert scrubber().scrub(data := video([SCENE])) == data
    with pytest.raises(UnreadableError, match="export the frames"):
        scrubber().scrub(video([SCENE, FACE, SCENE]))

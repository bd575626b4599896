"""Sizes and values that a model really runs at, found by trying."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import models
from tests.support.data import fed, tokenizer
from tests.support.graphs import normal, run
from tests.support.models import FLOAT, INT64, Net
from tests.support.stateful import as_built
from trtguard.core.errors import UsageError
from trtguard.core.signature import ShapeRange

BOOL = 9


def runs_everywhere(model, built):
    """Whether the model runs on every batch, and at each corner of the profile."""
    batches, profile = fed(built.calibration, 64), built.profile
    for end in ("min", "opt", "max"):
        feeds = dict(batches[0])
        feeds |= {n: np.resize(feeds[n], getattr(s, end)) for n, s in profile.shapes.items()}
        for name, span in profile.shape_values.items():
            feeds[name] = np.reshape(getattr(span, end), feeds[name].shape)
        batches.append(feeds)
    return all(run(model, feeds) for feeds in batches)


def reshaping(rows):
    net = Net()
    x = net.op("Reshape", net.input("x", ["batch", 8, 16]), np.array([rows, 128]))
    return net.output(net.gemm(x, 128, 4), "y", None).save("model.onnx")


@pytest.mark.parametrize("rows", [1, 4, 6])
def test_an_open_batch_that_a_reshape_fixes_is_narrowed_with_a_notice(rows):
    built = as_built(reshaping(rows))
    assert built.profile.shapes["x"] == ShapeRange(*[(rows, 8, 16)] * 3)
    assert f"runs only with a batch of {rows}" in built.profile.notices[0]
    assert {len(feeds["x"]) for feeds in fed(built.calibration)} == {rows}


@pytest.mark.parametrize(("low", "high", "rows"), [(1, 1, {1}), (1, 5, {5, 1}), (3, 8, {3})])
def test_batches_keep_within_the_flags(low, high, rows):
    flags = {"min_shapes": f"x:{low}x8x16", "max_shapes": f"x:{high}x8x16"}
    samples = as_built(reshaping(-1), flags=flags).calibration
    assert {len(feeds["x"]) for feeds in fed(samples)} == rows
    assert sum(batch.count for batch in samples.batches(64)) == 16


def test_samples_outside_the_flags_are_left_out_on_record():
    net = Net()
    model = net.output(net.op("Relu", net.input("x", ["batch", "t", 4])), "y", None).save("m.onnx")
    np.savez("calib.npz", x1=normal(3, 5, 4), x2=normal(2, 9, 4))
    samples = as_built(model, flags={"max_shapes": "x:4x6x4"}, calib="calib.npz").calibration
    assert (samples.count, samples.record.left_out[0].count) == (3, 2)


def traced(side):
    net = Net()
    x = net.conv(net.input("x", [None] * 4), 1, 2, strides=[4, 4])
    y = net.gemm(net.op("Flatten", x), 2 * (side // 4) ** 2, 4)
    return net.output(y, "y", None).save("model.onnx")


def test_a_traced_size_is_found():
    built = as_built(traced(96), preprocess="unit", samples=2)
    assert built.profile.shapes["x"] == ShapeRange(*((n, 1, 96, 96) for n in (1, 8, 32)))
    assert "axis 2 and 3 of x" in built.profile.notices[-1]


def test_a_size_that_cannot_be_found_is_asked_for():
    with pytest.raises(UsageError, match=r"none of the usual sizes\. Give --opt-shapes x:"):
        as_built(traced(140), preprocess="unit")


def test_open_sides_get_a_range_that_the_strides_allow():
    net = Net()
    x = net.input("x", ["batch", 1, "height", "width"])
    small = net.op("MaxPool", x, kernel_shape=[32, 32], strides=[32, 32])
    large = net.op("Resize", small, "", np.float32([1, 1, 32, 32]))
    model = net.output(net.op("Add", x, large), "y", None).save("model.onnx")
    built = as_built(model, preprocess="unit", samples=2)
    span = built.profile.shapes["x"]
    assert span.min[2] < span.opt[2] < span.max[2] and runs_everywhere(model, built)


def test_texts_stay_within_a_position_table_that_no_file_tells_of():
    net = Net()
    words = net.op("Gather", net.normal(50, 8), net.input("input_ids", ["batch", "seq"], INT64))
    length = net.op("Shape", "input_ids", start=1)
    places = net.op("Slice", net.normal(70, 8), np.array([0]), length)
    model = net.output(net.op("Add", words, places), "y", None).save("model.onnx")
    span = as_built(model, {"input_ids": {"random_ids": True}}).profile.shapes["input_ids"]
    assert (span.min, span.max) == ((1, 1), (32, 70))


def with_shape(op, shape, values):
    net = Net()
    x, given = net.input("x", shape), net.input("given", values, INT64)
    if op == "Reshape":
        y = net.linear(net.op(op, x, given), 6, 4)
    elif op == "Resize":
        y = net.op(op, x, "", "", given, mode="linear")
    elif op == "Slice":
        y = net.op(op, x, given, np.array([4]), np.array([1]))
    elif op == "Range":
        steps = net.op(op, np.array(0), given, np.array(1))
        y = net.op("Gather", x, steps, axis=1)
    else:
        y = net.op(op, x, given)
    if op == "TopK":
        net.nodes[-1].output.append("places")
    return net.output(y, "y", None).save("model.onnx")


@pytest.mark.parametrize(
    ("op", "shape", "values"),
    [
        ("Reshape", ["batch", 24], [3]),
        ("Resize", ["batch", 2, 6, 6], [4]),
        ("Expand", ["batch", 1, 5], [3]),
        ("Tile", ["batch", 5], [2]),
        ("TopK", ["batch", 12], [1]),
        ("Slice", ["batch", 12], [1]),
        ("Range", ["batch", 12], []),
    ],
)
def test_a_shape_tensor_gets_values_that_run(op, shape, values):
    model = with_shape(op, shape, values)
    built = as_built(model, samples=4)
    assert list(built.profile.shape_values) == ["given"] and runs_everywhere(model, built)
    assert built.profile.shapes["x"].max[0] == 32


@pytest.mark.parametrize(
    ("inputs", "flags", "expected"),
    [
        ({}, {}, (1, 5, 10)),
        ({"given": {"value": 3}}, {}, (3, 3, 3)),
        ({"given": {"range": [2, 7]}}, {}, (2, 5, 7)),
        (
            {},
            {"min_shapes": "given:2", "opt_shapes": "given:4", "max_shapes": "given:9"},
            (2, 4, 9),
        ),
    ],
)
def test_flags_and_settings_give_a_shape_tensors_values(inputs, flags, expected):
    built = as_built(with_shape("TopK", ["batch", 12], [1]), inputs, flags, samples=4)
    assert built.profile.shape_values["given"] == ShapeRange(*((n,) for n in expected))
    assert fed(built.calibration)[0]["given"].tolist() == [expected[1]]


def test_each_column_of_ids_stays_within_its_own_table():
    net = Net()
    ids = net.input("fields", ["batch", 2], INT64)
    columns = (net.op("Gather", ids, np.array(n), axis=1) for n in (0, 1))
    rows = [net.op("Gather", net.normal(n, 4), x) for n, x in zip((3, 5000), columns, strict=True)]
    model = net.output(net.op("Add", *rows), "y", None).save("model.onnx")
    most = fed(as_built(model, samples=200).calibration)[0]["fields"].max(axis=0)
    assert most[0] == 2 and 4000 < most[1] < 5000


@pytest.mark.parametrize(("kind", "expected"), [(FLOAT, 0), (BOOL, 0), (INT64, 1)])
def test_a_mask_hides_nothing_whichever_way_the_model_reads_it(kind, expected):
    net = Net()
    x, mask = net.input("x", ["batch", "t", 8]), net.input("attn_mask", ["batch", None], kind)
    net.input("lengths", ["batch"], INT64)
    scores = net.op("ReduceSum", x, np.array([2]), keepdims=0)
    if kind == BOOL:
        scores = net.op("Where", mask, np.float32(-1e9), scores)
    else:
        scores = net.op("Add" if kind == FLOAT else "Mul", scores, net.op("Cast", mask, to=FLOAT))
    model = net.output(net.op("Softmax", scores), "y", None).save("model.onnx")
    (feeds,) = fed(as_built(model, {"x": {"size": [9, 8]}}).calibration)
    assert feeds["attn_mask"].tolist() == [[expected] * 9] * 16
    assert feeds["lengths"].tolist() == [9] * 16


def test_a_detector_is_told_the_size_of_its_picture():
    net = Net()
    net.input("orig_target_sizes", ["batch", 2], INT64)
    net.input("pixel_mask", ["batch", None, None], INT64)
    y = net.op("Relu", net.input("images", ["batch", 3, 16, "width"]))
    model = net.output(y, "y", None).save("model.onnx")
    flags = {"opt_shapes": "images:2x3x16x24"}
    (feeds,) = fed(as_built(model, flags=flags, preprocess="unit", samples=2).calibration)
    assert feeds["orig_target_sizes"].tolist() == [[16, 24]] * 2
    assert feeds["pixel_mask"].shape == (2, 16, 24) and feeds["pixel_mask"].all()


def test_a_text_shorter_than_the_flags_allow_is_padded():
    Path("calib.txt").write_text("red\nblue sky green red blue sky red\n")
    flags, words = {"min_shapes": "input_ids:1x6"}, tokenizer()
    built = as_built(models.encoder(), flags=flags, calib="calib.txt", tokenizer=words)
    assert fed(built.calibration, 1)[0]["attention_mask"].tolist() == [[1, 1, 1, 0, 0, 0]]


def test_a_batch_and_a_length_that_a_trace_fixed_together_are_found():
    net = Net()
    x = net.op("Add", net.input("x", ["seq", "batch", 4]), net.normal(13, 1, 4))
    model = net.output(net.op("Reshape", x, np.array([13, 3, 2, 2])), "y", None).save("model.onnx")
    assert as_built(model).profile.shapes["x"] == ShapeRange(*[(13, 3, 4)] * 3)

"""Each config.pbtxt is parsed with Triton's own schema."""

from pathlib import Path

import pytest

from tests.support.bundles import accuracy, engine, make_bundle
from tests.support.releases import parse_triton_config
from trtguard.core.signature import ShapeRange, TensorSpec

CONFIG = Path("models/net/config.pbtxt")


def publish(project, folder="bundle", **record):
    return project.promote(make_bundle(folder, **record), env="staging")


def parsed():
    return parse_triton_config(CONFIG.read_bytes())


def model(input_shape, output_shape, least=None, most=None, dtype="float32"):
    return {
        "inputs": (TensorSpec("x", dtype, input_shape),),
        "outputs": (TensorSpec("y", "float32", output_shape),),
        "profile": {"x": ShapeRange(least, most, most)} if most else {},
    }


def test_an_fp8_engine_can_be_the_one_that_is_served(project):
    project.policy(prod='precision = "fp8"')
    bundle = project.approved(engines=(engine("bf16"), engine("fp8")), accuracy=accuracy(fp8=1))
    assert project.promote().code == 0
    assert Path("models/net/1/model.plan").read_bytes() == (bundle / "net.fp8.engine").read_bytes()
    assert project.promote("bundle", "--precision", "bf16", env="staging").code == 0


LONGER = {"more_profiles": ({"x": ShapeRange((1, 128), (1, 128), (1, 128))},)}


@pytest.mark.parametrize(
    ("record", "batch", "input_dims", "output_dims"),
    [
        (model(("N", "S"), ("N", "S", 4), (1, 64), (16, 64)) | LONGER, 16, [-1], [-1, 4]),
        (model(("N", 3), ("N", 10), (1, 3), (8, 3)), 8, [3], [10]),
        (model((1, 3), (1, 10)), 0, [1, 3], [1, 10]),
        (model(("N", "S"), ("N", "S", 4), (1, 1), (16, 128)), 16, [-1], [-1, 4]),
        (model(("N", "S"), ("N", "S", 4), (1, 64), (16, 64)), 16, [64], [64, 4]),
        (model(("N", 3), ("boxes", 4), (1, 3), (8, 3)), 0, [-1, 3], [-1, 4]),
        (model(("N", 3), ("N", "N"), (1, 3), (8, 3)), 0, [-1, 3], [-1, -1]),
        (model(("N", 3), ("N", 10), (4, 3), (8, 3)), 0, [-1, 3], [-1, 10]),
        (model(("N", 3), ("N", 10), (1, 3), (1, 3)), 0, [1, 3], [1, 10]),
    ],
    ids=[
        "two profiles",
        "batch",
        "static",
        "sequence",
        "fixed sequence",
        "boxes",
        "pairs",
        "least 4",
        "only 1",
    ],
)
def test_triton_batches_only_where_the_first_axis_is_surely_the_batch(
    project, record, batch, input_dims, output_dims
):
    assert publish(project, **record).code == 0
    config = parsed()
    assert (config.name, config.platform, config.max_batch_size) == ("net", "tensorrt_plan", batch)
    assert (list(config.input[0].dims), list(config.output[0].dims)) == (input_dims, output_dims)


def test_one_value_for_each_sample_is_reshaped(project):
    publish(project, **model(("N",), ("N",), (1,), (8,), dtype="int64"))
    [port] = parsed().input
    assert (list(port.dims), port.HasField("reshape"), list(port.reshape.shape)) == ([1], True, [])
    assert "data_type: TYPE_INT64" in str(port)


def test_an_input_that_sets_a_shape_is_marked_as_one(project):
    values = {"x": ShapeRange((1, 1), (8, 8), (9, 9))}
    publish(project, **model((2,), ("H", "W"), dtype="int64"), shape_values=values)
    assert (parsed().input[0].is_shape_tensor, parsed().output[0].is_shape_tensor) == (True, False)


def test_a_name_with_quotes_or_chinese_stays_a_name(project):
    name = '分数"\\ }\nplatform: "python'
    publish(project, outputs=(TensorSpec(name, "float32", ("N", 2)),))
    assert (parsed().output[0].name, parsed().platform) == (name, "tensorrt_plan")


@pytest.mark.parametrize("record", [model((), (1,)), model((1,), (1,), dtype="complex64")])
def test_what_triton_cannot_serve_is_refused_before_anything_is_written(project, record):
    result = publish(project, **record)
    assert result.code == 2
    assert "cannot serve the input x" in result.err
    assert not CONFIG.parent.exists()


def test_an_unedited_file_follows_the_newest_version(project):
    publish(project, "first")
    assert "was rewritten" in publish(project, "second", **model((1, 3), (1, 10))).err
    project.promote("first", env="staging")
    assert parsed().input[0].name == "x"


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text + "dynamic_batching { preferred_batch_size: [2, 4] }\n",
        lambda text: text.replace("max_batch_size: 8", "max_batch_size: 4  # Saves memory."),
        lambda text: 'backend: "tensorrt"\ninstance_group [{ count: 2, kind: KIND_GPU }]',
        lambda text: text.replace("[3, 8, 8]", "[3, -1, -1]").replace("[10]", "[-1]"),
    ],
    ids=["batching", "smaller batch", "auto-completed", "-1 for a static axis"],
)
def test_an_edited_file_that_fits_is_kept(project, edit):
    publish(project, "first")
    CONFIG.write_text(edited := edit(CONFIG.read_text()))
    assert publish(project, "second").code == 0
    assert CONFIG.read_text() == edited


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max_batch_size: 8", "max_batch_size: 64", "at most 8"),
        ("tensorrt_plan", "onnxruntime_onnx", 'platform must be "tensorrt_plan"'),
        ('"image"', '"photo"', "the engine's inputs are image"),
        ("TYPE_FP32", "TYPE_FP16", "image must be TYPE_FP32"),
        ("[10]", "[1000]", "scores must have dims [10]"),
        ("output [", "output [[", "not a valid model configuration"),
    ],
)
def test_an_edited_file_that_does_not_fit_stops_the_promotion(project, old, new, words):
    publish(project, "first")
    CONFIG.write_text(edited := CONFIG.read_text().replace(old, new))
    result = publish(project, "second")
    assert result.code == 2
    assert words in result.err
    assert CONFIG.read_text() == edited
    assert not CONFIG.with_name("2").exists()

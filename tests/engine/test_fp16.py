import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support import models
from tests.support.graphs import make, normal, pictures, run, tokens
from trtguard.core.errors import AccuracyError


def test_the_graph_is_fp16_inside_and_keeps_its_inputs_and_outputs():
    model = models.classifier()
    made, original = make(model, pictures(), "fp16"), onnx.load(model).graph
    onnx.checker.check_model(made.model, full_check=True)
    assert {array.dtype.name for array in made.constants.values()} == {"float16"}
    assert (made.model.graph.input, made.model.graph.output) == (original.input, original.output)
    assert (made.measurement.fp16_share, made.measurement.kept_fp32) == (1, ())
    assert 45 < made.metrics["snr_db"] < 90  # Rounding shows, as it would on a GPU.


def test_a_square_and_its_mean_near_300_stay_in_fp32():
    net = models.Net()
    x = net.input("input", ["n", 8])
    mean = net.op("ReduceMean", net.op("Mul", x, x, name="square"), axes=[1], name="mean")
    y = net.gemm(net.op("Div", x, net.op("Sqrt", mean, name="root")), 8, 4)
    made = make(net.output(y, "y", ["n", 4]).save("model.onnx"), 300 + 20 * normal(16, 8), "fp16")
    assert made.measurement.kept_fp32 == ("square", "mean", "root")
    assert made.measurement.fp16_share == 1


@pytest.mark.parametrize("fill", [-1e12, -np.inf])
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_mask_of_huge_negative_numbers_gives_finite_results(fill, precision):
    net = models.Net()
    x = net.gemm(net.input("input", ["n", 8]), 8, 4)
    x = net.op("Add", x, np.array([0, 0, 0, fill], np.float32), name="masked")
    y = net.gemm(net.op("Softmax", x), 4, 4)
    made = make(net.output(y, "y", ["n", 4]).save("model.onnx"), normal(32, 8), precision)
    assert np.isfinite(run(made.path, normal(4, 8))[0]).all()
    assert np.isinf(fill) or "masked" in made.measurement.kept_fp32


def test_a_padding_mask_stays_in_fp32_up_to_its_softmax():
    made = make(models.encoder(), tokens(), "fp16")
    assert {"masked", "weights"} <= set(made.measurement.kept_fp32)
    assert made.measurement.fp16_share == 1


def test_a_model_that_cannot_use_fp16_at_all_is_an_error():
    with pytest.raises(AccuracyError, match="only in name"):
        make(models.tabular(), 1e7 * normal(8, 4), "fp16")


def cancelling():
    net = models.Net()
    x = net.op("Add", net.input("input", ["n", 8]), np.float32(4000), name="up")
    y = net.gemm(net.op("Sub", x, np.float32(4000), name="down"), 8, 4)
    return net.output(y, "y", ["n", 4]).save("model.onnx")


def test_the_repair_finds_nodes_that_lose_digits_without_overflowing():
    made = make(cancelling(), normal(32, 8), "fp16")
    assert made.measurement.kept_fp32 == ("up", "down")
    with pytest.raises(AccuracyError, match="keep_fp32"):
        make(cancelling(), normal(32, 8), "fp16", quantize={"search": False})


def test_the_float_part_of_an_int8_graph_is_repaired_too():
    made = make(cancelling(), normal(32, 8), accuracy={"int8": {"snr_db": 25}})
    assert (made.measurement.kept_fp32, made.measurement.int8_share) == (("up", "down"), 1)


def test_nodes_can_be_pinned_to_fp32():
    settings = {"search": False, "keep_fp32": ["up", "down"]}
    assert make(cancelling(), normal(32, 8), "fp16", quantize=settings).metrics["snr_db"] > 50


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_branches_read_tensors_of_the_graph_around_them(precision):
    net = models.Net()
    x = net.gemm(net.input("input", ["n", 8]), 8, 4)
    branches = {
        f"{side}_branch": helper.make_graph(
            [helper.make_node(op, [x], [side])],
            side,
            [],
            [helper.make_tensor_value_info(side, TensorProto.FLOAT, None)],
        )
        for side, op in (("then", "Tanh"), ("else", "Neg"))
    }
    positive = net.op("Greater", net.op("ReduceMax", x, keepdims=0), np.float32(-99))
    model = net.output(net.op("If", positive, **branches), "y", ["n", 4]).save("model.onnx")
    made = make(model, normal(32, 8), precision)
    onnx.checker.check_model(made.model, full_check=True)
    assert made.metrics["snr_db"] > 25


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_model_that_is_already_fp16_keeps_its_types(precision):
    path = models.tabular()
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        half = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = TensorProto.FLOAT16
    onnx.save(model, path)
    data = normal(64, 4).astype(np.float16)
    made = make(path, data, precision)
    assert run(made.path, data)[0].dtype == np.float16
    assert made.metrics["snr_db"] > 25

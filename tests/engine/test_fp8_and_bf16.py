import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.support import models
from tests.support.graphs import make, normal, pictures, tokens
from trtguard.core.errors import AccuracyError

PLAIN = {"search": False}


def product(width=32):
    net = models.Net()
    y = net.op("MatMul", net.input("input", ["n", width]), net.normal(width, width), name="layer")
    return net.output(y, "y", ["n", width]).save("model.onnx")


def test_fp8_has_scaled_e4m3_weights_and_is_measured_with_its_rounding():
    made = make(product(), normal(64, 32), "fp8")
    onnx.checker.check_model(made.model, full_check=True)
    values = made.constants[made.makers[made.nodes["layer"].input[1]].input[0]]
    assert values.dtype == ml_dtypes.float8_e4m3fn
    assert (np.abs(values.astype(np.float32)).max(0) == 448).all()
    measurement = made.measurement
    assert (measurement.fp8_share, measurement.int8_share, measurement.method) == (1, 0, "max")
    assert 27 < made.metrics["snr_db"] < 30  # Two tensors, each with three bits of mantissa.
    assert made.graph.ranges == {}


def test_fp8_is_gated_and_repaired_by_int8s_budget():
    with pytest.raises(AccuracyError, match=r"(?s)FP8 graph is over its budget.*accuracy\.int8"):
        make(product(), normal(64, 32), "fp8", accuracy={"int8": {"snr_db": 35}})
    loose = make(models.encoder(), tokens(), "fp8")
    budget = {"int8": {"snr_db": loose.metrics["snr_db"] + 2}}
    strict = make(models.encoder(), tokens(), "fp8", accuracy=budget)
    assert 0 < strict.measurement.fp8_share < loose.measurement.fp8_share
    assert "INT8" not in strict.steps


def test_a_model_with_its_own_fp8_nodes_is_not_called_int8():
    model = make(product(), normal(64, 32), "fp8").path
    with pytest.raises(AccuracyError, match=r"Only 0\.0% .* can run in INT8"):
        make(model, normal(64, 32), "int8")
    assert make(model, normal(64, 32), "fp8").measurement.fp8_share == 1


def test_bf16_is_a_valid_graph_and_is_measured_with_its_rounding():
    half, brain = (make(models.classifier(), pictures(), each) for each in ("fp16", "bf16"))
    onnx.checker.check_model(brain.model, full_check=True)
    assert brain.constants[brain.nodes["first"].input[1]].dtype == ml_dtypes.bfloat16
    assert (brain.measurement.bf16_share, brain.measurement.fp16_share) == (1, 0)
    # BF16 has three bits fewer, which is 18 dB.
    assert 12 < half.metrics["snr_db"] - brain.metrics["snr_db"] < 24


def test_bf16_takes_the_values_that_overflow_fp16():
    made = make(product(), 1e6 * normal(16, 32), "bf16")
    assert (made.measurement.bf16_share, made.measurement.kept_fp32) == (1, ())


def test_bf16_is_gated_by_fp16s_budget():
    with pytest.raises(AccuracyError, match=r"(?s)BF16 graph is over its budget.*accuracy\.fp16"):
        make(product(), normal(16, 32), "bf16", quantize=PLAIN, accuracy={"fp16": {"snr_db": 58}})


def test_an_operator_that_the_bf16_opset_spells_otherwise_still_runs():
    net = models.Net()
    x = net.conv(net.input("input", [1, 3, 8, 8]), 3, 4)
    y = net.op("GridSample", x, np.tanh(net.normal(1, 4, 4, 2)), mode="bilinear")
    made = make(net.output(y, "y", None).save("model.onnx"), pictures(4, size=8), "bf16")
    assert made.metrics["snr_db"] > 35


@pytest.mark.parametrize("precision", ["bf16", "fp8"])
def test_the_scores_behind_a_selection_are_measured(precision):
    made = make(product(), normal(64, 32), precision, build={"top_k": 3})
    assert made.metrics["snr_db"] > 20

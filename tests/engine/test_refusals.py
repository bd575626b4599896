from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import models
from tests.support.graphs import check, make, normal
from trtguard.core.errors import BuildError, UsageError
from trtguard.engine.graph.refusals import UNSUPPORTED


def quantised(zero=0, kind=np.int8, scale=0.03, int32_bias=False):
    net = models.Net()
    step, point = np.float32(scale), np.array(zero, kind)
    x = net.op("QuantizeLinear", net.input("input", ["n", 8]), step, point)
    levels = (net.normal(8, 4) * 30).astype(np.int8)
    weight = net.op("DequantizeLinear", levels, np.float32(0.01), np.int8(0))
    bias = [net.op("DequantizeLinear", np.ones(4, np.int32), step)] if int32_bias else []
    y = net.op("Gemm", net.op("DequantizeLinear", x, step, point), weight, *bias)
    return net.output(y, "y", ["n", 4]).save("model.onnx")


def test_a_quantised_model_is_not_quantised_again():
    made = make(quantised(), normal(32, 8))
    assert made.operators.count("QuantizeLinear") == 1
    assert (made.measurement.int8_share, made.measurement.method) == (1, None)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"zero": 3}, "zero point"),
        ({"kind": np.uint8}, "uint8"),
        ({"scale": 0}, "not positive"),
        ({"int32_bias": True}, "int32 bias"),
    ],
)
def test_what_tensorrt_refuses_in_a_quantised_model_is_named(fault, named):
    with pytest.raises(BuildError, match=named):
        check(quantised(**fault))


def test_an_unsupported_operator_is_named_and_its_node_is_not():
    net = models.Net()
    x = net.op("Det", net.input("input", ["n", 4, 4]), name="marta_vogel")
    with pytest.raises(BuildError, match=r"Det \(1 node\)") as refusal:
        check(net.output(x, "y", ["n"]).save("model.onnx"))
    assert "marta" not in str(refusal.value)


def test_a_cut_off_model_is_a_usage_error():
    path = Path("cut.onnx")
    path.write_bytes(models.tabular().read_bytes()[:900])
    with pytest.raises(UsageError, match=r"cut\.onnx is not a valid"):
        check(path)


def test_every_refused_operator_is_a_standard_one():
    assert all(map(onnx.defs.has, UNSUPPORTED))

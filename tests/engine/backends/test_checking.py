"""What the real TensorRT-RTX refuses is said before the gate, all at once and with no name."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support.models import INT64, Net, classifier
from trtguard.core.exit_code import ExitCode
from trtguard.engine.backends.building import choose_toolkit, shared_tensorrt
from trtguard.engine.backends.checking import tensorrt_obstacles
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graph.refusals import model_obstacles


def obstacles(model, shape_inputs=None):
    with shared_tensorrt():
        options = TensorRtOptions(choose_toolkit("rtx", ()), None, 60)
        found = tensorrt_obstacles(model, "m.onnx", options, shape_inputs)
    return model_obstacles(model, "m.onnx") + found


def test_a_sound_model_has_no_obstacle_whatever_the_size_of_its_weights():
    assert obstacles(classifier(), ()) == []
    net = Net()
    y = net.gemm(net.gemm(net.input("x", ["n", 256]), 256, 512), 512, 512)
    assert obstacles(net.output(y, "y", ["n", 512]).save("wide.onnx"), ()) == []


def test_every_fault_is_named_once_and_no_node_tensor_or_axis_is():
    net = Net()
    x = net.input("marta_x", ["marta_n", 4, 4])
    count = net.op("Cast", net.op("ReduceMax", net.input("marta_k", [3])), to=INT64)
    results = {
        "NonZero (1 node)": net.op("NonZero", x, name="marta_a"),
        "NonMaxSuppression (1 node)": net.op("NonMaxSuppression", x, x, name="marta_b"),
        "Det (1 node)": net.op("Det", x, name="marta_c"),
        "EfficientNMS_TRT (1 node)": net.op("EfficientNMS_TRT", x, x, name="marta_d"),
        "ConstantOfShape (1 node)": net.op("ConstantOfShape", count, name="marta_e"),
        "Resize (1 node)": net.op("Resize", x, "", np.float32([2, 2, 2]), mode="cubic"),
    }
    for index, result in enumerate(results.values()):
        net.output(result, f"marta_y{index}", None, onnx.TensorProto.UNDEFINED)
    found = obstacles(net.save("model.onnx"))
    text = " ".join(str(obstacle.error) for obstacle in found)
    assert {operator: text.count(operator) for operator in results} == dict.fromkeys(results, 1)
    assert {obstacle.error.exit_code for obstacle in found} == {ExitCode.BUILD}
    assert "marta" not in text
    assert all(advice in text for advice in ("nms=False", "--backend trt10", "--plugin FILE"))


@pytest.mark.parametrize("ranged", [(), ("size",)])
def test_an_input_whose_values_set_a_shape_needs_their_range(ranged):
    net = Net()
    y = net.op("Expand", net.input("x", [1]), net.input("size", [1], INT64))
    found = obstacles(net.output(y, "y", ["n"]).save("model.onnx"), ranged)
    wanted = [] if ranged else [("inputs", "size", "range")]
    assert [key for obstacle in found for key in obstacle.settings] == wanted


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("worker", {"numpy", "onnx", "onnx_ir", "pydantic"}), ("checking", {"onnxruntime"})],
)
def test_checking_and_tensorrt_s_process_import_nothing_heavy(module, heavy):
    code = (
        f"import sys, trtguard.core.child, trtguard.engine.backends.{module}; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert heavy.isdisjoint(loaded)


def test_a_scatter_that_adds_is_named_though_the_parser_names_no_node():
    net = Net()
    x, places = net.input("x", [4, 4]), net.input("places", [4, 4], INT64)
    y = net.op("ScatterElements", x, places, x, reduction="add")
    (found,) = obstacles(net.output(y, "y", None).save("model.onnx"))
    assert "ScatterElements (1 node)" in str(found.error)

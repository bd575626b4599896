"""Plug-ins: measuring stops where they start, and their libraries are loaded and recorded."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import stand_in
from tests.support.graphs import make, normal, run
from tests.support.models import Net
from trtguard.core.digests import sha256_file
from trtguard.engine.backends.building import choose_toolkit, shared_tensorrt
from trtguard.engine.backends.checking import tensorrt_obstacles
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graph.plugins import unrunnable_nodes
from trtguard.engine.passes.prepare import load_prepared
from trtguard.engine.runnable import runnable_file


def with_plugin(operator="EfficientNMS_TRT"):
    net = Net(opset=13)
    x = net.op("Relu", net.gemm(net.input("input", ["n", 32]), 32, 32, name="before"))
    y = net.gemm(net.op(operator, net.op("Sigmoid", x), name="plugin"), 32, 32, name="behind")
    return net.output(y, "y", ["n", 32]).save("model.onnx")


def compiled(source, name):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    Path("plugin.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "plugin.c", "-o", name], check=True)
    return Path(name).absolute()


def refusals(model, backend, *plugins):
    with shared_tensorrt():
        options = TensorRtOptions(choose_toolkit(backend, ()), None, 60, plugins)
        return [str(each.error) for each in tensorrt_obstacles(model, "m.onnx", options)]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_nothing_behind_a_plugin_is_narrowed_and_all_before_it_is_measured(precision):
    made = make(with_plugin(), normal(32, 32), precision)
    assert made.int8_inputs("before") == ([0, 1] if precision == "int8" else [])
    assert {made.constants[name].dtype for name in made.nodes["behind"].input[1:]} == {
        np.dtype("f")
    }
    cast = made.makers[made.nodes["plugin"].input[0]]
    assert (cast.op_type, cast.attribute[0].i) == ("Cast", onnx.TensorProto.FLOAT)
    assert made.measurement.metrics
    assert "y" not in {metric.output for metric in made.measurement.metrics}
    assert len(made.measurement.not_checked) == 1


def test_a_plugin_in_an_fp16_model_still_gets_fp16():
    net = Net()
    x = net.op("Relu", net.input("x", [1, 4], half := onnx.TensorProto.FLOAT16))
    y = net.op("Add", net.op("Custom", x), np.float16([1]))
    model = load_prepared(net.output(y, "y", [1, 4], half).save("model.onnx"))
    read = [value for node in unrunnable_nodes(model) for value in node.inputs if value.dtype]
    assert [value.dtype for value in read] == [half, half]


def test_a_model_that_starts_with_a_plugin_can_still_be_opened_for_calibration():
    net = Net()
    model = net.output(net.op("Custom", net.input("input", [1, 4])), "y", [1, 4]).save("m.onnx")
    np.testing.assert_equal(run(runnable_file(model), x := normal(1, 4)), [x])


def test_standard_tensorrt_has_plugins_of_its_own_that_rtx_lacks(monkeypatch):
    (refusal,) = refusals(with_plugin(), "rtx")
    assert "EfficientNMS_TRT (1 node)" in refusal
    assert "--backend trt10" in refusal
    stand_in.install(monkeypatch, "trt11")
    assert refusals(with_plugin(), "trt11") == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [(None, "not a shared library"), ("extern int lost; int *p = &lost;", "its symbol lost")],
)
def test_a_library_that_does_not_load_is_named_with_the_cause(source, cause):
    library = compiled(source, "odd.so") if source else with_plugin().absolute()
    (refusal,) = refusals(with_plugin(), "rtx", library)
    assert f"{library.name} does not load" in refusal
    assert cause in refusal


def test_a_build_loads_the_library_records_it_and_pins_what_is_behind(monkeypatch, trtguard):
    noted = stand_in.install(monkeypatch, "trt10")
    library = compiled('const char *getCreators(void) { return "Twice"; }', "twice.plugin")
    done = trtguard(
        *("build", with_plugin("Twice"), "--plugin", library, "--synthetic", "--samples", 8),
        *("--precision", "fp16", "--unsigned", "--check-environment", "off", "--out", "out"),
    )
    assert done.code == 0, done.output
    assert noted("build")[0]["pinned"] == {"behind": "FLOAT"}
    sbom = json.loads(Path("out/sbom.cdx.json").read_text())
    (entry,) = [each for each in sbom["components"] if each["name"] == "twice.plugin"]
    assert entry["hashes"][0]["content"] == sha256_file(library)
    assert "Not checked" in json.dumps(sbom)

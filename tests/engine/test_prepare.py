import numpy as np
import onnx
import pytest
from onnx import helper

from tests.support import models
from tests.support.graphs import make, normal, pictures, run
from trtguard.core.errors import AccuracyError, UsageError
from trtguard.engine.graph import sessions
from trtguard.engine.graph.editing import read
from trtguard.engine.passes import folding
from trtguard.engine.passes.prepare import load_prepared


def prepared(net, result, shape, data):
    """The FP32 graph, once it is seen to give what the model gave."""
    model = net.output(result, "y", shape).save("model.onnx")
    made = make(model, data, "fp32", inputs={"input": {"kind": "numbers"}})
    np.testing.assert_allclose(run(made.path, data)[0], run(model, data)[0], atol=1e-4)
    return made


def test_what_scales_a_layers_channels_is_folded_into_its_weights():
    net = models.Net()
    x = net.op("Identity", net.conv(net.input("input", ["n", 3, 8, 8]), 3, 8))
    x = net.op("BatchNormalization", x, *net.normal(3, 8), 1 + net.normal(8) ** 2)
    x = net.op("Add", net.op("Mul", x, net.normal(8, 1, 1)), net.normal(1, 8, 1, 1))
    x = net.op("Mul", x, net.normal(8))  # Along the width, so it must stay.
    assert prepared(net, x, ["n", 8, 8, 8], pictures(size=8)).operators == ["Conv", "Mul"]


@pytest.mark.parametrize(("axis", "fused"), [(-1, True), (2, True), (1, False)])
def test_a_spelt_out_layer_norm_over_the_last_axis_becomes_one_node(axis, fused):
    net = models.Net(opset=11)
    x = net.input("input", ["n", 8, 8])
    centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[axis]))
    variance = net.op("ReduceMean", net.op("Pow", centred, np.float32(2)), axes=[axis])
    x = net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, np.float32(0.1))))
    x = net.op("Add", net.op("Mul", x, net.normal(8)), net.normal(8))
    made = prepared(net, x, ["n", 8, 8], normal(8, 8, 8))
    assert (made.operators == ["LayerNormalization"]) == fused


@pytest.mark.parametrize(("axis", "plain"), [(2, True), (1, False)])
def test_an_old_softmax_keeps_its_meaning(axis, plain):
    net = models.Net(opset=11)
    x = net.op("Softmax", net.op("Relu", net.input("input", ["n", 5, 6])), axis=axis)
    made = prepared(net, x, ["n", 5, 6], normal(8, 5, 6))
    assert (made.operators == ["Relu", "Softmax"]) == plain


def test_an_old_upsampling_does_not_shift_the_picture():
    net = models.Net(opset=9)
    scales = np.array([1, 1, 2, 2], np.float32)
    x = net.op("Upsample", net.input("input", ["n", 3, 8, 8]), scales, mode="linear")
    assert "Resize" in prepared(net, x, ["n", 3, 16, 16], pictures(size=8)).operators


def test_a_slice_names_its_axes_as_tensorrt_needs():
    net = models.Net()
    rows = net.op("Shape", x := net.input("input", ["n", 4]), end=1)
    y = net.op("Add", x, net.op("Slice", net.normal(99, 4), np.array([0]), rows, name="cut"))
    made = make(net.output(y, "y", ["n", 4]).save("model.onnx"), normal(8, 4), "fp32")
    assert made.constants[made.nodes["cut"].input[3]].tolist() == [0]


def test_a_transposed_weight_is_quantised_as_a_weight():
    net = models.Net()
    x = net.op("MatMul", net.input("input", ["n", 8]), net.op("Transpose", net.normal(4, 8)))
    made = make(net.output(x, "y", ["n", 4]).save("model.onnx"), normal(32, 8))
    assert made.operators.count("QuantizeLinear") == 1


def test_layers_inside_local_functions_are_quantised():
    net = models.Net()
    body = [
        helper.make_node("Relu", ["x"], ["inner"]),
        helper.make_node("MatMul", ["inner", "w"], ["out"]),
    ]
    x = net.op("Block", net.input("input", ["n", 8]), net.normal(8, 4), domain="local")
    model = net.output(x, "y", ["n", 4]).proto()
    opsets = list(model.opset_import)
    model.functions.append(
        helper.make_function("local", "Block", ["x", "w"], ["out"], body, opsets)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    onnx.save(model, path := models.tabular())
    assert make(path, normal(32, 8)).measurement.int8_share == 1


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_doc_strings_and_metadata_do_not_reach_the_graphs(precision):
    model = onnx.load(path := models.tabular())
    graph = model.graph
    for part in (model, graph, graph.node[0], graph.input[0], *graph.initializer):
        part.doc_string = "left by the exporter"
        part.metadata_props.add(key="note", value="left by the exporter")
    onnx.save(model, path)
    assert b"exporter" not in make(path, normal(32, 4), precision).path.read_bytes()


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("large", [False, True])
def test_weights_in_a_side_file_are_inlined_unless_they_are_too_large(
    monkeypatch, precision, large
):
    if large:
        monkeypatch.setattr(sessions, "_MOST_INLINE_BYTES", 1000)
        monkeypatch.setattr(sessions, "_LARGE_BYTES", 1000)
    model = models.classifier("far/model.onnx", save_as_external_data=True, location="model.data")
    made = make(model, pictures(8), precision)
    model.with_suffix(".data").unlink()
    left = {path.name for path in made.path.parent.iterdir()} - {"calibration.npz"}
    assert left == {made.path.name, *[f"{made.path.name}.data"] * large}
    assert np.isfinite(run(made.path, pictures(1))[0]).all()


def test_large_weights_are_read_from_their_place_in_the_model_s_file():
    net = models.Net()
    y = net.op("MatMul", net.input("input", ["n", 256]), weight := net.normal(256, 256))
    path = net.output(y, "y", ["n", 256]).save("model.onnx")
    (value,) = load_prepared(path).graph.initializers.values()
    assert value.const_value.path == str(path.absolute())
    np.testing.assert_array_equal(read(value.const_value), weight)


@pytest.mark.parametrize("top_k", [None, 2])
def test_the_gate_catches_a_fault_in_the_preparation(monkeypatch, top_k):
    net = models.Net()
    x = net.op("Mul", net.gemm(net.input("input", ["n", 8]), 8, 6), net.normal(6))
    model = net.output(x, "logits", ["n", 6]).save("model.onnx")
    fold = folding.scale_outputs
    monkeypatch.setattr(
        folding, "scale_outputs", lambda e, layer, gain, shift: fold(e, layer, -gain, shift)
    )
    with pytest.raises(AccuracyError):
        make(model, normal(32, 8), "fp16", build={"top_k": top_k})


@pytest.mark.parametrize("inputs", [(), ("input",), ("input", ""), ("input", "nowhere")])
def test_a_node_that_lacks_an_input_is_a_usage_error(inputs):
    net = models.Net()
    net.input("input", [1, 4])
    with pytest.raises(UsageError, match=r"model\.onnx is not a valid ONNX model"):
        load_prepared(net.output(net.op("Sub", *inputs), "y", [1, 4]).save("model.onnx"))

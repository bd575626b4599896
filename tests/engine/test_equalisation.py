"""Channels of very different sizes, evened out between convolutions."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import models
from tests.support.graphs import EVERY_LAYER, make, normal, pictures, run
from trtguard.core.errors import AccuracyError
from trtguard.engine.graph.channel_spaces import channel_spaces
from trtguard.engine.graph.editing import Editor
from trtguard.engine.graph.sessions import write
from trtguard.engine.passes.loading import load
from trtguard.engine.passes.prepare import prepare

SIZES = np.float32([1000] * 3 + [1] * 10 + [0.01] * 3)
POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}


def uneven(activation, depth=0):
    """A tensor with channels of `SIZES`, behind `depth` ordinary layers."""
    net = models.Net()
    x = net.conv(net.input("input", ["n", 3, 8, 8]), 3, 16)
    for _ in range(depth):
        x = net.op("Relu", net.conv(x, 16, 16))
    x = net.op(activation, net.op("Conv", x, net.normal(16, 16, 1, 1) * SIZES[:, None, None, None]))
    x = net.op("Conv", x, net.normal(16, 16, 3, 3) / SIZES[:, None, None], name="reader")
    return net.output(x, "y", None).save("model.onnx")


@pytest.mark.parametrize("depth", [0, 4])
def test_uneven_channels_stay_in_int8_with_no_added_node(depth):
    model, data = uneven("Relu", depth), pictures(32, size=8)
    with pytest.raises(AccuracyError):
        make(model, data, quantize=EVERY_LAYER)
    made = make(model, data, quantize={"spare_share": 0})
    assert (made.measurement.int8_share, "Mul" in made.operators) == (1, False)
    assert made.metrics["snr_db"] > 25
    assert "Equalised" in made.steps


def test_the_cache_has_the_ranges_of_the_model_as_it_was():
    model, data = uneven("Relu"), pictures(32, size=8)
    made = make(model, data, quantize={"method": "max"})
    assert max(made.graph.ranges.values()) > 1000


def test_behind_an_activation_that_passes_no_gain_a_multiplication_evens_them():
    made = make(uneven("HardSwish"), pictures(32, size=8))
    assert (made.int8_inputs("reader"), made.operators.count("Mul")) == ([0, 1], 1)
    assert made.metrics["snr_db"] > 15


def test_a_deep_channel_that_was_quiet_in_calibration_keeps_its_room():
    net = models.Net()
    x = net.input("input", ["n", 16, 4, 4])
    for _ in range(2):
        x = net.op("Relu", net.op("Conv", x, np.eye(16, dtype="f")[..., None, None]))
    model = net.output(net.conv(x, 16, 16), "y", None).save("model.onnx")
    quiet = normal(32, 16, 4, 4) * np.float32([1] * 12 + [0.02] * 4)[:, None, None]
    made = make(model, quiet, inputs={"input": {"kind": "numbers"}})
    plain = make(model, quiet, quantize=EVERY_LAYER, inputs={"input": {"kind": "numbers"}})
    last = [m.makers[m.model.graph.node[-2].input[1]].input[0] for m in (made, plain)]
    steps = [
        np.abs(m.constants[name]).mean((0, 2, 3))
        for m, name in zip((made, plain), last, strict=True)
    ]
    assert steps[0][12:] == pytest.approx(steps[1][12:], rel=0.25)


def gated(net, x):
    gate = net.op("Sigmoid", net.conv(net.op("GlobalAveragePool", x), 8, 8, 1))
    return net.op("Mul", gate, x)


BETWEEN = {
    "a leaky ReLU": (lambda net, x: net.op("LeakyRelu", x), True),
    "a PReLU": (lambda net, x: net.op("PRelu", x, net.normal(8, 1, 1)), True),
    "pooling": (lambda net, x: net.op("AveragePool", net.op("MaxPool", x, **POOL), **POOL), True),
    "a residual": (lambda net, x: net.op("Add", x, net.conv(x, 8, 8, group=2)), True),
    "a depthwise residual": (lambda net, x: net.op("Add", net.conv(x, 8, 8, group=8), x), True),
    "a deconvolution's sum": (
        lambda net, x: net.op(
            "Add", x, net.op("ConvTranspose", net.conv(x, 8, 4), net.normal(4, 8, 1, 1))
        ),
        True,
    ),
    "a gate": (gated, True),
    "a resize": (lambda net, x: net.op("Resize", x, "", np.float32([1, 1, 2, 2])), True),
    "a SiLU": (lambda net, x: net.op("Mul", x, net.op("Sigmoid", x)), False),
    "a square": (lambda net, x: net.op("Mul", x, x), False),
    "a ReLU6": (lambda net, x: net.op("Clip", x, np.float32(0), np.float32(6)), False),
    "a constant": (lambda net, x: net.op("Add", net.op("Relu", x), net.normal(8, 8, 8)), False),
    "a broadcast sum": (lambda net, x: net.op("Add", x, net.conv(x, 8, 1)), False),
    "the input": (lambda net, x: net.op("Add", x, "input"), False),
    "a slope": (lambda net, x: net.op("PRelu", x, x), False),
    "a branch": (
        lambda net, x: net.op(
            "If",
            net.op("Greater", net.op("ReduceSum", "input", keepdims=0), np.float32(0)),
            then_branch=net.subgraph(lambda: net.op("Relu", x)),
            else_branch=net.subgraph(lambda: net.op("Tanh", x)),
        ),
        False,
    ),
}


@pytest.mark.parametrize("between", BETWEEN)
def test_rescaling_every_space_leaves_the_results_as_they_were(between):
    net, (step, is_free) = models.Net(), BETWEEN[between]
    x = net.conv(net.input("input", ["n", 8, 8, 8]), 8, 8, name="writer")
    path = net.output(net.conv(step(net, x), 8, 4), "y", None).save("model.onnx")
    model, data = prepare(load(path)), normal(2, 8, 8, 8)
    spaces, editor = list(channel_spaces(model, ())), Editor(model)
    assert any(node.name == "writer" for space in spaces for node in space.writers) == is_free
    for space in spaces:
        channels = space.readers[0].inputs[1].shape[1] * space.readers[0].attributes.get_int(
            "group", 1
        )
        space.rescale(editor, np.exp(normal(channels)))
    write(model, Path("rescaled.onnx"))
    assert run("rescaled.onnx", data)[0] == pytest.approx(run(path, data)[0], rel=1e-3, abs=1e-3)


def test_a_tensor_that_the_gate_reads_is_never_rescaled():
    model = prepare(load(uneven("Relu")))
    names = [value.name for space in channel_spaces(model, ()) for value in space.values]
    assert names
    assert not list(channel_spaces(model, names))

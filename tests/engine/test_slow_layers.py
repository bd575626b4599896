"""Layers that INT8 or FP8 would slow down stay in FP16."""

import numpy as np
import pytest

from tests.support import models
from tests.support.graphs import make, normal, pictures

PLAIN, NUMBERS = {"search": False}, {"input": {"kind": "numbers"}}


def around(channels, outputs, size=3, **attributes):
    """The convolution `tested`, between two that do most of the work."""
    net = models.Net()
    x = net.conv(net.input("input", ["n", 64, 6, 6]), 64, channels, name="before")
    x = net.conv(x, channels, outputs, size, name="tested", **attributes)
    x = net.conv(net.conv(x, outputs, 64), 64, 64)
    return net.output(x, "y", None).save("model.onnx")


@pytest.mark.parametrize(
    ("precision", "layer", "is_quantised"),
    [
        ("int8", {"channels": 16, "outputs": 17}, True),
        ("int8", {"channels": 8, "outputs": 16}, True),
        ("int8", {"channels": 8, "outputs": 8}, False),
        ("int8", {"channels": 12, "outputs": 20}, False),
        ("int8", {"channels": 16, "outputs": 16, "group": 16}, True),
        ("int8", {"channels": 20, "outputs": 20, "group": 20}, False),
        ("int8", {"channels": 16, "outputs": 16, "group": 2, "size": 1}, False),
        ("fp8", {"channels": 32, "outputs": 32}, True),
        ("fp8", {"channels": 32, "outputs": 32, "group": 32}, False),
        ("fp8", {"channels": 20, "outputs": 20, "size": 7}, False),
    ],
)
def test_small_and_unaligned_convolutions(precision, layer, is_quantised):
    made = make(around(**layer), normal(4, 64, 6, 6), precision, quantize=PLAIN, inputs=NUMBERS)
    assert ("tested" not in made.measurement.kept_fp16) == is_quantised
    assert bool(made.int8_inputs("tested")) == is_quantised


def test_a_classifiers_head_stays_in_fp16_with_its_pooling_and_the_steps_say_why():
    made = make(models.classifier(classes=32), pictures(), quantize=PLAIN)
    assert (made.measurement.kept_fp16, made.int8_inputs("pool")) == (("head",), [])
    assert "no faster for products with a single row" in made.steps


def test_a_perceptron_keeps_its_int8_graph_though_each_layer_has_one_row():
    made = make(models.tabular(), normal(64, 4), quantize=PLAIN)
    assert made.measurement.kept_fp16 == ("first", "head")  # 4 features, and 3 classes.


def test_a_spare_share_that_is_set_holds_for_slow_layers_too():
    made = make(models.tabular(), normal(64, 4), quantize={"spare_share": 0.1})
    assert made.measurement.int8_share >= 0.9


@pytest.mark.parametrize(("length", "kept"), [(512, ()), (513, ("scores", "context"))])
def test_attention_over_more_than_512_tokens_stays_in_fp16(length, kept):
    ids = np.random.default_rng(0).integers(1, 1000, (4, length))
    data = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    assert make(models.encoder(), data, quantize=PLAIN).measurement.kept_fp16 == kept


def test_the_shortcut_around_a_convolution_and_its_silu_is_quantised():
    net = models.Net()
    x = net.conv(net.input("input", ["n", 3, 8, 8]), 3, 16)
    y = net.conv(x, 16, 16)
    y = net.op("Add", x, net.op("Mul", y, net.op("Sigmoid", y)), name="sum")
    model = net.output(y, "y", None).save("model.onnx")
    assert make(model, pictures(8, size=8), quantize=PLAIN).int8_inputs("sum") == [0]

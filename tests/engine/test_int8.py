import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import models
from tests.support.graphs import EVERY_LAYER, make, normal, pictures, run, tokens
from trtguard.core.errors import AccuracyError, UsageError
from trtguard.engine.graph.layers import find_layers
from trtguard.engine.passes.loading import load
from trtguard.engine.passes.prepare import prepare
from trtguard.engine.passes.qdq_insertion import scale_for


def test_weights_are_int8_per_channel_with_no_zero_point_and_float_biases():
    made = make(models.classifier(), pictures(), quantize=EVERY_LAYER)
    onnx.checker.check_model(made.model, full_check=True)
    _, weight, bias = made.nodes["first"].input
    values, scales, zeros = (made.constants[name] for name in made.makers[weight].input)
    assert (values.dtype, scales.shape, zeros.any()) == (np.int8, (16,), False)
    assert np.abs(values).max((1, 2, 3)).min() >= 126
    assert made.constants[bias].dtype == np.float16
    assert (made.measurement.int8_share, made.measurement.method) == (1, "entropy")


def test_a_shortcut_and_an_average_are_quantised_so_that_tensorrt_fuses_them():
    made = make(models.classifier(), pictures(), quantize=EVERY_LAYER)
    assert made.int8_inputs("sum") == [1]
    assert made.nodes["sum"].input[1] == made.nodes["first"].input[0]
    assert made.int8_inputs("pool") == [0]


def test_a_concatenation_is_quantised_once_after_it_and_max_pooling_not_at_all():
    made = make(models.segmenter(), pictures(channels=1, size=16), quantize=EVERY_LAYER)
    assert (made.int8_inputs("join"), made.int8_inputs("head")) == ([], [0, 1])
    assert made.int8_inputs("up") == [0, 1]
    assert made.operators.count("QuantizeLinear") == 4
    assert made.metrics["mask_overlap"] > 0.9


def test_both_products_of_an_attention_block_take_int8():
    made = make(models.encoder(), tokens(), quantize=EVERY_LAYER)
    assert made.int8_inputs("scores") == made.int8_inputs("context") == [0, 1]
    assert made.nodes["query"].input[0] == made.nodes["key"].input[0]


def test_attention_is_spared_only_with_its_projection_as_tensorrt_fuses_it_no_other_way():
    layers = find_layers(prepare(load(models.encoder())))
    attention = [layer.name for layer in layers if layer.group == "scores"]
    assert attention == ["scores", "context", "project"]


def test_the_graph_uses_the_ranges_that_go_into_the_cache():
    data = normal(33, 4).clip(-1, 1)
    data[-1, 0] = 100
    made = make(models.tabular(), data, quantize={**EVERY_LAYER, "method": "max"})
    scale = made.constants[made.makers[made.nodes["first"].input[0]].input[1]]
    assert made.graph.ranges["input"] == 100
    assert scale == np.float16(100 / 127)


def test_an_excluded_layer_runs_in_fp16_and_is_counted():
    made = make(models.tabular(), normal(64, 4), quantize={**EVERY_LAYER, "exclude": ["fir*"]})
    assert made.int8_inputs("first") == []
    assert made.measurement.kept_fp16 == ("first",)
    assert made.measurement.int8_share == pytest.approx(35 / 39)
    assert made.measurement.fp16_share == pytest.approx(4 / 39, abs=1e-5)


def test_a_pattern_that_matches_no_node_is_an_error():
    with pytest.raises(UsageError, match='"frist", which matches no node'):
        make(models.tabular(), normal(8, 4), quantize={"exclude": ["frist"]})


@pytest.mark.parametrize("excluded", [["*"], ["first", "second"]])
def test_an_int8_graph_with_next_to_nothing_in_int8_is_an_error(excluded):
    with pytest.raises(AccuracyError, match="--precision fp16"):
        make(models.tabular(), normal(64, 4), quantize={"exclude": excluded})


def test_an_all_zero_set_gives_sound_scales():
    made = make(models.tabular(), np.zeros((8, 4), np.float32))
    scales = [made.constants[n.input[1]] for n in made.nodes.values() if "Linear" in n.op_type]
    assert scales and all(np.isfinite(one).all() and (one > 0).all() for one in scales)


@given(st.floats(0, 1e6))
def test_a_scale_is_positive_exact_in_fp16_and_reaches_its_peak(peak):
    scale = scale_for(peak)
    assert 0 < scale == scale.astype(np.float16)
    assert float(scale) * 127.51 >= peak


def test_the_graph_does_not_depend_on_the_order_of_the_samples():
    model, data = models.tabular(), normal(400, 4) ** 3
    assert make(model, data).path.read_bytes() == make(model, data[::-1]).path.read_bytes()


def test_a_fixed_batch_is_measured_without_its_filling():
    data = normal(33, 4)
    fixed, free = (
        make(models.tabular(batch=size), data, quantize=EVERY_LAYER) for size in (8, "n")
    )
    assert fixed.metrics == pytest.approx(free.metrics, rel=1e-3)


def test_columns_of_very_different_sizes_are_smoothed_and_stay_in_int8():
    net, sizes = models.Net(), np.array([1, 1, 1, 1, 1, 2000], np.float32)
    x = net.op(
        "MatMul", net.input("input", ["n", 6]), net.normal(6, 8) / sizes[:, None], name="mix"
    )
    model, data = net.output(x, "y", ["n", 8]).save("model.onnx"), normal(200, 6) * sizes
    with pytest.raises(AccuracyError):
        make(model, data, quantize=EVERY_LAYER)
    made = make(model, data)
    assert made.int8_inputs("mix") == [0, 1]
    assert made.metrics["snr_db"] > 30
    assert "Smoothed" in made.steps


@pytest.mark.parametrize("operator", ["Conv", "Gemm", "MatMul"])
def test_bias_correction_cancels_the_mean_error_of_the_weights(operator):
    # Every weight but the first is rounded down by almost half a step.
    net, weight = models.Net(), np.full((4, 64), 0.49 / 127, np.float32)
    weight[:, 0] = 1
    ones = [1, 1] if operator == "Conv" else []
    x = net.input("input", ["n", 64, *ones])
    y = net.op(operator, x, weight.reshape(4, 64, 1, 1) if ones else weight.T.copy())
    y = net.op("Add", y, np.zeros([4, *ones], np.float32))
    model = net.output(y, "y", ["n", 4, *ones]).save("model.onnx")
    data = 1 + 0.2 * normal(64, 64, *ones)
    made = make(model, data, inputs={"input": {"kind": "numbers"}})
    assert "Corrected the biases" in made.steps
    assert abs((run(made.path, data)[0] - run(model, data)[0]).mean()) < 0.01


def test_smoothing_leaves_room_for_a_channel_that_was_quiet_in_calibration():
    net, sizes = models.Net(), np.float32([300] * 2 + [1] * 40 + [0.01] * 86)
    weight = net.normal(128, 8) / np.maximum(sizes, 1)[:, None]
    x = net.op("MatMul", net.input("input", ["n", 128]), weight)
    model = net.output(x, "y", ["n", 8]).save("model.onnx")
    loud = normal(32, 128, seed=2) * np.maximum(sizes, 1)
    made = make(model, normal(64, 128) * sizes, evaluation=loud)
    assert made.metrics["snr_db"] > 25


@pytest.mark.parametrize(
    ("operator", "sample", "weight", "result"),
    [
        ("MatMul", [8], [8], []),
        ("MatMul", [2, 3, 8], [2, 8, 4], [2, 3, 4]),
        ("Conv", [2, 9], [4, 2, 3], [4, 7]),
        ("Conv", [2, 4, 4, 4], [4, 2, 3, 3, 3], [4, 2, 2, 2]),
    ],
)
def test_layers_of_any_rank_are_quantised(operator, sample, weight, result):
    net = models.Net()
    y = net.op(operator, net.input("input", ["n", *sample]), net.normal(*weight))
    model = net.output(y, "y", ["n", *result]).save("model.onnx")
    made = make(model, normal(20, *sample), inputs={"input": {"kind": "numbers"}})
    assert made.measurement.int8_share == 1
    assert made.metrics["snr_db"] > 30


def test_the_rounding_errors_of_each_kernel_cancel():
    model = models.classifier()
    made = make(model, pictures(), quantize=EVERY_LAYER)
    levels, scales = (made.constants[n] for n in made.makers[made.nodes["stem"].input[1]].input[:2])
    exact = onnx.numpy_helper.to_array(onnx.load(model).graph.initializer[0])
    errors = exact / scales[:, None, None, None] - levels
    assert np.abs(errors.sum((2, 3))).max() <= 0.51


def test_only_synthetic_pictures_give_the_deep_layers_headroom():
    model, settings = models.classifier(), {**EVERY_LAYER, "method": "max"}
    real, synthetic = (
        make(model, pictures(), synthetic=flag, quantize=settings).graph.ranges
        for flag in (False, True)
    )
    factors = [synthetic[name] / real[name] for name in real]
    assert synthetic["input"] == real["input"]
    assert max(factors) == pytest.approx(3)

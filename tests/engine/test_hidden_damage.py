"""Damage that the rest of an output would hide, and noise that is no damage."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.graphs import EVERY_LAYER, make, normal
from tests.support.heads import ints, measured, prepared, several
from tests.support.models import FLOAT, Net
from trtguard.core.errors import AccuracyError


def ruined_by_int8(net, x, width):
    """One huge feature, which the layer does not use, leaves it no INT8 steps for the others."""
    wide = net.op("Abs", net.op("Mul", x, np.float32([3000] + [1] * 15)))
    weights = abs(net.normal(16, width, scale=0.02)) * np.float32([0] + [1] * 15)[:, None]
    return net.op("MatMul", wide, weights)


@pytest.mark.parametrize(
    "finish",
    [
        lambda net, x, y: net.op("Add", x, y),
        lambda net, x, y: net.op("Add", y, np.float32(288)),
        lambda net, x, y: net.op("Add", y, np.float32([-1e9] + [0] * 15)),
        lambda net, x, y: net.op("Where", np.arange(16) % 3 > 0, y, np.float32(-1e4)),
        lambda net, x, y: net.op(
            "ScatterElements",
            net.op("Tile", x, ints(1, 8, 1)),
            np.zeros((1, 4, 16), np.int64) + ints(0, 1, 2, 3)[:, None],
            y,
            axis=1,
        ),
        lambda net, x, y: net.op(
            "Slice", net.op("Concat", x, y, axis=1), ints(1), ints(5), ints(1)
        ),
        lambda net, x, y: net.op("Neg", net.op("Add", x, y)),
        lambda net, x, y: net.op("Tile", net.op("Add", x, y), ints(1, 2, 1)),
        lambda net, x, y: net.op("Softplus", net.op("Add", x, y)),
    ],
    ids=[
        *("the input", "an offset", "a forbidden class", "a mask", "a fixed cache", "a window"),
        *("the input, negated", "the input, repeated", "the input, before an activation"),
    ],
)
def test_a_ruined_layer_is_not_hidden_by_what_is_added_to_it(finish):
    net = Net()
    x = net.input("input", [1, 4, 16])
    model = net.output(finish(net, x, ruined_by_int8(net, x, 16)), "y", None).save("model.onnx")
    with pytest.raises(AccuracyError, match="snr_db"):
        make(model, normal(16, 4, 16), quantize=EVERY_LAYER)


def test_ruined_offsets_are_not_hidden_by_their_priors_once_boxes_become_corners():
    net = Net()
    offsets = ruined_by_int8(net, net.input("input", [1, 8, 16]), 4)
    moves, logs = (net.op("Slice", offsets, ints(at), ints(at + 2), ints(2)) for at in (0, 2))
    centres = net.op("Add", moves, 300 + net.normal(1, 8, 2, scale=100))
    halves = net.op("Mul", net.op("Exp", net.op("Mul", logs, np.float32(0.01))), np.float32(40))
    boxes = net.op("Concat", *(net.op(op, centres, halves) for op in ("Sub", "Add")), axis=2)
    model = net.output(boxes, "boxes", None).save("model.onnx")
    with pytest.raises(AccuracyError, match='snr_db of "slice'):
        make(model, normal(16, 8, 16), quantize=EVERY_LAYER)


@pytest.mark.parametrize(
    "mixed",
    [
        lambda net, a, b: net.op("Flatten", net.op("Concat", a, b, axis=2)),
        lambda net, a, b: net.op(
            "Gather", net.op("Concat", a, b, axis=2), np.roll(np.arange(17), 5), axis=2
        ),
        lambda net, a, b: net.op("Where", np.arange(16) == 3, b, a),
        lambda net, a, b: net.op("Add", a, net.op("Pad", b, ints(0, 0, 15, 0, 0, 0))),
        lambda net, a, b: several(
            net, "Split", 2, net.op("Concat", a, b, axis=2), ints(1, 16), axis=2
        )[1],
        lambda net, a, b: net.op("Tile", net.op("Concat", a, b, axis=2), ints(1, 1, 2)),
        lambda net, a, b: net.op("Pad", net.op("Concat", a, b, axis=2), ints(0, 0, 1, 0, 0, 0)),
        lambda net, a, b: net.op(
            "Resize", net.op("Concat", a, b, axis=2), "", np.float32([1, 1, 2])
        ),
        lambda net, a, b: net.op(
            "GatherElements",
            net.op("Concat", a, b, axis=2),
            np.tile(np.roll(np.arange(17), 5), (1, 4, 1)),
            axis=2,
        ),
        lambda net, a, b: net.op(
            "Concat", net.op("Neg", a), net.op("Neg", net.op("Concat", a, b, axis=2)), axis=-1
        ),
    ],
    ids=[
        *("flattened", "reordered", "written in", "padded", "joined and split"),
        *("joined and repeated", "joined and padded", "joined and resized", "joined and shuffled"),
        "joined twice",
    ],
)
def test_a_ruined_head_is_not_hidden_by_one_that_it_is_mixed_with(mixed):
    net = Net()
    x = net.input("input", [1, 4, 16])
    y = mixed(net, net.linear(x, 16, 16), ruined_by_int8(net, x, 1))
    with pytest.raises(AccuracyError, match="snr_db"):
        make(
            net.output(y, "y", None).save("model.onnx"),
            normal(16, 4, 16),
            quantize=EVERY_LAYER,
        )


@pytest.mark.parametrize("is_engine", [False, True])
@pytest.mark.parametrize("along", ["rows", "channels"])
@pytest.mark.parametrize(
    "sizes", [(400, 100, 25, 9, 4, 1), (256, 64, 16, 4, 1), (90, 90, 1), (90, 1)]
)
def test_levels_whose_sizes_only_a_run_shows_are_gated_apart(sizes, along, is_engine):
    """As in SSD with an open batch: a Reshape to [batch, -1, 4] hides each level's size."""
    net = Net()
    x = net.input("input", ["batch", 16])
    batch = net.op("Slice", net.op("Shape", x), ints(0), ints(1))
    axis, shape = (1, ints(-1, 4)) if along == "rows" else (2, ints(4, -1))
    shape = net.op("Concat", batch, shape, axis=0)
    levels = [net.op("Reshape", net.linear(x, 16, 4 * size), shape) for size in sizes]
    model = net.output(net.op("Concat", *levels, axis=axis), "y", None).save("model.onnx")

    def without_the_last_level(results):
        y = results["y"].copy()
        np.moveaxis(y, axis, 0)[-1] = 0
        return {"y": y}

    with prepared(model, normal(16, 16)) as pair:
        sound, lost = (
            measured(*pair, change=change, precision="int8", is_engine=is_engine)
            for change in (None, without_the_last_level)
        )
    assert all(metric.passed for metric in sound.metrics)
    assert "group_snr_db" in [metric.name for metric in lost.metrics if not metric.passed]


@pytest.mark.parametrize("stacked", [False, True])
def test_one_of_forty_heads_is_gated_by_itself(stacked):
    net = Net()
    x = net.input("input", ["batch", 16])
    heads = [net.op("Softmax", net.gemm(x, 16, 3)) for _ in range(40)]
    heads = [net.op("Unsqueeze", head, ints(1)) for head in heads] if stacked else heads
    model = net.output(net.op("Concat", *heads, axis=1), "y", None).save("model.onnx")

    def with_one_head_undecided(results):
        y = results["y"].copy()
        y.reshape(len(y), 40, 3)[:, 7] = 1 / 3
        return {"y": y}

    with prepared(model, normal(64, 16)) as pair:
        sound, lost = (
            measured(*pair, change=change, precision="int8")
            for change in (None, with_one_head_undecided)
        )
    assert all(metric.passed for metric in sound.metrics)
    assert "centred_snr_db" in [metric.name for metric in lost.metrics if not metric.passed]


def on_the_input(net, y):
    return net.op("Add", y, net.op("Mul", "input", np.float32(10)))


def thresholded(net, x):
    return net.op("Where", net.op("Greater", x, np.float32(0)), x, np.float32(0))


@pytest.mark.parametrize(
    "finish",
    [
        lambda net, a, b: net.op("Concat", thresholded(net, a), b, axis=1),
        lambda net, a, b: net.op("Flatten", net.op("Concat", thresholded(net, a), b, axis=1)),
        lambda net, a, b: thresholded(net, on_the_input(net, b)),
        lambda net, a, b: several(net, "TopK", 2, on_the_input(net, b), ints(3))[0],
    ],
    ids=["beside one", "flattened with one", "added to before one", "added to before a top-k"],
)
def test_a_ruined_head_is_not_hidden_by_a_threshold_or_another_selection(finish):
    def graph(head):
        net = Net()
        x = net.input("input", [1, 1, 16])
        a = net.op("Reshape", net.linear(x, 16, 16 * 64), ints(1, 64, 16))
        y = net.op("Neg", finish(net, a, head(net, x)))
        model = net.output(y, "y", None).save("model.onnx")
        return make(model, normal(32, 1, 16), quantize=EVERY_LAYER)

    assert all(m.passed for m in graph(lambda net, x: net.linear(x, 16, 16)).measurement.metrics)
    with pytest.raises(AccuracyError, match="snr_db"):
        graph(lambda net, x: ruined_by_int8(net, x, 16))


def in_a_branch(net, x, build):
    then = net.subgraph(lambda: net.op("Identity", build(), name="then"))
    otherwise = net.subgraph(lambda: net.op("Neg", build(), name="else"))
    positive = net.op("Greater", net.op("ReduceMax", x, keepdims=0), np.float32(0))
    return net.op("If", positive, then_branch=then, else_branch=otherwise)


def in_a_loop(net, x, build):
    step = helper.make_tensor_value_info("step", TensorProto.INT64, [])
    going = helper.make_tensor_value_info("going", TensorProto.BOOL, [])
    body = net.subgraph(lambda: net.op("Identity", build(), name="body"), [step, going], [going])
    return net.op("Loop", np.int64(2), np.bool_(True), body=body)


def as_a_second_result(net, x, build):
    """The branch's first result reaches the output too, by a shorter way, and changes nothing."""
    then, otherwise = (
        net.subgraph(lambda n=name: [net.op("ReduceMin", x, name=n), net.op("Neg", build())])
        for name in ("then", "else")
    )
    positive = net.op("Greater", net.op("ReduceMax", x, keepdims=0), np.float32(0))
    second = net.op("If", positive, then_branch=then, else_branch=otherwise)
    net.nodes[-1].output.insert(0, "first")
    one = net.op("Clip", "first", np.float32(1), np.float32(1))
    return net.op("Mul", one, net.op("Neg", net.op("Identity", second)))


def carried_by_a_loop(net, x, build):
    """What one turn computes reaches the result only in the next."""
    step = helper.make_tensor_value_info("step", TensorProto.INT64, [])
    going = helper.make_tensor_value_info("going", TensorProto.BOOL, [])
    states = [helper.make_tensor_value_info(name, FLOAT, None) for name in ("state", "unread")]
    body = net.subgraph(
        lambda: [net.op("Identity", build(), name="next"), net.op("Neg", "state", name="earlier")],
        [step, going, *states],
        [going],
    )
    last = net.op("Loop", np.int64(2), np.bool_(True), x, x, body=body)
    net.nodes[-1].output.insert(0, "unused")
    return last


SUBGRAPHS = [in_a_branch, in_a_loop, as_a_second_result, carried_by_a_loop]


@pytest.mark.parametrize("inside", SUBGRAPHS)
@pytest.mark.parametrize(
    "mixed",
    [
        lambda net, a, b: net.op("Concat", a, b, axis=2),
        lambda net, a, b: net.op("Concat", a, net.op("Mul", b, np.float32(0.5)), axis=-1),
        lambda net, a, b: net.op("Flatten", net.op("Concat", a, net.op("Neg", b), axis=2)),
        lambda net, a, b: net.op("Where", np.arange(64) == 3, b, a),
        lambda net, a, b: net.op("Add", net.op("Relu", b), np.float32(288)),
    ],
    ids=["joined", "scaled and joined", "flattened", "written in", "offset"],
)
def test_a_ruined_head_is_not_hidden_inside_a_branch_or_a_loop(inside, mixed):
    def graph(head):
        net = Net()
        x = net.input("input", [1, 4, 16])
        a, b = net.linear(x, 16, 64), head(net, x)
        model = net.output(inside(net, x, lambda: mixed(net, a, b)), "y", None).save("model.onnx")
        return make(model, normal(16, 4, 16), quantize=EVERY_LAYER)

    assert graph(lambda net, x: net.linear(x, 16, 1)).measurement.not_checked == ()
    with pytest.raises(AccuracyError, match="snr_db"):
        graph(lambda net, x: ruined_by_int8(net, x, 1))


@pytest.mark.parametrize("inside", SUBGRAPHS)
def test_heads_whose_layers_lie_in_a_branch_or_a_loop_are_gated_apart(inside):
    net = Net()
    x = net.input("input", [1, 4, 16])

    def heads():
        small = net.op("Mul", net.linear(x, 16, 1), np.float32(0.02))
        return net.op("Concat", net.linear(x, 16, 64), small, axis=2)

    model = net.output(inside(net, x, heads), "y", None).save("model.onnx")
    with prepared(model, normal(16, 4, 16)) as pair:
        sound, lost = (
            measured(*pair, change=lambda r, k=kept: {"y": r["y"] * k}, precision="int8")
            for kept in (1, np.float32([1] * 64 + [0]))
        )
    assert all(metric.passed for metric in sound.metrics)
    assert "group_snr_db" in [metric.name for metric in lost.metrics if not metric.passed]


def regression(scales, offsets):
    net = Net()
    weights = net.normal(16, len(scales), scale=0.25) * np.float32(scales)
    y = net.op("Gemm", net.input("input", ["batch", 16]), weights, np.float32(offsets))
    return net.output(y, "y", None).save("model.onnx"), normal(64, 16)


def test_each_target_of_a_regression_is_gated_at_its_own_scale():
    with prepared(*regression([1, 1, 0.001], [0, 0, 0])) as pair:
        sound, lost = (
            measured(*pair, change=lambda r, k=kept: {"y": r["y"] * k}, precision="int8")
            for kept in (1, np.float32([1, 1, 0]))
        )
    assert all(metric.passed for metric in sound.metrics)
    assert [metric.name for metric in lost.metrics if not metric.passed] == ["centred_snr_db"]


@pytest.mark.parametrize(("scale", "is_lost"), [(0.004, True), (0.1, False)])
def test_an_output_whose_differences_fp16_cannot_hold_is_not_checked(scale, is_lost):
    measurement = make(*regression([scale], [48.1]), "fp16").measurement
    assert ["hardly differs" in entry.reason for entry in measurement.not_checked] == [
        True
    ] * is_lost


def test_middling_scores_that_vary_little_are_still_gated():
    net = Net()
    logits = net.op("MatMul", net.input("input", ["batch", 64, 16]), net.normal(16, 1, scale=0.03))
    model = net.output(net.op("Sigmoid", logits), "y", None).save("model.onnx")
    with prepared(model, normal(16, 64, 16)) as pair:
        flat = measured(*pair, change=lambda r: {"y": r["y"] * 0 + 0.5}, precision="int8")
    assert [metric.name for metric in flat.metrics if not metric.passed] == ["centred_snr_db"]


def test_an_input_that_is_also_an_output_keeps_its_name():
    net = Net()
    x = net.input("input", ["batch", 16])
    net.output(net.gemm(x, 16, 8), "y", None).output(x, x, None)
    graph = make(net.save("model.onnx"), normal(16, 16)).model.graph
    assert [value.name for value in (*graph.input, *graph.output)] == ["input", "y", "input_out"]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_model_that_draws_random_numbers_is_measured_with_the_same_ones(precision):
    net = Net()
    mean = net.gemm(net.input("input", ["batch", 16]), 16, 8)
    drawn = net.op("Add", mean, net.op("RandomNormalLike", mean, dtype=FLOAT))
    model = net.output(net.gemm(drawn, 8, 16), "y", None).save("model.onnx")
    assert make(model, normal(200, 16), precision).metrics["snr_db"] > 30

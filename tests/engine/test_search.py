import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import models
from tests.support.graphs import EVERY_LAYER, make, normal, pictures
from trtguard.core.errors import AccuracyError
from trtguard.engine.accuracy.prefix_search import shortest_prefix
from trtguard.engine.int8.channels import _Sums
from trtguard.engine.int8.sensitivity import Ranking


def chain(fragile):
    """Six layers. A fragile one's input rides on an offset that leaves INT8 no level for it."""
    net = models.Net()
    x = net.input("input", ["n", 16])
    for index in range(6):
        weight = np.linalg.qr(net.normal(16, 16))[0]
        if index in fragile:
            x, weight = net.op("Add", x, np.float32(200)), weight - weight.mean(0)
        x = net.op("MatMul", x, weight, name=f"layer{index}")
    return net.output(x, "y", ["n", 16]).save("model.onnx")


def test_the_repair_keeps_just_the_fragile_layers_in_fp16():
    made = make(chain({1, 4}), normal(64, 16), quantize={"spare_share": 0})
    assert made.measurement.kept_fp16 == ("layer1", "layer4")
    assert made.measurement.int8_share == pytest.approx(4 / 6)
    assert made.measurement.passed
    assert all(word in made.steps for word in ("method", "ias correction", "2 layers out of INT8"))


def test_with_the_search_off_the_gate_fails_and_says_by_how_much():
    with pytest.raises(AccuracyError, match=r'(?s)snr_db of "y".*under the minimum.*search'):
        make(chain({1, 4}), normal(64, 16), quantize={"search": False})


def test_a_pinned_method_is_the_only_one_tried():
    made = make(chain({1, 4}), normal(64, 16), quantize={"method": "percentile"})
    assert made.measurement.method == "percentile"
    assert "entropy" not in made.steps


def test_a_model_beyond_repair_fails_with_what_was_tried():
    with pytest.raises(AccuracyError, match=r"(?s)What was tried.*min_int8_share.*Nothing was sig"):
        make(chain({0, 1, 2, 3}), normal(64, 16), quantize={"min_int8_share": 0.5})


def test_a_stricter_budget_keeps_more_layers_out_of_int8():
    model, data, settings = models.classifier(), pictures(), {"spare_share": 0}
    loose = make(model, data, quantize=settings)
    budget = {"int8": {"snr_db": loose.metrics["snr_db"] + 3}}
    strict = make(model, data, quantize=settings, accuracy=budget)
    assert loose.measurement.int8_share == 1 > strict.measurement.int8_share
    assert strict.metrics["snr_db"] >= loose.metrics["snr_db"] + 3


def test_another_method_repairs_a_rare_value_that_the_tuning_did_not_see():
    net = models.Net()
    x = net.op("MatMul", net.input("input", ["n", 16]), net.normal(16, 4))
    model, data = net.output(x, "y", ["n", 4]).save("model.onnx"), normal(3000, 16)
    data[-1] = 21  # Its digest is not among the lowest, which are tuned on.
    made = make(model, data, evaluation=data[-8:])
    assert made.graph.ranges["input"] > 15
    assert "method met the budget" in made.steps


def test_ruined_scores_beside_sound_boxes_are_seen_and_kept_in_float():
    net = models.Net()
    x = net.op("Relu", net.gemm(net.input("input", ["n", 32]), 32, 64, name="body"))
    boxes = net.op("Mul", net.op("Sigmoid", net.gemm(x, 64, 4)), np.float32(640))
    joined = net.op("Concat", boxes, net.op("Sigmoid", net.gemm(x, 64, 4)), axis=1)
    mixed = net.op("MatMul", joined, np.eye(8, dtype=np.float32), name="reorder")
    model, data = net.output(mixed, "y", ["n", 8]).save("model.onnx"), normal(64, 32)
    with pytest.raises(AccuracyError, match="group_snr_db"):
        make(model, data, quantize=EVERY_LAYER)
    made = make(model, data, quantize={"spare_share": 0})
    assert made.int8_inputs("reorder") == []
    assert made.metrics["group_snr_db"] > 30


def test_embeddings_that_collapse_to_one_direction_fail():
    net = models.Net()
    x = net.op("Add", net.input("input", ["n", 16]), np.float32(30))
    x = net.op("MatMul", x, np.eye(16, dtype=np.float32))
    model = net.output(net.op("LpNormalization", x), "embedding", ["n", 16]).save("model.onnx")
    with pytest.raises(AccuracyError, match="sample_distances"):
        make(model, normal(64, 16), evaluation=0.6 * normal(64, 16) + 8)


def test_a_box_head_that_int8_ruins_is_repaired_behind_its_selection():
    net = models.Net()
    x = net.op("Relu", net.linear(net.input("input", ["n", 24, 16]), 16, 32, name="body"))
    scores = net.op("Sigmoid", net.op("ReduceMax", net.linear(x, 32, 4), axes=[2], keepdims=0))
    weight = net.normal(32, 4)
    raised = net.op("Add", x, np.float32(200))
    boxes = net.op("MatMul", raised, weight - weight.mean(0), name="box_head")
    best = net.op("TopK", scores, np.array([5]), name="best")
    net.nodes[-1].output.append("picks")
    picks = net.op("Tile", net.op("Unsqueeze", "picks", np.array([2])), np.array([1, 1, 4]))
    net.output(net.op("GatherElements", boxes, picks, axis=1), "boxes", ["n", 5, 4])
    model = net.output(best, "scores", ["n", 5]).save("model.onnx")
    settings = {"quantize": {"spare_share": 0}, "inputs": {"input": {"kind": "numbers"}}}
    made = make(model, normal(32, 24, 16), **settings)
    assert "box_head" in made.measurement.kept_fp16
    assert made.int8_inputs("body") == [0, 1]


def test_the_last_resort_is_the_quietest_share_even_where_a_large_layer_is_quieter_for_its_work():
    ranking = Ranking({"a": 0.01, "b": 0.01, "large": 0.07}, {"a": 0.05, "b": 0.06, "large": 0.89})
    assert ranking.removable(0.1) == ["a", "b"]
    assert ranking.quietest(0.1) == {"a", "b"}
    assert ranking.quietest(0.5) == {"large"}


def test_an_empty_cache_input_leaves_the_channel_statistics_sound():
    sums = _Sums(-1)
    for tensor in (np.zeros((2, 0, 3), np.float32), np.ones((2, 4, 3), np.float32)):
        sums.add(tensor)
    assert (sums.rows, sums.channels().mean.tolist()) == (8, [1, 1, 1])


def test_a_product_of_positions_stays_out_of_int8():
    net = models.Net()
    x = net.input("input", ["n", 6, 16])
    length = net.op("Gather", net.op("Shape", x), np.int64(1))
    positions = net.op("Cast", net.op("Range", np.int64(0), length, np.int64(1)), to=1)
    column = net.op("Unsqueeze", positions, np.array([1]))
    angles = net.op("MatMul", column, net.normal(1, 16), name="angles")
    y = net.linear(net.op("Mul", x, net.op("Cos", angles)), 16, 16, name="mix")
    model = net.output(y, "y", ["n", 6, 16]).save("model.onnx")
    settings = {"quantize": {"search": False}, "inputs": {"input": {"kind": "numbers"}}}
    made = make(model, normal(16, 6, 16), **settings)
    assert (made.int8_inputs("angles"), made.int8_inputs("mix")) == ([], [0, 1])


def test_sparing_stops_at_its_share_and_skips_layers_of_ordinary_noise():
    noise = {"huge": 0.9, "small": 0.05, "a": 0.001, "b": 0.001}
    ranking = Ranking(noise, {"huge": 0.3, "small": 0.1, "a": 0.3, "b": 0.3})
    assert ranking.worth_sparing(0.45) == [("huge",), ("small",)]
    assert ranking.worth_sparing(0.2) == []  # A twentieth of the noise for a tenth of the work.


def test_layers_are_spared_in_a_run_and_not_one_here_and_one_there():
    noise = {f"layer{index}": 0.01 for index in range(100)}
    noise |= {"layer10": 0.3, "layer12": 0.3, "layer50": 0.04, "layer70": 0.04}
    ranking = Ranking(noise, dict.fromkeys(noise, 0.01))
    assert ranking.worth_sparing(0.1) == [("layer10", "layer11", "layer12")]


def test_nothing_is_spared_where_that_would_buy_no_accuracy():
    made = make(chain(set()), normal(64, 16), quantize={"spare_share": 0.5})
    assert (made.measurement.int8_share, made.measurement.kept_fp16) == (1, ())


@given(st.integers(0, 200), st.integers(1, 220))
def test_the_shortest_prefix_is_enough_and_nearly_the_least(length, needed):
    count = shortest_prefix(length, lambda n: n >= needed)
    assert count is None if needed > length else needed <= count <= min(length, needed * 8 / 7)


def test_without_time_the_first_guess_that_is_enough_stands():
    tried = []
    count = shortest_prefix(
        100, lambda n: tried.append(n) or n >= 30, guesses=[20, 60, 80], has_time=lambda: False
    )
    assert (count, tried) == (60, [20, 60])

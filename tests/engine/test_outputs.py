"""Every output is gated, or is recorded as not checked."""

from itertools import permutations

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support import heads, models, mutation
from tests.support.cleared import cleared
from tests.support.data import samples_in
from tests.support.graphs import EVERY_LAYER, make, normal, run, tokens
from tests.support.heads import FLOAT, INT64, ints, measured, prepared, several
from trtguard.core.config import Config
from trtguard.core.errors import AccuracyError
from trtguard.core.snapshot import Role
from trtguard.engine.accuracy.gate import engine_measurement
from trtguard.engine.graph.indices import IndexFlow
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.engine.passes.loading import load
from trtguard.engine.passes.prepare import prepare
from trtguard.model.signature import read_signature


def failures(measurement):
    return {metric.name for metric in measurement.metrics if not metric.passed}


def figure(measurement, name):
    return min(m.value for m in measurement.metrics if m.name == name and m.minimum is not None)


def reasons(measurement):
    return {entry.output: entry.reason for entry in measurement.not_checked if not entry.part}


def test_boxes_that_int8_ruins_behind_a_top_k_are_refused_or_repaired():
    net, x = heads.body()
    # One huge feature, which the box head does not use, leaves it no INT8 steps for the others.
    wide = net.op("Mul", x, np.float32([3000] + [1] * 15))
    weights = net.normal(16, 4) * np.float32([0] + [1] * 15)[:, None]
    located = net.op("MatMul", net.op("Abs", wide), weights, name="box_head")
    _, located, values = heads.best(net, heads.scores(net, x), located)
    model, data = heads.done(net, boxes=located, scores=values)
    with pytest.raises(AccuracyError, match='snr_db of "boxes"'):
        make(model, data, quantize=EVERY_LAYER)
    made = make(model, data)
    assert figure(made.measurement, "snr_db") >= 12 and not made.measurement.unchecked_outputs


@pytest.mark.parametrize("declared", [["batch", "dim_1", 64], ["a", "b", "c"], ["batch", 24, 64]])
def test_ruined_scores_beside_boxes_fail_whatever_the_declared_shape(declared):
    path, data = heads.yolov8_that_finds_nothing()
    model = onnx.load(path)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("output", FLOAT, declared))
    onnx.save(model, path)
    flushed = np.c_[[1] * 4 + [0] * 20].astype(np.float32)
    with prepared(path, data) as pair:
        ruined = measured(*pair, change=lambda r: {"output": r["output"] * flushed})
    assert "centred_snr_db" in failures(ruined) and figure(ruined, "snr_db") > 60


def test_indices_that_are_cast_to_float_and_split_stay_exact():
    model, data = heads.heat_map_peaks()
    for precision in ("fp16", "int8"):
        made = make(model, data, precision)
        assert figure(made.measurement, "exact_indices") == 1
        place, row, across, _ = np.moveaxis(run(made.path, data)[0], -1, 0)
        assert (place % 8).any() and (place == 128 * row + across).all() and (across < 128).all()


def test_indices_that_were_rounded_fail():
    def rounded(results):
        return {"peaks": results["peaks"].astype(np.float16).astype(np.float32)}

    with prepared(*heads.heat_map_peaks()) as pair:
        assert "exact_indices" in failures(measured(*pair, change=rounded, precision="int8"))


def test_index_arithmetic_is_followed_into_post_processing_but_not_into_layers():
    net = models.Net()
    x, counts = net.input("x", ["n", 8]), net.input("counts", ["n", 8], INT64)
    wide = net.op("Cast", counts, to=FLOAT, name="cast")
    hidden = net.op("Add", net.op("Sin", wide, name="waves"), x, name="joined")
    y = net.op("Relu", net.gemm(hidden, 8, 8), name="relu")
    net.output(net.op("Mul", net.op("Add", y, wide, name="offset"), y, name="scaled"), "y", None)
    kept = IndexFlow(prepare(load(net.save("model.onnx")))).nodes
    assert [node.name for node in kept] == ["cast", "waves", "offset", "scaled"]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_sound_head_builds_though_near_ties_swap_all_of_its_rows(precision):
    net, x = heads.body()
    nearly_equal = net.op("Mul", net.linear(x, 16, 20), np.float32(1e-4))
    found = net.op("Sigmoid", net.op("Add", nearly_equal, np.float32(2)))
    labels, located, values = heads.best(net, found, heads.boxes(net, x, corners=True))
    made = make(*heads.done(net, labels=(labels, INT64), boxes=located, scores=values), precision)
    unordered = [m.value for m in made.measurement.metrics if m.name == "sorted_snr_db"]
    assert min(unordered) < 15 and figure(made.measurement, "exact_indices") == 1
    assert not made.measurement.unchecked_outputs


@pytest.mark.parametrize(
    "order",
    [*permutations(("box", "score")), *permutations(("box", "score", "class"))],
    ids=", ".join,
)
def test_detections_are_matched_in_any_order_of_a_rows_columns(order):
    net, x = heads.body()
    labels, located, values = heads.best(
        net, heads.scores(net, x), heads.boxes(net, x, corners=True)
    )
    parts = {"box": located, "score": heads.column(net, values), "class": heads.column(net, labels)}
    rows = net.op("Concat", *(parts[name] for name in order), axis=-1)
    widths = [4 if name == "box" else 1 for name in order]
    faded = np.repeat(np.float32([0.1 if name == "score" else 1 for name in order]), widths)
    with prepared(*heads.done(net, output=rows)) as pair:
        assert figure(measured(*pair), "detection_recall") == 1
        lost = measured(*pair, change=lambda r: {"output": r["output"] * faded})
    assert figure(lost, "detection_recall") == 0


def test_arithmetic_after_a_selection_is_gated_too():
    with prepared(*heads.separate_outputs(bias=-13)) as pair:
        shifted = measured(*pair, change=lambda r: {"boxes": r["boxes"] + 40}, precision="int8")
        renamed = measured(*pair, change=lambda r: {"labels": r["labels"] + 1}, precision="int8")
    assert "box_overlap" in failures(shifted) and failures(renamed) == {"exact_indices"}


def test_lost_and_spurious_detections_are_counted_in_any_order():
    def faded(results):  # The first two pictures lose every detection.
        scores = results["scores"].copy()
        scores[:2] /= 5
        return {"scores": scores}

    def reversed_rows(results):
        return {name: results[name][:, ::-1] for name in ("labels", "boxes", "scores")}

    with prepared(*heads.separate_outputs()) as pair:
        same = measured(*pair, change=reversed_rows, is_engine=True)
        lost = measured(*pair, change=faded, is_engine=True)
        moved = measured(*pair, change=lambda r: {"boxes": r["boxes"] + 60}, is_engine=True)
        other = measured(*pair, change=lambda r: {"labels": r["labels"] + 1}, is_engine=True)
        extra = measured(*pair, change=lambda r: {"scores": r["scores"] + 0.5}, is_engine=True)
    assert same.passed and figure(same, "detection_recall") == 1
    assert failures(lost) == {"detection_recall"} and 0.6 < figure(lost, "detection_recall") < 0.9
    assert failures(moved) == failures(other) == {"detection_recall", "detection_precision"}
    assert "detection_precision" in failures(extra) and figure(extra, "detection_recall") == 1


def test_samples_with_no_detections_are_said_to_be_so():
    with prepared(*heads.yolov8_that_finds_nothing()) as pair:
        (entry,) = measured(*pair).not_checked
    assert entry.part == "detections" and "no confident detections" in entry.reason


def test_an_output_that_is_always_empty_is_not_checked_but_its_sources_are():
    with prepared(*heads.nms(bias=-20)) as pair:
        measurement = measured(*pair)
    assert reasons(measurement) == {"output": "it is empty on every sample"}
    assert figure(measurement, "box_overlap") == 1


def test_outputs_that_prove_nothing_are_not_checked_and_say_why():
    net = models.Net()
    y = net.gemm(net.input("input", ["n", 4]), 4, 4)
    negative = net.op("Sub", net.op("Neg", net.op("Abs", y)), np.float32(1))
    net.output(net.op("Relu", negative), "dead", None)
    net.output(net.op("Sqrt", negative), "undefined", None)
    net.output(net.op("ReduceMean", y), "mean", None)
    net.output(net.op("Tanh", y), "unwanted", None)
    net.output(net.op("Sin", y), "sound", None)
    settings = {"outputs": {"unwanted": "ignore"}}
    found = reasons(make(net.save("m.onnx"), normal(16, 4), "fp16", accuracy=settings).measurement)
    words = {"dead": "the same", "undefined": "NaN", "mean": "too few", "unwanted": "ignore"}
    assert found.keys() == words.keys() and all(words[name] in found[name] for name in found)


def test_outputs_behind_a_plug_in_are_not_checked_and_what_it_reads_is_gated():
    with prepared(*heads.with_plugin()) as (model, samples):
        sound, *damaged = mutation.trials(model, samples)
    assert set(reasons(sound)) == {"count", "box", "score", "label"}
    assert not sound.refused and figure(sound, "detection_recall") == 1
    assert damaged and all(trial.refused for trial in damaged)


def test_the_blanks_of_ctc_do_not_hide_lost_symbols():
    def more_blanks(results):
        return {"output": results["output"] + np.float32([3] + [0] * 11)}

    path, _ = heads.time_major_ctc()
    with prepared(path, normal(32, 64, 16)) as pair:
        assert figure(measured(*pair, change=more_blanks), "token_agreement") < 0.6


def test_padding_is_left_out_of_token_agreement():
    net = models.Net()
    ids = net.input("input_ids", ["batch", "tokens"], INT64)
    mask = net.input("attention_mask", ["batch", "tokens"], INT64)
    y = net.linear(net.op("Gather", net.normal(1000, 16), ids), 16, 5)
    net.output(y, "tags", None).output(net.op("Identity", mask), "kept", None, INT64)

    def spoil(where):
        return lambda r: {"tags": np.where(r["kept"][..., None] == where, -r["tags"], r["tags"])}

    with prepared(net.save("model.onnx"), tokens()) as pair:
        assert figure(measured(*pair, change=spoil(0)), "token_agreement") == 1
        assert figure(measured(*pair, change=spoil(1)), "token_agreement") == 0


def test_an_answer_that_moves_to_another_token_fails():
    net = models.Net()
    ids = net.input("input_ids", ["batch", "tokens"], INT64)
    net.input("attention_mask", ["batch", "tokens"], INT64)
    both = net.linear(net.op("Gather", net.normal(1000, 16, scale=3), ids), 16, 2)
    for name, column in zip(("start", "end"), several(net, "Split", 2, both, axis=2), strict=True):
        net.output(net.op("Squeeze", column, ints(2)), f"{name}_logits", None)

    def second_best(results):
        start = results["start_logits"].copy()
        for row in start:
            row[row.argmax()] = np.sort(row)[-2] - 0.01
        return {"start_logits": start}

    with prepared(net.save("model.onnx"), tokens(64, 40)) as pair:
        assert figure(measured(*pair, precision="int8"), "token_agreement") == 1
        assert failures(measured(*pair, change=second_best, precision="int8")) == {
            "token_agreement"
        }


def test_the_rows_that_fill_a_fixed_batch_are_left_out_on_any_axis():
    net = models.Net()
    y = net.linear(net.input("input", [4, 6, 16]), 16, 5)
    model = net.output(net.op("Transpose", y, perm=[1, 0, 2]), "y", None).save("model.onnx")
    calls = []

    def spoil_the_filling(results):
        calls.append(None)
        return {
            "y": results["y"]
            * np.float32([1, 1, 1, 1] if len(calls) < 2 else [1, 9, 9, 9])[:, None]
        }

    with prepared(model, normal(5, 6, 16)) as pair:
        assert figure(measured(*pair, change=spoil_the_filling), "snr_db") == 120
    assert len(calls) == 2


def test_the_new_part_of_a_cache_does_not_hide_behind_the_past():
    net = models.Net()
    new = net.op("Unsqueeze", net.linear(net.input("x", ["n", 4, 8]), 8, 8), ints(2))
    joined = net.op("Concat", net.input("before", ["n", 4, 100, 8]), new, axis=2)
    data = {"x": normal(8, 4, 8), "before": normal(8, 4, 100, 8)}
    with prepared(net.output(joined, "after", None).save("model.onnx"), data) as pair:
        _, *damaged = mutation.trials(*pair, damages=["zeroed"])
    assert [failures(trial) >= {"group_snr_db"} for trial in damaged] == [True]
    assert figure(damaged[0], "snr_db") > 12


def test_a_small_class_that_vanishes_fails_though_the_mask_overlaps():
    net = models.Net()
    bias = np.float32([0, 2, -2.5])
    y = net.op("Conv", net.input("input", ["n", 6, 64, 64]), net.normal(3, 6, 1, 1) / 2, bias)
    model = net.output(net.op("Softmax", y, axis=1), "y", None).save("model.onnx")
    without = np.float32([1, 1, 0])[:, None, None]
    with prepared(model, normal(8, 6, 64, 64)) as pair:
        lost = measured(*pair, change=lambda r: {"y": r["y"] * without}, precision="int8")
    assert figure(lost, "mask_overlap") > 0.95 and figure(lost, "class_overlap") == 0


def test_a_picture_s_bytes_may_be_off_by_one():
    def finish(net, y):
        scaled = net.op("Mul", net.op("Sigmoid", y), np.float32(255))
        return net.op("Cast", scaled, to=TensorProto.UINT8)

    made = make(*heads.segmenter(finish, 3, kind=TensorProto.UINT8))
    assert 25 < made.metrics["snr_db"] < 60 and "label_agreement" not in made.metrics


def test_the_indices_of_near_ties_agree_and_others_do_not():
    net, x = heads.body(rows=1)
    nearly_equal = net.op("Mul", net.linear(net.op("Flatten", x), 16, 50), np.float32(1e-4))
    found = net.op("Add", nearly_equal, np.float32([1] * 25 + [0] * 25))
    model, data = heads.done(net, 1, best=(several(net, "TopK", 2, found, ints(3))[1], INT64))
    with prepared(model, data) as (model, samples):
        assert figure(measured(model, samples, heads.in_fp16(model)), "label_agreement") == 1
        wrong = measured(model, samples, change=lambda r: {"best": r["best"] + 25}, is_engine=True)
    assert figure(wrong, "label_agreement") == 0


def test_an_engine_s_picked_rows_are_held_to_the_graph_s_figure():
    model, data = heads.separate_outputs(bias=-13)
    graph = make(model, data, "fp16").measurement
    np.savez("data.npz", input=data)
    files, config = cleared(model=model, evaluation="data.npz"), Config()
    samples = samples_in(files, read_signature(model, model.name), role=Role.EVALUATION)
    options = GraphOptions(
        ("fp16",), OutputOptions.of(config.build), config.quantize, config.accuracy
    )

    def engine(factor):
        def on_gpu(feeds):
            labels, boxes, scores = run(model, feeds)
            return {"labels": labels[:, ::-1], "boxes": boxes[:, ::-1] * factor, "scores": scores}

        return engine_measurement(files, options, graph, samples, on_gpu)

    sound = engine(1)
    assert sound.passed and sound.measured == "engine" and not sound.unchecked_outputs
    assert failures(engine(0.5)) == {"sorted_snr_db"}


def test_outputs_of_unusual_shapes_and_types_are_gated():
    net = models.Net()
    y = net.gemm(net.input("input", ["n", 4]), 4, 4)
    net.output(net.op("Cast", y, to=TensorProto.FLOAT16), "half", None, TensorProto.FLOAT16)
    net.output(net.op("Greater", y, np.float32(0)), "flags", None, TensorProto.BOOL)
    net.output(net.op("Reshape", y, ints(-1)), "flat", None)
    net.output(net.op("MatMul", y, net.op("Transpose", y)), "pairs", None)
    net.output(net.op("Shape", y), "sizes", None, INT64)
    net.output(net.op("Mul", net.op("Abs", y), np.float32(1e-3)), "small", None)
    allowed = np.array([True, True, True, False])
    net.output(net.op("Where", allowed, y, np.float32("-inf")), "masked_logits", None)
    net.output(net.op("Squeeze", net.op("Sin", y)), "squeezed", None)
    with prepared(net.save("model.onnx"), normal(64 * 4 + 1, 4)) as (model, samples):
        sound = measured(model, samples, heads.in_fp16(model))
        assert sound.passed and not sound.not_checked
        for value in model.model.graph.outputs:
            name = value.name
            zeroed = measured(model, samples, change=lambda r, n=name: {n: np.zeros_like(r[n])})
            assert {m.output for m in zeroed.metrics if not m.passed} >= {name}


def test_the_kinds_of_a_head_can_be_declared():
    net, x = heads.body()
    parts = net.linear(x, 16, 4), heads.logits(net, x, 3, bias=-3)
    model, data = heads.done(net, y=net.op("Concat", net.op("Abs", parts[0]), parts[1], axis=-1))
    for declared, wanted in (("detections", "detection_recall"), ("tokens", "token_agreement")):
        with prepared(model, data, accuracy={"outputs": {"y": declared}}) as pair:
            assert figure(measured(*pair), wanted) == 1

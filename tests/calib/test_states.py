"""States and caches get the values that the model itself gives them."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.data import fed, tokenizer
from tests.support.graphs import normal, run
from tests.support.models import Net
from tests.support.stateful import as_built, decoder, recurrent
from trtguard.core.signature import ShapeRange
from trtguard.engine.accuracy.tuning import tuning_set

IDS = {"input_ids": {"random_ids": True, "max_length": 24}}


@pytest.mark.parametrize("batch", ["batch", "s77", None])
def test_a_first_state_is_what_another_sample_left(batch):
    model = recurrent(batch, names=("a", "b"))  # Only the graph tells what they are.
    built = as_built(model)
    (feeds,) = fed(built.calibration)
    assert (feeds["x"].shape, feeds["a"].shape) == ((16, 10, 16), (1, 16, 32))
    assert built.profile.shapes["a"] == ShapeRange((1, 1, 32), (1, 8, 32), (1, 32, 32))
    after, before = run(model, feeds)[1][0], feeds["a"][0]
    assert (~before.any(axis=1)).sum() == 2
    assert all(np.isclose(after, state, atol=1e-5).all(1).any() for state in before if state.any())


def test_states_do_not_depend_on_the_order_of_the_samples():
    model, samples, states = recurrent(), normal(12, 10, 16), []
    for order in (slice(None), slice(None, None, -1)):
        np.save("calib.npy", samples[order])
        states.append(fed(as_built(model, calib="calib.npy").calibration)[0]["h0"][0][order])
    assert states[0].any() and np.array_equal(*states)


@pytest.mark.parametrize("layout", [(1, 12, 32), (12, 1, 32), (12, 1, 1, 32)])
def test_data_for_a_state_wins(layout):
    np.savez("calib.npz", x=normal(12, 10, 16), h0=normal(*layout))
    (feeds,) = fed(as_built(recurrent(), calib="calib.npz").calibration)
    assert np.array_equal(feeds["h0"], normal(1, 12, 32))


def test_time_major_samples_are_joined_along_their_own_batch_axis():
    model = recurrent(None, None, time_major=True)
    np.save("calib.npy", normal(7, 12, 16))
    samples = as_built(model, calib="calib.npy").calibration
    assert np.array_equal(fed(samples)[0]["x"], normal(7, 12, 16))
    with tuning_set(samples) as tuning:
        assert [batch.shapes for batch in tuning.batches()] == [[(7, 12, 16), (1, 12, 32)]]
    built = as_built(model)
    assert fed(built.calibration)[0]["x"].shape == (32, 16, 16)
    assert built.profile.shapes["x"] == ShapeRange((1, 1, 16), (32, 8, 16), (128, 32, 16))


@pytest.mark.parametrize(
    ("tokens", "total"),
    [("seq", "past + seq"), ("seq", "past + 1"), ("seq", "total"), ("seq", None), (1, "past + 1")],
)
def test_a_cache_holds_the_earlier_part_of_the_text(tokens, total):
    model = decoder(tokens, total)
    built = as_built(model, IDS)
    lengths = set()
    for feeds in fed(built.calibration, 1):
        past, step = feeds["past"].shape[1], feeds["input_ids"].shape[1]
        assert feeds["attention_mask"].tolist() == [[1] * (past + step)]
        assert feeds["position_ids"].tolist() == [list(range(past, past + step))]
        assert feeds["past"].all() and run(model, feeds)[1].shape[1] == past + step
        lengths.add(past)
    assert 0 in lengths and len(lengths) > 1
    shapes = built.profile.shapes
    assert shapes["past"].min == (1, 0, 32)
    for end in ("min", "opt", "max"):
        ids, past, mask = (getattr(shapes[n], end) for n in ("input_ids", "past", "attention_mask"))
        assert mask == (ids[0], past[1] + ids[1])


def test_a_cached_text_gives_what_the_whole_text_gives():
    model, words = decoder(), ["red", "green", "blue", "sky", "blue", "red", "sky"]
    lines = [" ".join(words[: n + 1]) for n in range(len(words))]
    Path("calib.txt").write_text("\n".join(lines))
    batches = fed(as_built(model, calib="calib.txt", tokenizer=tokenizer()).calibration, 1)
    ids = [2, 4, 5, 6, 7, 6, 4, 7]
    whole = {"input_ids": [ids], "attention_mask": [[1] * 8], "position_ids": [range(8)]}
    empty = {"past": np.zeros((1, 0, 32), np.float32)}
    present = run(model, {name: np.array(x) for name, x in whole.items()} | empty)[1]
    assert any(feeds["past"].size for feeds in batches)
    assert all(np.allclose(f["past"], present[:, : f["past"].shape[1]]) for f in batches)


def test_a_cache_and_a_step_stay_within_the_positions_together():
    model = decoder(positions=40)
    built = as_built(model, {"input_ids": {"random_ids": True}})
    assert 20 < built.profile.shapes["attention_mask"].max[1] <= 40
    assert all(run(model, feeds) for feeds in fed(built.calibration))


def test_flags_for_a_cache_may_be_empty_and_set_its_mask():
    flags = {"min_shapes": "past:1x0x32", "max_shapes": "past:2x6x32,input_ids:2x4"}
    built = as_built(decoder(), IDS, flags)
    mask = built.profile.shapes["attention_mask"]
    assert (mask.min, mask.max) == ((1, 1), (2, 10))
    for feeds in fed(built.calibration):
        assert len(feeds["past"]) <= 2 and feeds["past"].shape[1] <= 6
        assert feeds["input_ids"].shape[1] <= 4


@pytest.mark.parametrize("is_returned", [True, False])
def test_a_cache_of_features_grows_from_sample_to_sample_or_is_noise(is_returned):
    net = Net()
    x, past = net.input("x", [1, "seq", 32]), net.input("past", [1, "past", 32])
    keys = net.op("Concat", past, x, axis=1)
    mask = net.input("mask", [1, "past + seq"])
    y = net.op("MatMul", net.op("Unsqueeze", mask, np.array([1])), keys)
    net.output(y, "y", [1, 1, 32])
    model = (net.output(keys, "keys", None) if is_returned else net).save("model.onnx")
    built = as_built(model, {"x": {"size": [4, 32]}})
    batches = fed(built.calibration)
    assert built.profile.shapes["past"].min == (1, 0, 32) and all(run(model, f) for f in batches)
    lengths = {feeds["past"].shape[1] for feeds in batches if feeds["past"].all()}
    assert lengths == (set(range(0, 32, 4)) if is_returned else {64})

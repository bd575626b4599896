"""The search's cost, counted in sessions and runs, and what it still finds at that cost."""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import models
from tests.support.graphs import make, normal
from trtguard.engine.accuracy import effort
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.int8.sensitivity import noise_by_blocks


@pytest.fixture
def counts(monkeypatch):
    """What the candidate graphs cost. Start-up buys no trials, as it is little for a real model."""
    counted, simulated = Counter(), PreparedModel.simulated

    @contextmanager
    def counting(prepared, candidate):
        def counted_run(feeds):
            counted["rows"] += len(feeds["input"])
            counted["node rows"] += len(feeds["input"]) * len(candidate.graph)
            return run(feeds)

        counted["nodes opened"] += len(candidate.graph)
        with simulated(prepared, candidate) as run:
            yield counted_run

    monkeypatch.setattr(PreparedModel, "simulated", counting)
    monkeypatch.setattr(effort, "_START", 0.0)
    return counted


def chain(length, *, offset_at=None, hidden_at=None):
    """The layer `offset_at` loses its input to an offset, which its own statistics show.

    The layer `hidden_at` rounds like any other, but only a faint part of its output is used.
    """
    net = models.Net()
    x = net.input("input", ["n", 16])
    for index in range(length):
        weight = np.linalg.qr(net.normal(16, 16))[0]
        if index == offset_at:
            x, weight = net.op("Add", x, np.float32(200)), weight - weight.mean(0)
        if index == hidden_at:
            loud = net.op("Mul", net.op("Sin", x), np.float32(300))
            y = net.op("MatMul", net.op("Add", x, loud), np.eye(16, dtype="f"), name="fragile")
            x = net.op("Sub", y, loud)
        else:
            x = net.op("MatMul", x, weight, name="fragile" if index == offset_at else None)
    return net.output(x, "y", ["n", 16]).save("model.onnx")


def test_ten_times_the_layers_cost_at_most_eleven_times_the_work(counts):
    make(chain(20), normal(64, 16))
    few = counts.copy()
    counts.clear()
    make(chain(200), normal(64, 16))
    assert counts["nodes opened"] <= 11 * few["nodes opened"]
    assert counts["node rows"] <= 11 * few["node rows"]


def test_where_runs_are_costly_the_search_runs_fewer_samples_than_the_rest_of_a_build(
    counts, monkeypatch
):
    monkeypatch.setattr(effort, "_RUN_MAC", 1e-4)  # A second for each sample, as for a detector.
    made = make(chain(40, offset_at=7), normal(32, 16))
    assert made.measurement.kept_fp16 and "Chose" in made.steps
    assert counts["rows"] - 32 <= 2 * 32  # Calibration, FP32, FP16 and INT8 each run all 32.


def test_a_repair_runs_all_samples_only_for_graphs_that_may_pass(counts, monkeypatch):
    monkeypatch.setattr(effort, "_RUN_MAC", 1e-5)
    made = make(chain(12, hidden_at=7), normal(960, 16), quantize={"spare_share": 0})
    assert made.measurement.kept_fp16 == ("fragile",)
    assert counts["rows"] < 4 * 960  # The graph that failed, the one that passed, and the trials.


@pytest.mark.parametrize("fragile", [{"offset_at": 77}, {"hidden_at": 77}])
def test_one_fragile_layer_among_many_is_the_only_one_that_a_repair_takes_out(counts, fragile):
    made = make(chain(120, **fragile), normal(64, 16), quantize={"spare_share": 0})
    assert made.measurement.kept_fp16 == ("fragile",)


def test_one_fragile_layer_among_many_is_spared_without_a_repair(counts):
    made = make(chain(120, offset_at=77), normal(64, 16))
    assert "fragile" in made.measurement.kept_fp16
    assert "In INT8" not in made.steps


@given(st.sets(st.integers(0, 999), min_size=1, max_size=2))
def test_blocks_lead_to_fragile_layers_among_a_thousand_that_nothing_points_to(places):
    noise = {f"layer{index}": 1.0 if index in places else 1e-5 for index in range(1000)}
    trials = []

    def measure(block):
        trials.append(block)
        return min(sum(map(noise.get, block)), 1.2)  # Noise stops adding up once all is lost.

    found = noise_by_blocks(dict.fromkeys(noise, 1.0), measure, trials=6, extra=32)
    assert {name for name in found if found[name] > 0.3} == {f"layer{at}" for at in places}
    assert len(trials) <= 6 + 32 + 1


def test_with_a_trial_for_each_group_every_noise_is_measured_and_no_guess_counts():
    noise = {"a": 0.3, "b": 0.01, "c": 0.002}
    found = noise_by_blocks({"a": 0, "b": 1, "c": 5}, lambda block: noise[block[0]], trials=3)
    assert found == noise

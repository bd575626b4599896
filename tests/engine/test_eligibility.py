"""Models with nothing to run in INT8, or in FP16."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

from tests.support import graphs, models
from tests.support.graphs import make, normal
from trtguard.core import progress
from trtguard.core.errors import AccuracyError
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.fp16.search import has_fp16_nodes
from trtguard.engine.int8.eligibility import has_int8_layers
from trtguard.engine.passes.loading import load
from trtguard.engine.passes.prepare import prepare

NUMBERS = {"input": {"kind": "numbers"}}
CAUSES = {False: "can run in INT8: that takes", True: "min_int8_share"}


def lstm(*, head):
    net = models.Net()
    steps = net.op("Transpose", net.input("input", ["n", 10, 8]), perm=[1, 0, 2])
    states = net.op("LSTM", steps, net.normal(1, 64, 8), net.normal(1, 64, 16), hidden_size=16)
    y = net.op("ReduceMean", states, axes=[0, 1], keepdims=0)
    return net.output(net.gemm(y, 16, 16) if head else y, "y", ["n", 16]).save("model.onnx")


@pytest.mark.parametrize("head", CAUSES)
def test_by_default_a_model_with_too_little_to_quantise_gets_fp16_and_a_notice(head, monkeypatch):
    real, notices = graphs.graph_options, []

    def by_default(config):
        return replace(real(config), precisions=("fp16", "int8"), int8_is_optional=True)

    monkeypatch.setattr(graphs, "graph_options", by_default)
    with progress.held(notices):
        made = make(lstm(head=head), normal(16, 10, 8), inputs=NUMBERS)
    assert made.graph.precision == "fp16"
    assert CAUSES[head] in made.steps and "no INT8 engine" in made.steps
    assert made.steps in notices


@pytest.mark.parametrize("head", CAUSES)
def test_int8_asked_for_by_name_is_refused_before_anything_is_measured(head, monkeypatch):
    monkeypatch.delattr(PreparedModel, "simulated")
    with pytest.raises(AccuracyError, match=f"{CAUSES[head]}.*--precision fp16"):
        make(lstm(head=head), normal(16, 10, 8), inputs=NUMBERS)


@pytest.mark.parametrize("head", CAUSES)
def test_the_graph_alone_tells_whether_there_is_anything_to_quantise(head):
    model = prepare(load(lstm(head=head)))
    assert (has_int8_layers(model), has_fp16_nodes(model)) == (head, True)


def test_a_model_of_integers_is_told_to_build_in_fp32_and_then_builds():
    net = models.Net()
    y = net.op("Mul", net.input("input", ["n", 4], TensorProto.INT32), np.int32(3))
    model = net.output(y, "y", ["n", 4], TensorProto.INT32).save("model.onnx")
    data = np.arange(64, dtype=np.int32).reshape(16, 4)
    assert not has_fp16_nodes(prepare(load(model)))
    with pytest.raises(AccuracyError, match=r"can run in FP16.*--precision fp32"):
        make(model, data, "fp16")
    assert make(model, data, "fp32").measurement.passed

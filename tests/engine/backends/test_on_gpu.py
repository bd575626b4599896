"""Real hardware: `TRTGUARD_TEST_BACKEND=trt10 make test-gpu`."""

import json
import os
from pathlib import Path

import onnx
import pytest

from examples.resnet import resnet
from tests.support.models import encoder
from trtguard.calib.trt_cache import read_cache

pytestmark = pytest.mark.gpu
BACKEND = os.environ.get("TRTGUARD_TEST_BACKEND", "auto")


def measured(trtguard, *arguments):
    run = trtguard("build", *arguments, "--backend", BACKEND, "--out", "out", "--unsigned")
    assert run.code == 0, run.output
    measurements = json.loads(Path("out/accuracy.json").read_text())["measurements"]
    assert [(m["precision"], m["measured"]) for m in measurements] == [
        ("fp16", "engine"),
        ("int8", "engine"),
    ]
    assert all(m["latency_ms"] > 0 for m in measurements)
    _, int8 = json.loads(Path("out/engines.json").read_text())["engines"]
    assert (int8["source"], int8["int8_share"] > 0.5, int8["speedup"] > 0) == (
        "inspector",
        True,
        True,
    )
    return read_cache(Path("out/calibration.cache").read_text())


@pytest.mark.parametrize("method", [(), ("--method", "percentile")])
def test_resnet_s_engines_run_within_budget(trtguard, method):
    onnx.save(resnet("resnet18"), "m.onnx")
    ranges = measured(trtguard, "m.onnx", "--synthetic", "--preprocess", "imagenet", *method)
    assert 1 < ranges["input"] < 3


def test_engines_with_integer_inputs_and_two_dynamic_axes_run_within_budget(trtguard):
    Path("trtguard.toml").write_text(
        '[inputs.input_ids]\nkind = "numbers"\nsize = [16]\nrange = [0, 999]\n'
        '[inputs.attention_mask]\nkind = "numbers"\nsize = [16]\nvalue = 1\n'
    )
    assert measured(trtguard, encoder(), "--synthetic")

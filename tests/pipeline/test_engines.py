"""What a build signs of its engines, and what it does when TensorRT's choices will not do."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import stand_in
from tests.support.models import Net, encoder
from trtguard.attest.provenance import read_record
from trtguard.calib.trt_cache import read_cache

pytestmark = pytest.mark.usefixtures("project")
BUILD = ("build", "model.onnx", "--out", "out", "--key", "ci.key", "--no-search")
INT8 = (*BUILD, "--calib", "calib.npy", "--precision", "int8")


@pytest.fixture
def built(trtguard):
    def build(*arguments):
        run = trtguard(*arguments)
        assert run.code == 0, run.output
        return read_record(Path("out"))

    return build


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("calibration-fails", "failed to build"), ("poor-calibration", "over its accuracy budget")],
)
def test_tensorrt_10_falls_back_on_the_measured_graph(built, monkeypatch, fault, reason):
    noted = stand_in.install(monkeypatch, "trt10", fault)
    (engine,) = built(*INT8).engines
    assert engine.settings.built_from == "graph" and reason in engine.settings.fallback_reason
    last = noted("build")[-1]
    assert (last["strong"], last["flags"], "QuantizeLinear" in last["operators"]) == (
        True,
        [],
        True,
    )
    assert Path("out/calibration.cache").read_text().startswith("TRT-101601-")


def test_a_transformer_that_tensorrt_10_leaves_in_fp16_is_built_from_the_graph(built, monkeypatch):
    stand_in.install(monkeypatch, "trt10")
    encoder()
    with Path("trtguard.toml").open("a") as file:
        file.write(
            '[accuracy]\nsamples = 16\n[inputs.input_ids]\nkind = "numbers"\nsize = [16]\n'
            'range = [0, 999]\n[inputs.attention_mask]\nkind = "numbers"\nsize = [16]\nvalue = 1\n'
        )
    record = built(*BUILD, "--synthetic", "--samples", 16, "--precision", "int8")
    (engine,), (measurement,) = record.engines, record.accuracy.measurements
    assert "did 0% of its work in INT8" in engine.settings.fallback_reason
    assert engine.account.int8_share == measurement.int8_share > 0.5


def test_our_cache_keeps_tensorrt_10_in_int8_and_is_bundled_for_any_version(built, monkeypatch):
    stand_in.install(monkeypatch, "trt10")
    record = built(*INT8, "--method", "max", "--cache-version", "8.6.1")
    (engine,), (measurement,) = record.engines, record.accuracy.measurements
    assert (engine.settings.built_from, engine.account.warnings) == ("cache", ())
    assert measurement.int8_share == pytest.approx(measurement.graph_int8_share)
    assert record.graphs[0].measurement.measured == "graph"
    cache = Path("out/calibration.cache").read_text()
    results = {node.output[0] for node in onnx.load("model.onnx").graph.node}
    assert cache.startswith("TRT-8601-") and set(read_cache(cache)) == {"input", *results}


def test_an_engine_that_is_int8_only_in_name_is_not_signed(trtguard, monkeypatch, leftovers):
    stand_in.install(monkeypatch, "trt11", "no-int8-kernels")
    run = trtguard(*INT8)
    assert (run.code, leftovers()) == (4, [])
    assert "By TensorRT's own account, model.int8.engine does only 0.0%" in run.err


def test_bf16_and_fp8_engines_are_built_for_the_gpus_that_have_them(built):
    precisions = ("--precision", "fp8", "--precision", "bf16", "--backend", "rtx")
    record = built(*BUILD, "--calib", "calib.npy", *precisions)
    (bf16, fp8), measurement = record.engines, record.measurement("fp8")
    assert (bf16.gpus[0], fp8.gpus[0]) == ("sm80", "sm89")
    layers = json.loads(Path("out/engines.json").read_text())["engines"][0]["layers"]
    assert [layer["precision"] for layer in layers] == ["bf16"] * 3
    assert measurement.fp8_share == fp8.account.fp8_share == measurement.graph_fp8_share > 0.5
    assert record.calibration.source == "real" and not Path("out/calibration.cache").exists()


def test_samples_are_measured_in_whichever_profile_fits_them(built, monkeypatch):
    noted, net = stand_in.install(monkeypatch, "trt11", "mute-inspector"), Net()
    y = net.linear(net.input("x", ["batch", "steps", 4]), 4, 4)
    net.output(y, "y", ["batch", "steps", 4]).save("model.onnx")
    Path("data").mkdir()
    for steps in (3, 4, 9, 10):
        np.save(f"data/{steps}.npy", net.normal(2, steps, 4))
    record = built(
        *(*BUILD, "--calib", "data", "--precision", "fp16", "--max-shapes", "x:2x4x4"),
        *("--extra-profile", "x:1x5x4", "x:1x8x4", "x:2x16x4", "--timing-cache", "timing.cache"),
    )
    assert (record.accuracy.samples, record.accuracy.measurements[0].measured) == (8, "engine")
    assert [profile["x"].max for profile in record.profiles] == [(2, 4, 4), (2, 16, 4)]
    assert {entry["index"] for entry in noted("profile")} == {0, 1}
    assert record.engines[0].account.source == "unknown"
    assert json.loads(Path("timing.cache").read_text())["timed"]


def test_a_bundle_of_graphs_is_made_without_loading_tensorrt(built, monkeypatch):
    for module in ("tensorrt", "tensorrt_rtx"):
        Path(f"{module}.py").write_text("import os; os.abort()")
    monkeypatch.syspath_prepend(Path.cwd())
    record = built(*BUILD, "--calib", "calib.npy", "--backend", "none")
    assert (record.engines, list(Path("out").glob("*.engine"))) == ((), [])
    assert [graph.file for graph in record.graphs] == ["model.fp16.onnx", "model.int8.onnx"]
    assert record.graphs[1].macs["second"] == 8 * record.graphs[1].macs["first"]
    assert "input" in read_cache(Path("out/calibration.cache").read_text())


def test_check_lists_what_the_back_end_lacks(trtguard):
    run = trtguard("check", "model.onnx", "--backend", "rtx", "--version-compatible")
    assert run.code == 2
    assert "The rtx back end has no --version-compatible" in run.err

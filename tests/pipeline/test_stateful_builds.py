"""Whole builds of models whose inputs are states, caches and shapes, with TensorRT-RTX."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.support.graphs import normal
from tests.support.models import INT64, Net
from tests.support.stateful import as_built, decoder, recurrent
from trtguard.attest.provenance import read_record
from trtguard.core.evidence import EngineRecord
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends.job import BuilderRefusalError
from trtguard.pipeline import engines

BUILD = ("--out", "out", "--unsigned", "--check-environment", "off", "--gpu", "sm89")
FP16 = (*BUILD, "--precision", "fp16")


def built(trtguard, *arguments):
    run = trtguard("build", *arguments)
    assert run.code == 0, run.output
    return read_record(Path("out"))


def test_a_decoder_builds_with_an_empty_cache_and_a_mask_of_both_lengths(trtguard):
    Path("trtguard.toml").write_text("[inputs.input_ids]\nrandom_ids = true\nmax_length = 16\n")
    flags = ("--synthetic", "--samples", 8, "--min-shapes", "past:1x0x32")
    profile = built(trtguard, decoder(), *FP16, *flags).profile
    assert (profile["past"].min, profile["attention_mask"].max) == ((1, 0, 32), (32, 32))


def test_a_table_of_a_recurrent_model_needs_no_data_for_its_state(trtguard):
    np.save("calib.npy", normal(8, 10, 16))
    run = trtguard("calibrate", recurrent(), "--calib", "calib.npy", "--out", "table")
    assert run.code == 0, run.output
    profile = built(trtguard, "model.onnx", *FP16, "--table", "table").profile
    assert profile["h0"].max == (1, 32, 32)


def test_the_range_of_a_shape_tensors_values_is_recorded(trtguard):
    net = Net()
    y = net.op("Tile", net.input("x", ["batch", 8]), net.input("repeats", [2], INT64))
    model = net.output(net.op("Relu", y), "y", None).save("model.onnx")
    flags = ("--min-shapes", "repeats:1x1", "--max-shapes", "repeats:1x4")
    record = built(trtguard, model, *FP16, "--synthetic", "--samples", 8, *flags)
    assert record.shape_values == {"repeats": ShapeRange((1, 1), (1, 4), (1, 4))}


def test_a_range_that_tensorrt_refuses_is_narrowed(monkeypatch):
    def build(builder):
        if builder.graph == "int8" and builder.samples.profile.shapes["x"].max[1] > 32:
            raise BuilderRefusalError("TensorRT could not build it.")
        built.append(builder.samples.profile.shapes["x"].max)
        record = EngineRecord.model_construct(precision=builder.graph)
        return engines.Product(builder.graph, None, record)

    monkeypatch.setattr(engines._Builder, "build", build)
    samples, built = as_built(recurrent(steps="time")), []
    profile, _ = engines.build_all(None, SimpleNamespace(tensorrt="any"), ["fp16", "int8"], samples)
    assert built[-2:] == [profile.shapes["x"].max] * 2 == [(32, 32, 16)] * 2

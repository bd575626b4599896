import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from examples.hub import download
from tests.support import stand_in
from tests.support.models import Net, classifier
from tests.support.reports import agreed_count
from trtguard.attest.provenance import read_record
from trtguard.calib.trt_cache import read_cache
from trtguard.core.config import load_config
from trtguard.core.digests import sha256_file
from trtguard.core.snapshot import Role, open_snapshot
from trtguard.pipeline.clearing import clear
from trtguard.pipeline.planning import plan_calibration
from trtguard.pipeline.sampling import samples_of

pytestmark = pytest.mark.usefixtures("project")
BUILD = ("build", "model.onnx", "--out", "out", "--key", "ci.key")
EMAIL = "marta.vogel@klinik-nord.de"


def test_real_data_is_measured_on_and_named_by_digest_but_never_shown(trtguard):
    run = trtguard(*BUILD, "--calib", "calib.npy", "--method", "max")
    assert run.code == 0, run.output
    record = read_record(Path("out"))
    assert (record.accuracy.data, record.calibration.source) == ("calibration", "real")
    assert sha256_file(Path("calib.npy")) in {file.sha256 for file in record.files}
    ranges = read_cache(Path("out/calibration.cache").read_text())
    assert ranges["input"] == pytest.approx(np.abs(np.load("calib.npy")).max())
    assert "<img" not in Path("out/report.html").read_text()
    assert agreed_count("out", run.out) == 2


def test_build_uses_the_scanned_bytes_when_the_original_changes():
    original = np.load("calib.npy")
    config = load_config().override(data={"calib": "calib.npy"})
    with open_snapshot() as snapshot:
        plan = plan_calibration(snapshot, Path("model.onnx"), config)
        cleared = clear(snapshot, plan)
        with Path("calib.npy").open("r+b") as file:
            np.save(file, original + 100)
        batches = samples_of(cleared, Role.CALIBRATION, plan).batches(96)
        assert np.array_equal(next(iter(batches)).feeds["input"], original)


@pytest.mark.parametrize("flag", ["--calib", "--eval"])
def test_personal_data_stops_the_build_and_is_not_repeated(trtguard, leftovers, flag):
    Path("data").mkdir()
    Path("calib.npy").rename("data/rows.npy")
    Path("data/notes.txt").write_text(f"Exported for {EMAIL}")
    run = trtguard(*BUILD, flag, "data", *["--synthetic"] * (flag == "--eval"))
    assert (run.code, leftovers()) == (1, [])
    assert "EMAIL_ADDRESS" in run.out and EMAIL not in run.output


def test_personal_data_in_the_model_stops_even_an_unsigned_fp16_build(trtguard, leftovers):
    model = onnx.load("model.onnx")
    model.graph.node[0].doc_string = EMAIL
    onnx.save(model, "model.onnx")
    run = trtguard("build", "model.onnx", "--precision", "fp16", "--out", "out", "--unsigned")
    assert (run.code, leftovers()) == (1, [])


def test_a_file_that_cannot_be_scanned_stops_the_build_until_it_is_excluded(trtguard):
    Path("data").mkdir()
    Path("calib.npy").rename("data/rows.npy")
    Path("data/clip.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(range(256)))
    assert trtguard(*BUILD, "--calib", "data").code == 3
    with Path("trtguard.toml").open("a") as file:
        file.write('[scan]\nexclude = ["*.mp4"]\n')
    assert trtguard(*BUILD, "--calib", "data").code == 0
    record = read_record(Path("out"))
    assert [file.name for file in record.files] == ["model.onnx", "rows.npy"]
    assert record.verdict.exclude.entries == 1


def test_a_synthetic_set_is_measured_on_fresh_samples(trtguard):
    classifier()
    made = trtguard("synth", "model.onnx", "--out", "set", "--samples", 8, "--preprocess", "unit")
    assert made.code == 0, made.output
    run = trtguard(*BUILD, "--calib", "set", "--preprocess", "unit", "--precision", "int8")
    assert run.code == 0, run.output
    record = read_record(Path("out"))
    assert (record.calibration.source, record.accuracy.data) == ("synthetic", "synthetic")


def test_fp16_alone_needs_no_data_and_a_later_build_lists_new_outputs(trtguard):
    classifier()
    fp16 = ("build", "model.onnx", "--precision", "fp16", "--unsigned")
    run = trtguard(*fp16, "--out", "first")
    assert run.code == 0, run.output
    assert read_record(Path("first")).calibration is None
    assert not Path("first/calibration.cache").exists()
    assert trtguard(*fp16, "--out", "second", "--top-k", 3, "--previous", "first").code == 0
    assert read_record(Path("second")).options["build"]["top_k"] == 3
    assert "Gone: output logits" in Path("second/report.html").read_text()


def test_nothing_over_budget_is_signed(trtguard, leftovers):
    with Path("trtguard.toml").open("a") as file:
        file.write("[accuracy.int8]\nsnr_db = 90\n")
    run = trtguard(*BUILD, "--calib", "calib.npy")
    assert (run.code, leftovers()) == (4, [])
    assert "snr_db" in run.err


@pytest.mark.parametrize("backend", stand_in.VERSIONS)
def test_where_a_gpu_is_present_the_engine_itself_is_measured(trtguard, monkeypatch, backend):
    noted = stand_in.install(monkeypatch, backend)
    run = trtguard(*BUILD, "--calib", "calib.npy")
    assert run.code == 0, run.output
    measurements = json.loads(Path("out/accuracy.json").read_text())["measurements"]
    assert [(m["measured"], m["latency_ms"] > 0) for m in measurements] == [("engine", True)] * 2
    explicit = "QuantizeLinear" in noted("build")[-1]["operators"]
    assert (explicit, bool(noted("calibrate"))) == (backend == "trt11", backend == "trt10")
    assert all(free["zeroed"] for free in noted("free"))


def test_a_wrong_engine_from_a_right_graph_is_not_signed(trtguard, monkeypatch, leftovers):
    stand_in.install(monkeypatch, "trt11", "wrong-results")
    run = trtguard(*BUILD, "--calib", "calib.npy")
    assert (run.code, leftovers()) == (4, [])
    assert "FP16 engine is over its budget" in run.err


def test_an_unsupported_operator_is_named(trtguard, leftovers):
    net = Net()
    square = net.op("Reshape", net.gemm(net.input("input", [1, 4]), 4, 4), np.array([1, 2, 2]))
    net.output(net.op("Det", square), "y", [1]).save("model.onnx")
    run = trtguard(*BUILD, "--synthetic")
    assert (run.code, leftovers()) == (6, [])
    assert "Det" in run.err


def test_minilm_builds_from_faker_text_with_dynamic_batch_and_sequence(trtguard):
    model, tokenizer = (
        download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model.onnx", "tokenizer.json")
    )
    with Path("trtguard.toml").open("a") as file:
        file.write("[accuracy]\nsamples = 16\n")
    run = trtguard(
        "build", model, *BUILD[2:], "--synthetic", "--samples", 16, "--tokenizer", tokenizer
    )
    assert run.code == 0, run.output
    profile = read_record(Path("out")).profile
    assert sorted(profile) == ["attention_mask", "input_ids", "token_type_ids"]
    assert all(
        a < b for a, b in zip(profile["input_ids"].min, profile["input_ids"].max, strict=True)
    )


def test_a_zero_scale_from_tensorrt_10_is_replaced_by_our_ranges(trtguard, monkeypatch):
    noted = stand_in.install(monkeypatch, "trt10", "zero-scale")
    run = trtguard(*BUILD, "--calib", "calib.npy", "--precision", "int8")
    assert run.code == 0, run.output
    assert noted("calibrate") and noted("read-cache")
    assert read_cache(Path("out/calibration.cache").read_text())["input"] > 1


def test_a_model_with_its_own_scales_needs_no_calibration(trtguard):
    net = Net()
    scale = np.float32(0.03), np.int8(0)
    x, weight = (
        net.op("DequantizeLinear", net.op("QuantizeLinear", value, *scale), *scale)
        for value in (net.input("input", ["batch", 16]), net.normal(16, 16))
    )
    model = net.output(net.op("MatMul", x, weight), "output", ["batch", 16]).proto()
    onnx.save(model, "model.onnx")
    run = trtguard(*BUILD, "--precision", "int8")
    assert run.code == 0, run.output
    assert read_record(Path("out")).calibration is None


def test_a_model_whose_name_was_waived_gives_plainly_named_engines(trtguard):
    model = Path("model.onnx").rename(f"{EMAIL}.onnx").name
    assert trtguard("waive", model, "--reason", "agreed", "--expires", "2099-01-01").code == 0
    run = trtguard("build", model, *BUILD[2:], "--precision", "fp16")
    assert run.code == 0, run.output
    assert [engine.file for engine in read_record(Path("out")).engines] == ["model.fp16.engine"]

"""TensorRT 10 and 11, through the stand-in."""

import os
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

from tests.support import stand_in
from tests.support.cleared import cleared
from tests.support.data import inputs_of, sample_options
from tests.support.models import INT64, Net, tabular
from trtguard.calib.trt_cache import read_cache
from trtguard.core.errors import BuildError, UsageError
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import choose_toolkit, shared_tensorrt, tensorrt_process
from trtguard.engine.backends.job import CalibrationData, WeakTyping
from trtguard.model.signature import read_signature

RANGES = {"input": 1.0}


def two_inputs(samples=33):
    net = Net()
    age = net.op("Cast", net.input("age", [1, 1], INT64), to=1)
    model = net.output(net.op("Mul", net.input("input", [1, 4]), age), "y", [1, 4]).save("m.onnx")
    rows = np.linspace(-1, 1, samples * 4, dtype=np.float32).reshape(-1, 4)
    rows[-1, 0] = 100
    np.savez("calib.npz", input=rows, age=np.arange(samples).reshape(-1, 1))
    files = cleared(model=model, calibration="calib.npz")
    return model, CalibrationData(
        files, inputs_of(read_signature(model, "m.onnx")), sample_options()
    )


def ran(engine, backend, **feeds):
    with tensorrt_process("running") as child:
        return child.call(worker.run, backend, engine.path, feeds)


@pytest.mark.parametrize("backend", ["trt10", "trt11"])
def test_auto_takes_standard_tensorrt_where_it_has_a_gpu(monkeypatch, backend):
    stand_in.install(monkeypatch, backend)
    toolkit = choose_toolkit("auto", ())
    assert (toolkit.backend, toolkit.targets, toolkit.can_run_engines) == (backend, ("sm90",), True)
    with pytest.raises(UsageError, match="only for the GPU that is present"):
        choose_toolkit("auto", ("sm86",))


def test_with_no_gpu_auto_takes_rtx_and_standard_tensorrt_says_why_not(monkeypatch):
    stand_in.install(monkeypatch, "trt10", "no-gpu")
    assert choose_toolkit("auto", ()).backend == "rtx"
    with pytest.raises(UsageError, match="needs an NVIDIA GPU"):
        choose_toolkit("trt10", ())


def test_tensorrt_11_is_strongly_typed_and_gets_no_flag(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt11")
    engine = plan(tabular(batch=1), "int8", workspace=64)
    (build,) = noted("build")
    assert (build["strong"], build["flags"], build["pool"]) == (True, [], 64 << 20)
    assert (engine.record.gpu_name, engine.cache) == ("Stand-in GPU", None)


def test_tensorrt_10_gets_flags_and_keeps_pinned_nodes_out_of_them(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt10")
    plan(tabular(batch=1), "int8", weak=WeakTyping(("first",), ("head",), RANGES))
    (build,) = noted("build")
    assert build["flags"] == ["FP16", "INT8", "PREFER_PRECISION_CONSTRAINTS"]
    assert build["pinned"] == {"first": "FLOAT", "head": "HALF"}
    assert noted("read-cache") and not noted("allocate")


def test_the_calibrator_feeds_every_sample_by_name_and_wipes_its_buffers(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt10")
    model, data = two_inputs()
    engine = plan(model, "int8", weak=WeakTyping(ranges=RANGES, data=data))
    (calibration,) = noted("calibrate")
    assert (calibration["batches"], calibration["peaks"]) == (33, {"input": 100, "age": 32})
    assert read_cache(engine.cache)["input"] == pytest.approx(100)
    assert [free["zeroed"] for free in noted("free")] == [True] * len(noted("allocate")) == [1, 1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("gpu-full", "cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY"),  # TensorRT swallows it.
        ("stops-early", "on 2 of 33 samples"),
        ("no-tactic", "Could not find any implementation"),
        ("crash", "TensorRT crashed"),
        ("hang", "did not finish in 5 seconds"),
    ],
)
def test_a_fault_in_tensorrt_is_an_error_and_leaves_no_plan(monkeypatch, plan, fault, message):
    stand_in.install(monkeypatch, "trt10", fault)
    model, data = two_inputs()
    with pytest.raises(BuildError, match=message):
        plan(
            model,
            "int8",
            weak=WeakTyping(ranges=RANGES, data=data),
            timeout=5 if fault == "hang" else 600,
        )
    assert not list(Path().glob("*.engine"))


def test_one_process_serves_a_whole_build_and_another_follows_a_crash(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt11")
    with shared_tensorrt():
        plan(tabular(batch=1))
        plan(tabular(batch=1))
        with pytest.raises(BuildError, match="crashed"), tensorrt_process("testing") as child:
            child.call(os.abort)
        plan(tabular(batch=1))
    first, second, third = (build["process"] for build in noted("build"))
    assert first == second != third
    assert not psutil.pid_exists(third)


def test_the_values_that_set_a_shape_are_fed_from_the_host_beside_an_empty_cache(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt11")
    net = Net()
    new = net.op("Expand", np.float32([7]), net.input("size", [1], INT64))
    y = net.op("Concat", net.input("past", ["n"]), new, axis=0)
    model = net.output(y, "y", ["m"]).save("model.onnx")
    profile = {"past": ShapeRange((0,), (2,), (4,))}
    with pytest.raises(UsageError, match=r"range = \[LOW, HIGH\] under \[inputs.size\]"):
        plan(model, profiles=[profile])
    engine = plan(model, profiles=[profile], values={"size": ShapeRange((1,), (2,), (8,))})
    assert noted("build")[0]["values"] == [{"size": [[1], [2], [8]]}]
    assert ran(engine, "trt11", size=np.int64([3]), past=np.float32([]))["y"].tolist() == [7, 7, 7]


def test_a_model_s_own_scales_get_the_int8_flag_in_its_fp16_engine_too(monkeypatch, plan):
    noted, net, scale = stand_in.install(monkeypatch, "trt10"), Net(), (np.float32(1), np.int8(0))
    x = net.op("DequantizeLinear", net.op("QuantizeLinear", net.input("x", [4]), *scale), *scale)
    plan(net.output(x, "y", [4]).save("model.onnx"), "fp16", weak=WeakTyping())
    assert noted("build")[0]["flags"] == ["FP16", "INT8"]


def test_a_pin_that_no_kernel_can_honour_is_a_warning_and_no_failure(monkeypatch, plan):
    stand_in.install(monkeypatch, "trt10", "no-such-precision")
    engine = plan(tabular(batch=1), "fp16", weak=WeakTyping(kept_fp32=("first",)))
    assert engine.record.account.warnings == ("No implementation obeys the constraints.",)


def test_a_layer_that_writes_a_tensor_with_no_scale_is_not_counted_as_int8(monkeypatch, plan):
    stand_in.install(monkeypatch, "trt10")
    weak = WeakTyping(ranges=dict.fromkeys(("input", "first_out", "relu1_out"), 1.0))
    record = plan(tabular(batch=1), "int8", weak=weak, macs={"first": 1, "second": 3}).record
    assert (record.settings.built_from, record.account.int8_share) == ("cache", 0.25)
    assert "Missing scale and zero-point for tensor second_out" in record.account.warnings[0]


def test_bf16_tensors_and_outputs_whose_size_depends_on_the_data_are_read(monkeypatch, plan):
    stand_in.install(monkeypatch, "trt11")
    net = Net()
    x = net.input("x", [4], bf16 := onnx.TensorProto.BFLOAT16)
    net.output(net.op("Neg", x), "negated", [4], bf16)
    model = net.output(net.op("NonZero", x), "places", [1, "n"], INT64).save("model.onnx")
    with shared_tensorrt():
        engine = plan(model, "bf16")
        outputs = ran(engine, "trt11", x=np.float32([0, 1.5, 0, 2]))
        assert ran(engine, "trt11", x=np.zeros(4))["places"].shape == (1, 0)
    assert outputs["negated"].astype(float).tolist() == [0, -1.5, 0, -2]
    assert outputs["places"].tolist() == [[1, 3]]

"""`check` says in one run what a build would be refused for, and its lines make the build pass."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tomllib
from PIL import Image

from tests.support.models import INT64, Net
from trtguard.core.errors import UsageError
from trtguard.core.obstacles import Obstacle, settings_lines

pytestmark = pytest.mark.usefixtures("project")
BUILD = ("--synthetic", "--samples", "8", "--gpu", "sm89", "--out", "out", "--unsigned")


def two_pictures(first="left", last_step="Relu"):
    net = Net()
    sides = (net.input(name, ["batch", 3, "height", "width"]) for name in (first, "right:0"))
    x = net.op("Conv", net.op("Sub", *sides), net.normal(8, 3, 3, 3), strides=[8, 8])
    x = net.op(last_step, net.op("GlobalAveragePool", x))
    x = net.op("Cast", x, to=1) if last_step == "NonZero" else x
    return net.output(x, "y", None).save("model.onnx")


def test_a_sound_model_needs_no_data_no_key_and_no_folder(trtguard, leftovers):
    run = trtguard("check", "model.onnx")
    assert (run.code, tomllib.loads(run.out), leftovers()) == (0, {}, []), run.output
    assert all(flag in run.out for flag in ("--synthetic", "--out", "--key"))


def test_the_pasted_lines_build(trtguard):
    run = trtguard("check", two_pictures(), *BUILD)
    assert run.code == 2 and set(tomllib.loads(run.out)["inputs"]) == {"left", "right:0"}
    with Path("trtguard.toml").open("a") as file:
        file.write(run.out)
    run = trtguard("build", "model.onnx", *BUILD)
    assert run.code == 0, run.output


def test_pictures_need_their_scaling_and_ready_arrays_do_not(trtguard):
    Path("photos").mkdir()
    Image.new("RGB", (16, 16)).save("photos/a.png")
    runs = [trtguard("check", two_pictures(), "--calib", data) for data in ("photos", "calib.npy")]
    assert [(run.code, "preprocess =" in run.out) for run in runs] == [(2, True), (0, False)]


def test_faults_of_every_kind_come_in_one_run(trtguard):
    Path("out").write_text("a file")
    Path("trtguard.toml").write_text('[accuracy.outputs]\nz = "mask"\n')
    Path("metric.py").write_text("def broken(:\n")
    flags = ("--exclude-node", "head*", "--metric", "metric.py")
    run = trtguard("check", two_pictures(last_step="NonZero"), *BUILD, *flags)
    faults = ("is a file", '"left"', '"right:0"', "metric.py", "NonZero", 'names "z"', "head*")
    assert (run.code, [fault for fault in faults if fault not in run.err]) == (2, [])


@pytest.mark.parametrize("command", ["check", "build"])
def test_what_tensorrt_cannot_build_is_refused_before_the_gate(trtguard, leftovers, command):
    run = trtguard(command, two_pictures(last_step="NonZero"), *BUILD, "--preprocess", "unit")
    assert (run.code, leftovers()) == (6, []), run.output
    assert "NonZero" in run.err and "trt10" in run.err and "Scanning for" not in run.err


def test_a_personal_name_is_not_quoted(trtguard):
    run = trtguard("check", two_pictures("marta.vogel@klinik-nord.de"))
    assert run.code == 1 and "marta" not in run.output


def test_a_waived_name_is_masked(trtguard):
    model = two_pictures("marta.vogel@klinik-nord.de")
    assert trtguard("waive", model, "--reason", "A test", "--expires", "2999-01-01").code == 0
    run = trtguard("check", model)
    assert run.code == 2 and '"right:0"' in run.err and "marta" not in run.output


def test_what_the_gate_would_find_in_the_model_is_among_the_faults(trtguard):
    net = Net()
    y = net.op("MatMul", net.input("x", [1, 4]), net.normal(4, 4), doc_string="/home/mvogel/net.py")
    run = trtguard("check", net.output(y, "y", [1, 4]).save("model.onnx"))
    assert run.code == 1 and "HOME_PATH" in run.err and "mvogel" not in run.output
    assert tomllib.loads(run.out) == {}


def test_a_model_with_no_float_work_is_told_its_precision(trtguard):
    net = Net()
    x = net.op("Add", net.input("x", [1, 4], INT64), np.int64(1))
    run = trtguard("check", net.output(x, "y", [1, 4], INT64).save("model.onnx"))
    assert tomllib.loads(run.out) == {"build": {"precision": ["fp32"]}}


def test_a_table_of_settings_stands_once():
    obstacles = [
        Obstacle(UsageError(), {("inputs", 'a "b".0', key): value}, "Why.\nNo more.")
        for key, value in (("size", [8, 8]), ("random_ids", True))
    ]
    settings = {"size": [8, 8], "random_ids": True}
    assert tomllib.loads(settings_lines(obstacles)) == {"inputs": {'a "b".0': settings}}


@pytest.mark.parametrize(
    ("module", "allowed"), [("pipeline.build", set()), ("pipeline.checking", {"onnx"})]
)
def test_a_usage_error_waits_for_no_heavy_import(module, allowed):
    code = f"import sys, trtguard.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"onnx", "onnx_ir", "onnxruntime", "cv2", "presidio_analyzer"} & {*loaded} == allowed

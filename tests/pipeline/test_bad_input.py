from pathlib import Path

import numpy as np
import pytest

from tests.support.models import Net, tabular

pytestmark = pytest.mark.usefixtures("project")
OUT = "--out out --key ci.key"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"model.onnx {OUT}", ["--synthetic", "--calib", "--table"]),
        (f"model.onnx --synthetic --calib calib.npy {OUT}", ["only one"]),
        ("model.onnx --synthetic --out out", ["--key", "--unsigned"]),
        ("model.onnx --synthetic --key ci.key", ["--out"]),
        (f"absent.onnx --synthetic {OUT}", ["absent.onnx", "does not exist"]),
        (f"model.onnx --calib absent {OUT}", ["absent", "does not exist"]),
        ("model.onnx --synthetic --out out --key absent.key", ["absent.key"]),
        ("model.onnx --synthetic --out out --key ci.pub", ["ci.pub"]),
        (f"model.onnx --synthetic --max-shapes 8x4 {OUT}", ["input:1x3x224x224"]),
        (f"model.onnx --synthetic --max-shapes image:8x4 {OUT}", ["image", "input"]),
        (f"model.onnx --synthetic --previous scratch {OUT}", ["provenance"]),
        (f"calib.npy --synthetic {OUT}", ["calib.npy", "ONNX"]),
        (f"cut.onnx --synthetic {OUT}", ["cut.onnx"]),
        (f"model.onnx --calib wide.npy {OUT}", ["wide.npy", "input"]),
    ],
)
def test_wrong_input_is_explained_and_leaves_nothing(trtguard, leftovers, arguments, words):
    Path("cut.onnx").write_bytes(Path("model.onnx").read_bytes()[:-300])
    np.save("wide.npy", np.ones((8, 5), np.float32))
    run = trtguard("build", *arguments.split())
    assert (run.code, leftovers()) == (2, []), run.output
    assert [word for word in words if word not in run.err] == []


def test_an_earlier_bundle_is_untouched(trtguard):
    Path("out").mkdir()
    Path("out/sbom.cdx.json").write_text("earlier")
    run = trtguard("build", "model.onnx", "--synthetic", *OUT.split())
    assert run.code == 2 and "already holds a bundle" in run.err
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


def test_missing_weights_are_named(trtguard, leftovers):
    tabular("far/model.onnx", save_as_external_data=True, location="weights.bin")
    Path("far/weights.bin").unlink()
    run = trtguard("build", "far/model.onnx", "--synthetic", *OUT.split())
    assert (run.code in (2, 3), leftovers()) == (True, [])
    assert "weights.bin" in run.output


def test_packages_that_are_off_the_lock_can_fail_the_build(trtguard, leftovers):
    Path("lock.txt").write_text("numpy==1.0\n")
    checked = "--check-environment require --lock lock.txt"
    run = trtguard("build", "model.onnx", "--synthetic", *OUT.split(), *checked.split())
    assert (run.code, leftovers()) == (5, [])
    assert "do not match the lock" in run.err


@pytest.mark.parametrize("shape", [[1, 4], [1, 3, 32, 32]], ids=["a notice", "an error"])
def test_a_personal_input_name_is_not_quoted_before_the_gate(trtguard, shape):
    net = Net()
    net.output(net.op("Relu", net.input("marta.vogel@klinik-nord.de", shape)), "y", shape)
    run = trtguard("build", net.save("model.onnx"), "--synthetic", *OUT.split())
    assert run.code == 1 and "marta" not in run.output

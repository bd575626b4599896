"""A value that a waiver admits, or that a setting lists, is in no byte that a build leaves."""

import base64
import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.support.cleared import cleared
from tests.support.models import Net, tabular
from tests.support.scans import EMAIL, NEXT_YEAR, write
from trtguard.attest.provenance import read_record
from trtguard.calib.table import TableRecord
from trtguard.core import progress
from trtguard.core.config import load_config
from trtguard.core.digests import sha256_json
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import open_snapshot
from trtguard.pipeline.clearing import masked_messages
from trtguard.pipeline.planning import plan_calibration
from trtguard.pipeline.stages import make_table

HOME, RECORD, PHONE = "/home/jsmith", "A8837261", "13800138000"
SETTINGS = f"""
[rules]
deny = ["{PHONE}"]
[scan]
raw = [{{ files = "{PHONE}/*.bin", shape = [4] }}]
[inputs."{HOME}/rows"]
batched = true
[quantize]
exclude = ["{HOME}/fc"]
keep_fp32 = ["{HOME}/h*"]
[accuracy.outputs]
"{HOME}/scores" = "values"
[build]
check_environment = "off"
precision = ["int8"]
max_shapes = "{HOME}/rows:48x4"
[[build.extra_profiles]]
min_shapes = "{HOME}/rows:49x4"
opt_shapes = "{HOME}/rows:50x4"
max_shapes = "{HOME}/rows:64x4"
"""


def save_model():
    """A model with a user's name in every kind of string, and a record number in a tensor's."""
    net = Net()
    x = net.input(f"{HOME}/rows", ["jsmith_batch", 4])
    x = net.op("Relu", net.gemm(x, 4, 32, name=f"{HOME}/fc"), name=f"after_{RECORD}")
    x = net.op("MatMul", x, net.constant(net.normal(32, 32, scale=0.2), "jsmith.w"), name="kept")
    x = net.op("JSmithBlock", x, name="call", domain="jsmith.layers")
    net.output(net.gemm(x, 32, 3, name=f"{HOME}/head"), f"{HOME}/scores", ["jsmith_batch", 3])
    model = net.proto()
    body = [
        helper.make_node("Relu", ["x"], ["jsmith_inner"], "jsmith_relu"),
        helper.make_node("Tanh", ["jsmith_inner"], ["y"]),
    ]
    opsets = list(model.opset_import)
    block = helper.make_function("jsmith.layers", "JSmithBlock", ["x"], ["y"], body, opsets)
    model.functions.append(block)
    model.opset_import.append(helper.make_opsetid("jsmith.layers", 1))
    model.graph.name = model.producer_name = model.doc_string = f"{HOME}/train.py"
    model.graph.input[0].type.denotation = "jsmith"
    model.graph.node[1].attribute.append(helper.make_attribute("__source", f"{HOME}/net.py"))
    onnx.save(model, "jsmith.onnx", save_as_external_data=True, location="jsmith.weights")


def save_data():
    rows = np.random.default_rng(0).normal(size=(4, 32, 4)).astype(np.float32)
    names = (f"{RECORD}/a.npz", f"{RECORD.lower()}/a.npz", os.fsdecode(b"caf\xe9.npz"), "b.npz")
    for name, part in zip(names, rows, strict=True):
        with write(f"calib/{name}", b"").open("wb") as file:
            np.savez(file, _home_jsmith_rows=part)
    write(f"calib/labels/of_{RECORD}.csv", f"mrn,grade\n{RECORD},high\n")


def leaks(folder, printed):
    """The files that hold a value, or a plain hash of it, in their name or their bytes."""
    contents = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    for name in [name for name in contents if name.endswith("sigstore.json")]:
        payload = json.loads(contents[name])["dsseEnvelope"]["payload"]
        contents[f"payload of {name}"] = base64.b64decode(payload)
    contents["what was printed"] = printed.encode()
    words = ("jsmith", "8837261", PHONE, sha256_json([PHONE]), sha256_json([f"{HOME}/fc"]), "udce9")
    pattern = re.compile("|".join(words).encode(), re.IGNORECASE)
    return {
        name: found[0]
        for name, data in contents.items()
        if (found := pattern.search(name.encode() + data))
    }


@pytest.fixture
def waived(trtguard, project):
    save_model(), save_data(), write("trtguard.toml", SETTINGS)
    run = trtguard("waive", "jsmith.onnx", "calib", "--reason", "known", "--expires", NEXT_YEAR)
    assert run.code == 0, run.output


@pytest.mark.usefixtures("waived")
def test_no_file_of_a_bundle_holds_a_waived_value(trtguard, capfd):
    run = trtguard("build", "jsmith.onnx", "--calib", "calib", "--key", "ci.key", "--out", "out")
    printed = run.output + capfd.readouterr().err
    assert run.code == 0, printed
    assert leaks("out", printed) == {}
    assert trtguard("verify", "out", "--key", "ci.pub").code == 0

    record, graph = read_record(Path("out")), onnx.load("out/model.int8.onnx").graph
    interface = [value.name for value in (*graph.input, *graph.output)]
    assert interface == ["renamed_input_1", "renamed_output_1"]
    assert [spec.name for spec in (*record.inputs, *record.outputs)] == interface
    assert 'input 1 holds a waived value, so the engines call it "renamed_input_1"' in printed
    assert record.profile["renamed_input_1"].max == (48, 4)
    assert "kept" in {node.name for node in graph.node}
    (measured,) = record.accuracy.measurements
    assert "renamed_node_1" in measured.kept_fp16
    assert "renamed_node_3" not in measured.kept_fp32 and len(measured.kept_fp32) == 1
    assert [file.name for file in record.files].count("[REDACTED]/a.npz") == 2
    assert record.calibration.samples == 128
    assert record.verdict.key_id and record.verdict.deny_list.digest.startswith("hmac:")


@pytest.mark.usefixtures("waived")
def test_a_build_from_a_table_renames_what_its_calibration_did(trtguard, capfd):
    signed = ("jsmith.onnx", "--key", "ci.key", "--out")
    for command, folder in (
        (("calibrate", "--calib", "calib"), "table"),
        (("build", "--table", "table"), "out"),
    ):
        run = trtguard(*command, *signed, folder)
        printed = run.output + capfd.readouterr().err
        assert run.code == 0, printed
        assert leaks(folder, printed) == {}
    table = TableRecord.model_validate_json(Path("table/table.json").read_bytes())
    used = re.findall(r"(?m)^(.+): \w{8}$", Path("out/calibration.cache").read_text())
    assert set(used) & set(table.renamed) & set(table.ranges["max"])


def test_an_error_before_the_gate_quotes_no_waived_name(trtguard):
    net = Net()
    net.output(net.op("Relu", net.input(f"{HOME}/rows", [1, 4])), "y", [1, 4]).save("model.onnx")
    trtguard("waive", "model.onnx", "--reason", "known", "--expires", NEXT_YEAR)
    config = load_config().override(build={"opt_shapes": "other:1x4"})
    with open_snapshot() as snapshot, pytest.raises(UsageError, match=r"/home/\[REDACTED]/rows"):
        plan_calibration(snapshot, Path("model.onnx"), config)


def test_notices_and_errors_behind_the_gate_are_masked(trtguard, capsys):
    write("calib/labels.csv", f"mrn,grade\n{RECORD},high\n")
    trtguard("waive", "calib", "--reason", "known", "--expires", NEXT_YEAR)
    passed = cleared(load_config(), calibration="calib")
    with pytest.raises(UsageError, match=r'the array "x_\[REDACTED]"'), masked_messages(passed):
        progress.notice(f"Left out the column {RECORD.lower()}.")
        raise UsageError(f'a.npz has the array "x_{RECORD}".')
    assert capsys.readouterr().err == "Left out the column [REDACTED].\n"


def test_a_table_leaves_out_categories_that_were_waived(trtguard):
    tabular(features=2)
    rows = "".join(f"{row / 7},{EMAIL if row % 2 else 'none'}\n" for row in range(32))
    write("calib.csv", f"score,owner\n{rows}")
    columns = f'score = {{}}\nowner = {{ categories = ["none", "{EMAIL}"] }}'
    write("trtguard.toml", f"[inputs.input.columns]\n{columns}")
    trtguard("waive", "calib.csv", "--reason", "known", "--expires", NEXT_YEAR)
    config = load_config().override(data={"calib": "calib.csv"})
    with open_snapshot() as snapshot:
        plan = plan_calibration(snapshot, Path("model.onnx"), config)
        table = make_table(snapshot, plan, "max", Path("table"))
    assert "vogel" not in table.model_dump_json()
    assert len(table.outlines["input"].mean) == 2

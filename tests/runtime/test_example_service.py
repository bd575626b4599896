import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

import trtguard as api
from examples import service_models
from tests.support import models, stand_in
from tests.support.bundles import make_bundle, make_key

ROOT = Path(__file__).parents[2]
USER = "marta.vogel@example.org"
SAMPLE = np.random.default_rng(0).random((1, 3, 32, 32), np.float32)


@contextmanager
def service(bundle):
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": paths, "TRTGUARD_PSEUDONYM_KEY": "a key that is long enough"}
    options = ["--key", "ci.pub", "--state", "state", "--precision", "fp16", "--port", "0"]
    command = [sys.executable, "-m", "examples.service", bundle, *options]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(port, method, path, body=None, user=USER):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, {"X-User": user})
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.mark.parametrize(("backend", "runner"), [("rtx", "onnxruntime"), ("trt11", "TensorRT")])
def test_the_service_answers_with_grades_and_its_logs_are_clean(
    backend, runner, trtguard, monkeypatch
):
    if backend == "rtx":
        pytest.importorskip("tensorrt_rtx")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    else:
        stand_in.install(monkeypatch, backend)
        monkeypatch.setenv("PYTHONPATH", str(Path(stand_in.__file__).parent))
    make_key("ci")
    model = models.classifier()
    api.build(
        model, "bundle", key="ci.key", precision="fp16", settings={"build": {"backend": backend}}
    )
    logits = onnxruntime.InferenceSession(model).run(None, {"input": SAMPLE})[0]

    with service("bundle") as process:
        port = int(
            process.stdout.readline().rpartition(":")[2] or pytest.fail(process.stderr.read())
        )
        status, answer = ask(port, "POST", "/classify", SAMPLE.tobytes())
        assert status == 200 and len(answer) == 3 and answer[0]["class"] == logits.argmax()
        assert {entry["confidence"] for entry in answer} <= {"high", "medium", "low"}
        assert ask(port, "POST", "/classify", SAMPLE.tobytes(), user="ben") == (200, answer)
        assert ask(port, "POST", "/classify", b"")[0] == 400
        assert ask(port, "POST", f"/users/{USER}/face.jpg?to={USER}")[0] == 404
        assert len(Path("state/audit.jsonl").read_text().splitlines()) == 1 + 3
        assert ask(port, "DELETE", "/me")[0] == 200

    assert len(Path("state/audit.jsonl").read_text().splitlines()) == 1 + 1
    log = Path("state/service.log").read_text()
    assert f"{runner} serves" in log and "[tensor count=3072 " in log and "marta" not in log
    assert trtguard("scan-logs", "state").code == 0


def test_a_graph_is_served_as_it_was_measured_and_not_as_onnxruntime_would_rewrite_it():
    net = models.Net()

    def quantised(value, step):
        scale = np.float32(step), np.int8(0)
        return net.op("DequantizeLinear", net.op("QuantizeLinear", value, *scale), *scale)

    x = quantised(net.input("input", [1, 1, 1, 1]), 1)
    weight = net.op("DequantizeLinear", np.ones((1, 1, 1, 1), np.int8), np.float32(1), np.int8(0))
    y = quantised(net.op("Conv", x, weight, np.float32([0.25])), 0.125)
    graph = net.output(y, "y", [1, 1, 1, 1]).save("net.int8.onnx")
    record, sample = SimpleNamespace(engines=()), np.full((1, 1, 1, 1), 2, np.float32)
    bundle = SimpleNamespace(location=".", graphs={"int8": graph.name}, record=record)
    assert service_models.load(bundle, "int8")(sample).item() == 2.25
    assert onnxruntime.InferenceSession(graph).run(None, {"input": sample})[0].item() != 2.25


def test_a_changed_bundle_is_not_served():
    (make_bundle(key="ci") / "net.fp16.onnx").write_bytes(b"another graph")
    with service("bundle") as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out) == (1, "")
    assert err.startswith("Not serving.") and "net.fp16.onnx" in err

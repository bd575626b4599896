from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.support import pictures
from tests.support.detectors import in_file, rules
from tests.support.models import Net
from tests.support.scrubbers import scrubber

TRACE = 'File "/home/mvogel/project/net.py", line 12, in forward'


def network(depth=2):
    net = Net()
    x = net.gemm(net.input("x", [1, 64]), 64, 64)
    for _ in range(depth):
        x = net.op("Tanh", x)
    return net.output(x, "y", [1, 64])


def result(model):
    return onnxruntime.InferenceSession(model).run(None, {"x": np.ones((1, 64), np.float32)})[0]


def test_stack_traces_go_and_the_outputs_are_bit_identical(scrubbed):
    model = network(500).proto()
    for node in model.graph.node:
        node.doc_string = TRACE
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=TRACE)
    copy = scrubbed(model.SerializeToString())
    assert b"mvogel" not in copy
    assert result(copy).tobytes() == result(model.SerializeToString()).tobytes()


def test_harmless_metadata_stays(scrubbed):
    model, harmless = network().proto(), {"stride": "32", "imgsz": "[640, 640]"}
    onnx.helper.set_model_props(model, {"names": "{0: 'Marta Vogel'}", **harmless})
    copy = onnx.load_from_string(scrubbed(model.SerializeToString()))
    assert {entry.key: entry.value for entry in copy.metadata_props} == harmless


def test_a_renamed_tensor_is_still_connected(scrubbed):
    model = network().proto()
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "marta.vogel@klinikum.de"
    data = model.SerializeToString()
    assert np.array_equal(result(scrubbed(data)), result(data))


def test_an_unused_picture_goes_and_a_used_one_is_left_to_be_reported(scrubbed):
    face = pictures.normalised(pictures.portrait(128))
    net = network()
    net.constant(face, "example")
    assert (
        len(onnx.load_from_string(scrubbed(net.proto().SerializeToString())).graph.initializer) == 2
    )
    net.output(net.op("Relu", "example"), "z", face.shape)
    assert rules(in_file(scrubber().scrub(net.proto().SerializeToString()))) == {"FACE"}


def test_weights_in_a_side_file_are_copied_beside_the_model(trtguard):
    model = network().proto()
    model.doc_string = TRACE
    Path("in").mkdir()
    onnx.save(model, "in/model.onnx", save_as_external_data=True, location="weights.bin")
    assert trtguard("scrub", "in/model.onnx", "--out", "out/clean.onnx").code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["clean.onnx", "clean.onnx.data"]
    assert np.array_equal(result("out/clean.onnx"), result("in/model.onnx"))

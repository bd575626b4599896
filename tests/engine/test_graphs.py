"""The real TensorRT-RTX builds each kind of graph."""

import numpy as np
import onnx
import pytest

from tests.support import models
from tests.support.graphs import make, normal, pictures, tokens
from trtguard.engine.graph.refusals import UNSUPPORTED

trt = pytest.importorskip("tensorrt_rtx")
LOGGER = trt.Logger(trt.Logger.INTERNAL_ERROR)

CASES = {
    "classifier": (models.classifier, pictures(8), {}),
    "segmenter": (models.segmenter, pictures(8, 1, 16), {}),
    "encoder": (models.encoder, tokens(), {}),
    "smoothed": (models.tabular, normal(64, 4) * np.float32([1, 1, 1, 30]), {}),
    "minimised": (models.tabular, normal(64, 4), {"top_k": 2, "grades": True}),
}


def parser():
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    return builder, network, trt.OnnxParser(network, LOGGER)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("case", CASES)
def test_tensorrt_builds_the_graph(case, precision):
    model, data, build = CASES[case]
    made = make(model(), data, precision, build=build)
    onnx.checker.check_model(made.model, full_check=True)
    builder, network, reader = parser()
    assert reader.parse_from_file(str(made.path))
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for name, array in (data if isinstance(data, dict) else {"input": data}).items():
        profile.set_shape(name, *[array.shape] * 3)
    config.add_optimization_profile(profile)
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    assert bytes(builder.build_serialized_network(network, config)).startswith(b"vtrt")


@pytest.mark.parametrize("operator", sorted(UNSUPPORTED))
def test_an_operator_is_refused_only_if_tensorrt_has_no_importer_for_it(operator):
    net = models.Net(opset=onnx.defs.get_schema(operator).since_version)
    x = net.input("input", [2, 2])
    net.output(net.op(operator, *[x] * onnx.defs.get_schema(operator).min_input), "y", None)
    *_alive, reader = parser()
    assert not reader.parse(net.proto().SerializeToString())

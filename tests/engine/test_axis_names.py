"""An axis's name is only the exporter's word, and may stand for several sizes."""

import numpy as np
import onnx

from tests.support.graphs import make, normal
from tests.support.models import FLOAT, Net


def test_outputs_of_different_sizes_may_share_an_axis_name(tmp_path):
    net, shape, inner = Net(), ["batch", "dim", 3], []
    x = net.input("input", ["batch", 3, "h", "w"])
    for level in range(3):
        x = net.conv(x, 3, 3, strides=[2, 2])
        rows = net.op("Reshape", net.op("Transpose", x, perm=[0, 2, 3, 1]), np.array([0, -1, 3]))
        inner.append(onnx.helper.make_tensor_value_info(rows, FLOAT, shape))
        net.output(net.op("Sigmoid", rows), f"y{level}", shape)
    model, path = net.proto(), tmp_path / "model.onnx"
    model.graph.value_info.extend(inner)
    onnx.save(model, path)
    assert make(path, normal(8, 3, 32, 32), "fp16").metrics["snr_db"] > 40

"""Build FP16 and INT8 engines from a model of more than 2 GB with external data.

The model is a residual perceptron with seeded random weights. The table gives the peak memory of
the largest process, which may be TensorRT's, beside the size of the weights.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.measure import TRTGUARD, arguments, print_table, run

_WIDTH = 8192
_LAYER_BYTES = 4 * _WIDTH**2


def write_model(folder: Path, layers: int) -> Path:
    random, nodes, weights, x = np.random.default_rng(0), [], [], "input"
    with (folder / "large.data").open("wb") as file:
        for index in range(layers):
            weight = TensorProto(name=f"w{index}", data_type=TensorProto.FLOAT, dims=[_WIDTH] * 2)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "large.data", "offset": file.tell(), "length": _LAYER_BYTES}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            for _ in range(_WIDTH // 256):
                file.write((random.random((256, _WIDTH), np.float32) - 0.5) * _WIDTH**-0.5)
            weights.append(weight)
            y = "output" if index == layers - 1 else f"sum{index}"
            nodes += [
                helper.make_node("MatMul", [x, weight.name], [f"product{index}"], f"layer{index}"),
                helper.make_node("Relu", [f"product{index}"], [f"relu{index}"]),
                helper.make_node("Add", [x, f"relu{index}"], [y]),
            ]
            x = y
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", _WIDTH])]
        for name in ("input", "output")
    ]
    graph = helper.make_graph(nodes, "large", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "large.onnx")
    return folder / "large.onnx"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--layers", type=int, default=9, help="of 268 MB each")
    layers = parser.parse_args().layers
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "trtguard.toml").write_text("data.samples = 8\naccuracy.samples = 8\n")
        command = [*TRTGUARD, "build", write_model(folder, layers), "--synthetic", "--unsigned"]
        cost = run([*command, "--backend", "rtx", "--out", "bundle"], cwd=folder)
        report = json.loads((folder / "bundle/accuracy.json").read_text())
        size = layers * _LAYER_BYTES / 2**20
        rows = [
            ["Weights", f"{size:.0f} MiB"],
            ["Peak memory", f"{cost.peak_mb:.0f} MiB, {cost.peak_mb / size:.2f}× the weights"],
            ["CPU time", f"{cost.cpu:.0f} s"],
        ]
        for one in report["measurements"]:
            precision = one["precision"]
            ratio = next(each["value"] for each in one["metrics"] if each["name"] == "snr_db")
            plan = (folder / f"bundle/large.{precision}.engine").stat().st_size / 2**20
            share = one[f"{precision}_share"]
            text = f"{plan:.0f} MiB, {share:.0%} of the work, signal to noise {ratio:.1f} dB"
            rows.append([f"{precision.upper()} engine", text])
        print_table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()

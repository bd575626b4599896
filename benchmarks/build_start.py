"""What a build costs before it does any real work: a usage error, and a model of one layer."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx

from benchmarks.measure import TRTGUARD, Cost, arguments, print_table, run
from examples.resnet import resnet
from trtguard.core.graph_builder import GraphBuilder

_READ_MODEL = "import sys, onnx; onnx.load(sys.argv[1])"
_BUILD_PLAINLY = """
import sys, onnxruntime, tensorrt_rtx as trt
logger = trt.Logger()
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
parser = trt.OnnxParser(network, logger)
assert parser.parse_from_file(sys.argv[1])
assert builder.build_serialized_network(network, builder.create_builder_config())
"""
_RUNS = 3


def one_layer() -> onnx.ModelProto:
    graph, weights = GraphBuilder(), np.random.default_rng(0).normal(size=(32, 16))
    graph.node("Gemm", "input", graph.constant(weights), output="output")
    return graph.model("model", {"input": [1, 32]}, {"output": [1, 16]})


def rows(folder: Path) -> Iterator[list[object]]:
    def least(*command: object, code: int = 0) -> Cost:
        costs = []
        for _ in range(_RUNS):
            shutil.rmtree(folder / "out", ignore_errors=True)
            costs.append(run(command, cwd=folder, expect=[code]))
        return min(costs, key=lambda cost: cost.cpu)

    def row(label: str, ours: Cost, peer: Cost, target: str = "") -> list[object]:
        figures: Sequence[float] = (ours.cpu, ours.wall, peer.cpu, ours.cpu / peer.cpu)
        return [label, *(f"{figure:.1f}" for figure in figures), target]

    onnx.save(resnet("resnet18"), folder / "resnet18.onnx")
    onnx.save(one_layer(), folder / "layer.onnx")
    build = (*TRTGUARD, "build", "--synthetic", "--unsigned", "--out", "out")
    read = least(sys.executable, "-c", _READ_MODEL, "resnet18.onnx")
    unscaled = least(*build, "resnet18.onnx", code=2)
    yield row("A usage error: ResNet-18 with no `--preprocess`", unscaled, read, "under 3")
    yield row("`check` of the same", least(*TRTGUARD, "check", "resnet18.onnx", code=2), read)
    plain = least(sys.executable, "-c", _BUILD_PLAINLY, "layer.onnx")
    yield row("A whole build of one layer", least(*build, "layer.onnx"), plain, "4 or less")
    unchecked = least(*build, "layer.onnx", "--check-environment", "off")
    yield row("The same, with `--check-environment off`", unchecked, plain)


def main() -> None:
    arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command", "CPU s", "Wall s", "Peer, CPU s", "Ratio", "Target"]
        print_table(header, rows(Path(folder)))


if __name__ == "__main__":
    main()

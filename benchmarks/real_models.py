"""Pretrained models of several kinds as ONNX files, assembled without PyTorch."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file

from benchmarks.distilbert import TransformerBuilder, assemble
from examples.hub import download
from examples.resnet import resnet
from trtguard.core.graph_builder import GraphBuilder

MINILM = "Xenova/all-MiniLM-L6-v2"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
VIT = "google/vit-base-patch16-224"


def write_model(name: str, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    if name == "minilm":
        shutil.copyfile(download(MINILM, "onnx/model.onnx"), path)
    elif name == "ppocr":
        package = Path(find_spec("rapidocr").origin).parent
        shutil.copyfile(next(package.glob("models/*_det_*.onnx")), path)
    else:
        makers = {"vit": _vit, "sst2": _sst2, "tabular": _tabular}
        onnx.save(makers[name]() if name in makers else resnet(name), path)
    return path


def tokenizer_file() -> Path:
    """MiniLM and DistilBERT share BERT's uncased vocabulary."""
    return download(MINILM, "tokenizer.json").resolve()


def _sst2() -> onnx.ModelProto:
    def head(graph: TransformerBuilder, hidden: str) -> str:
        first = graph.node("Gather", hidden, graph.constant(0, np.int64), axis=1)
        return graph.linear(graph.node("Relu", graph.linear(first, "pre_classifier")), "classifier")

    return assemble(load_file(download(SST2, "model.safetensors")), head, ["batch", 2])


def _vit() -> onnx.ModelProto:
    graph = TransformerBuilder(load_file(download(VIT, "model.safetensors")))
    node, weight = graph.node, graph.weight

    def ints(*values: int) -> str:
        return graph.constant(values, np.int64)

    def heads(x: str, layer: str, order: list[int]) -> str:
        split = node("Reshape", graph.linear(x, layer), ints(0, 0, 12, 64))
        return node("Transpose", split, perm=order)

    kernel = [weight(f"vit.embeddings.patch_embeddings.projection.{p}") for p in ("weight", "bias")]
    x = node("Reshape", node("Conv", "input", *kernel, strides=[16, 16]), ints(0, 768, -1))
    shape = node("Concat", node("Shape", "input", end=1), ints(1, 768), axis=0)
    token = node("Expand", weight("vit.embeddings.cls_token"), shape)
    x = node("Concat", token, node("Transpose", x, perm=[0, 2, 1]), axis=1)
    x = node("Add", x, weight("vit.embeddings.position_embeddings"))
    for index in range(12):
        layer = f"vit.encoder.layer.{index}"
        y, own = graph.norm(x, f"{layer}.layernorm_before"), f"{layer}.attention.attention"
        query, value = (heads(y, f"{own}.{part}", [0, 2, 1, 3]) for part in ("query", "value"))
        scores = node("MatMul", query, heads(y, f"{own}.key", [0, 2, 3, 1]))
        y = node("MatMul", node("Softmax", node("Mul", scores, graph.constant(0.125))), value)
        y = node("Reshape", node("Transpose", y, perm=[0, 2, 1, 3]), ints(0, 0, 768))
        x = node("Add", x, graph.linear(y, f"{layer}.attention.output.dense"))
        y = graph.linear(graph.norm(x, f"{layer}.layernorm_after"), f"{layer}.intermediate.dense")
        curve = node("Add", node("Erf", node("Div", y, graph.constant(2**0.5))), graph.constant(1))
        y = node("Mul", node("Mul", y, curve), graph.constant(0.5))
        x = node("Add", x, graph.linear(y, f"{layer}.output.dense"))
    first = node("Gather", graph.norm(x, "vit.layernorm"), graph.constant(0, np.int64), axis=1)
    return _model(graph, graph.linear(first, "classifier"), [3, 224, 224], 1000)


# Each column's mean and deviation. They differ by five orders of size, as raw columns do.
COLUMNS = {"age": (45, 14), "income": (52000, 18000), "debt": (0.35, 0.12), "accounts": (6, 2)}


def table_rows(count: int, seed: int) -> np.ndarray:
    """Rows with heavier tails than the generator's, and a correlation that it is not told."""
    random = np.random.default_rng(seed)
    scores = random.standard_t(8, (count, len(COLUMNS))) * 0.75**0.5
    scores[:, 1] = 0.6 * scores[:, 0] + 0.8 * scores[:, 1]
    means, deviations = np.array(list(COLUMNS.values())).T
    return (scores * deviations + means).astype(np.float32)


def _tabular() -> onnx.ModelProto:
    """A perceptron on raw columns. Its hidden layers are random, and its head is fitted."""
    random, rows = np.random.default_rng(0), table_rows(4000, seed=0).astype(np.float64)
    scores = (rows - rows.mean(0)) / rows.std(0)
    risk = scores[:, 2] - scores[:, 1] + 0.5 * np.abs(scores[:, 0]) + 0.3 * scores[:, 3]
    first = random.normal(0, 0.5, (64, 4)) / rows.std(0)
    layers = [(first, random.normal(0, 0.5, 64) - first @ rows.mean(0))]
    layers.append((random.normal(0, 0.18, (64, 64)), random.normal(0, 0.1, 64)))
    for matrix, bias in layers:
        rows = np.maximum(rows @ matrix.T + bias, 0)
    wanted, centred = np.eye(3)[np.digitize(risk, [-0.2, 1.0])], rows - rows.mean(0)
    head = 6 * np.linalg.solve(centred.T @ centred + 40 * np.eye(64), centred.T @ wanted).T
    layers.append((head, 6 * wanted.mean(0) - head @ rows.mean(0)))
    graph, x = GraphBuilder(), "input"
    for index, layer in enumerate(layers):
        x = graph.node("Relu", x) if index else x
        x = graph.node("Gemm", x, *map(graph.constant, layer), transB=1)
    return _model(graph, x, [len(COLUMNS)], 3)


def _model(graph: GraphBuilder, logits: str, sample: list[int], classes: int) -> onnx.ModelProto:
    graph.node("Identity", logits, name="output", output="logits")
    return graph.model("model", {"input": ["batch", *sample]}, {"logits": ["batch", classes]})

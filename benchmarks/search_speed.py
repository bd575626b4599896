"""What the search adds to a build, and how a build grows with the model's layers.

Each figure is the CPU time of a whole `trtguard build` with synthetic data, TensorRT-RTX included.
A build that the accuracy gate refuses has built no engine, and is marked.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx

from benchmarks.measure import TRTGUARD, Cost, print_table, run
from trtguard.core.graph_builder import GraphBuilder

_OVER_BUDGET = 4
_WIDTH = 32


def write_chain(layers: int, path: Path) -> Path:
    """Gemm layers with orthogonal weights, so that the signal neither fades nor grows."""
    random, graph, x = np.random.default_rng(0), GraphBuilder(), "input"
    for _ in range(layers):
        weight = np.linalg.qr(random.standard_normal((_WIDTH, _WIDTH)))[0]
        x = graph.node("Gemm", x, *map(graph.constant, (weight, random.normal(0, 0.01, _WIDTH))))
    graph.node("Identity", x, name="output", output="y")
    onnx.save(graph.model("chain", {"input": ["batch", _WIDTH]}, {"y": ["batch", _WIDTH]}), path)
    return path


def build(model: Path, flags: Sequence[str]) -> tuple[Cost, str]:
    """A build's cost, and the share of its last graph's work that is in INT8."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*TRTGUARD, "build", model.absolute(), "--synthetic", "--backend", "rtx", *flags]
        out = Path(folder, "bundle")
        cost = run([*command, "--unsigned", "--out", out], expect=(0, _OVER_BUDGET))
        if cost.code:
            print(cost.err[cost.err.find("error:") :], file=sys.stderr)
            return cost, "refused"
        last = json.loads((out / "accuracy.json").read_text())["measurements"][-1]
    print(*last["steps"], sep="\n", file=sys.stderr)
    return cost, f"{last['int8_share']:.0%}"


def search_rows(models: Sequence[str], shared: Sequence[str]) -> Iterator[list[str]]:
    for words in map(shlex.split, models):
        model, flags = Path(words[0]), [*shared, *words[1:]]
        (plain, plain_share), (searched, share) = (
            build(model, [*flags, *more]) for more in (["--no-search"], [])
        )
        times = (f"{cost.cpu:.0f}" for cost in (plain, searched))
        yield [str(model), *times, f"{searched.cpu / plain.cpu:.2f}", plain_share, share]


def growth_rows(counts: Sequence[int], flags: Sequence[str]) -> Iterator[list[object]]:
    first = None
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            cost, share = build(write_chain(count, Path(folder, "chain.onnx")), flags)
        first = first or cost
        yield [count, f"{cost.cpu:.0f}", f"{cost.cpu / first.cpu:.2f}", share]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="an ONNX file and its own flags, in one argument")
    parser.add_argument("--layers", nargs="*", type=int, default=[100, 1000], help="of each chain")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for every build")
    options = parser.parse_args()
    if options.models:
        header = ["Model", "--no-search, CPU s", "Default, CPU s", "Ratio"]
        shares = ["INT8 work, --no-search", "INT8 work, default"]
        print_table([*header, *shares], search_rows(options.models, options.flags))
    if options.layers:
        header = ["Gemm layers", "CPU s", "Over the first", "INT8 work"]
        print_table(header, growth_rows(options.layers, options.flags))


if __name__ == "__main__":
    main()

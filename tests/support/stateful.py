"""Tiny models whose inputs are states, caches and shapes, and their samples as a build has them."""

import tempfile
from pathlib import Path

import numpy as np
from onnx import helper

from tests.support.cleared import cleared
from tests.support.data import sample_options, settings
from tests.support.models import FLOAT, INT64, Net
from trtguard.calib.trials import settle_sizes
from trtguard.model.completion import read_inputs
from trtguard.model.options import InputOptions
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.pipeline.sampling import build_samples
from trtguard.synth.plan import GenerationOptions, plan_recipe
from trtguard.synth.sets import generate


def recurrent(batch="batch", steps=10, *, time_major=False, names=("h0", "hn")):
    """A GRU with its first state as an input, and its last as an output."""
    net = Net()
    x = net.input("x", [steps, batch, 16] if time_major else [batch, steps, 16])
    x = x if time_major else net.op("Transpose", x, perm=[1, 0, 2])
    weights = [net.constant(net.normal(1, 96, width, scale=0.2)) for width in (16, 32)]
    inputs = [x, *weights, "", "", net.input(names[0], [1, batch, 32])]
    net.nodes.append(helper.make_node("GRU", inputs, ["", "last"], "gru", hidden_size=32))
    y = net.gemm(net.op("Squeeze", "last", np.array([0])), 32, 4)
    return (
        net.output(y, "y", [batch, 4]).output("last", names[1], [1, batch, 32]).save("model.onnx")
    )


def decoder(tokens="seq", total="past + seq", positions=1024):
    """One attention layer whose cache holds the embeddings of the earlier tokens and positions."""
    net = Net()
    ids = net.input("input_ids", ["batch", tokens], INT64)
    past = net.input("past", ["batch", "past", 32])
    mask = net.input("attention_mask", ["batch", total], INT64)
    places = net.input("position_ids", ["batch", tokens], INT64)
    words, places = (
        net.op("Gather", net.normal(n, 32), x) for n, x in ((50, ids), (positions, places))
    )
    x = net.op("Add", words, places, name="embed")
    keys = net.op("Concat", past, x, axis=1)
    scores = net.op("MatMul", net.linear(x, 32, 32), net.op("Transpose", keys, perm=[0, 2, 1]))
    kept = net.op("Unsqueeze", net.op("Cast", mask, to=FLOAT), np.array([1]))
    weights = net.op("Mul", net.op("Softmax", net.op("Mul", scores, np.float32(0.1))), kept)
    logits = net.linear(net.op("MatMul", weights, keys), 32, 50)
    net.output(logits, "logits", ["batch", tokens, 50])
    return net.output(keys, "present", ["batch", "total", 32]).save("model.onnx")


def as_built(model, inputs=None, flags=None, *, calib=None, samples=16, **data):
    """A build's samples and profile, from generated data or from `calib`."""
    config = settings(inputs, flags, samples=samples, **data)
    described = read_inputs(model, InputOptions.of(config), {})
    if calib is None:
        described, calib = settle_sizes(described, model), Path(tempfile.mkdtemp(dir="."))
        generate(plan_recipe(described, GenerationOptions.of(config.data, config.accuracy)), calib)
    tokenizer = {"tokenizer": config.data.tokenizer} if config.data.tokenizer else {}
    files = cleared(config, described, model=model, calibration=calib, **tokenizer)
    plan = DataPlan(None, {}, described, sample_options(config), None, ())
    return build_samples(files, BuildPlan(plan, False, None, None, {}))

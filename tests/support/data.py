"""Signatures, settings and samples in one line each, for tests of generated and real data."""

from itertools import islice, product
from pathlib import Path

import numpy as np

from tests.support.cleared import cleared
from tests.support.word_pieces import write_tokenizer
from trtguard.calib.data.samples import SampleOptions
from trtguard.core.config import Config
from trtguard.core.signature import TensorSpec
from trtguard.core.snapshot import Role
from trtguard.model.inputs import ModelSignature, describe_inputs
from trtguard.model.options import InputOptions
from trtguard.pipeline import sampling
from trtguard.pipeline.plan import DataPlan
from trtguard.synth.plan import GenerationOptions, plan_recipe
from trtguard.synth.sets import generate

TEXT = dict.fromkeys(("input_ids", "attention_mask"), ("int64", "batch", "tokens"))
PAD, UNKNOWN, START, END = range(4)
WORDS = ["red", "green", "blue", "sky"]


def signature(**inputs):
    """`signature(image=("batch", 3, 8, 8), age=("int64", "batch"))`. The default is float32."""
    specs = []
    for name, axes in inputs.items():
        typed = bool(axes) and axes[0] in np.sctypeDict
        specs.append(TensorSpec(name, axes[0] if typed else "float32", tuple(axes[typed:])))
    return ModelSignature(tuple(specs), ())


def settings(inputs=None, build=None, **data):
    return Config.model_validate({"data": data, "inputs": inputs or {}, "build": build or {}})


def inputs_of(model, config=None):
    return describe_inputs(model, InputOptions.of(config or Config()))


def plan(model, config, purpose="calibration"):
    options = GenerationOptions.of(config.data, config.accuracy)
    return plan_recipe(inputs_of(model, config), options, purpose)


def sample_options(config=None):
    config = config or Config()
    return SampleOptions(config.data.samples, config.data.seed)


def samples_in(files, model, config=None, role=Role.CALIBRATION):
    """The samples in cleared files, as a build opens them."""
    data = DataPlan(None, {}, inputs_of(model, config), sample_options(config), None, ())
    return sampling.samples_of(files, role, data)


def samples_of(path, model, config=None):
    config = config or Config()
    tokenizer = {"tokenizer": config.data.tokenizer} if config.data.tokenizer else {}
    files = cleared(config, inputs_of(model, config), calibration=path, **tokenizer)
    return samples_in(files, model, config)


def any_ids(path="ids.json", size=1000):
    """A tokenizer under which no row of ids spells anything personal."""
    return tokenizer(
        path, ["-".join(words) for words in islice(product(WORDS, repeat=8), size - 4)]
    )


def fed(samples, size=10_000):
    """Every batch's feeds, copied before they are zeroed."""
    return [{name: x.copy() for name, x in batch.feeds.items()} for batch in samples.batches(size)]


def generated(model, config, folder="set", purpose="calibration"):
    """What a model is fed from a new synthetic set, as one batch."""
    generate(plan(model, config, purpose), Path(folder))
    return fed(samples_of(folder, model, config))[0]


def tokenizer(path="tokenizer.json", words=WORDS):
    """A BERT tokenizer whose ids count up from 4, in the order of `words`."""
    return write_tokenizer(path, ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words], lowercase=True)

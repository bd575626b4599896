import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import models
from tests.support.data import settings, tokenizer
from trtguard.core import progress
from trtguard.core.config import load_config
from trtguard.core.errors import UsageError
from trtguard.model.completion import read_inputs
from trtguard.model.options import InputOptions

CLIP = {
    "do_center_crop": True,
    "size": {"shortest_edge": 40},
    "crop_size": {"height": 32, "width": 32},
    "image_mean": [0.4, 0.5, 0.6],
    "image_std": [0.2, 0.2, 0.2],
    "resample": 3,
}


def completed(model, config=None):
    return read_inputs(model, InputOptions.of(config or settings()), {}).options


def told(model, config=None):
    inputs = completed(model, config).settings.values()
    return next((s.model_dump(mode="json", exclude_defaults=True) for s in inputs), {})


def scaling(shape, *steps, kind=models.FLOAT):
    net = models.Net()
    x = net.input("input", shape, kind)
    for op, constant in steps:
        x = net.op(op, *((constant, x) if op == "Gather" else (x, np.float32(constant))))
    return net.output(x, "y", None).save("model.onnx")


def test_a_hub_export_finds_its_tokenizer_and_limit_one_folder_up():
    model = models.encoder("repository/onnx/model.onnx")
    tokenizer("repository/tokenizer.json")
    Path("repository/config.json").write_text('{"max_position_embeddings": 40}')
    assert completed(model).tokenizer.path.samefile("repository/tokenizer.json")
    assert told(model) == {"max_length": 40}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("preprocessor_config.json", CLIP),
        (
            "config.json",
            {
                "pretrained_cfg": {
                    "mean": CLIP["image_mean"],
                    "std": CLIP["image_std"],
                    "crop_pct": 0.8,
                    "interpolation": "bicubic",
                    "input_size": [3, 32, 32],
                }
            },
        ),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "number"),
    [("utf-8", r"\1"), ("utf-8-sig", r"\1.0"), ("utf-16", r'"\1"'), ("cp1252", r"\1")],
)
def test_preprocessing_is_read_from_beside_the_model(name, content, encoding, number):
    text = json.dumps(content | {"label": "Straßenbahn für Zürich"}, ensure_ascii=False)
    Path(name).write_text(re.sub(r"(?<=[ \[])(\d+)(?=[,\]}])", number, text), encoding)
    assert told(models.classifier()) == {
        "resize": "crop",
        "crop": 0.8,
        "interpolation": "bicubic",
        "mean": [0.4, 0.5, 0.6],
        "std": [0.2, 0.2, 0.2],
    }


def test_with_no_tokenizer_random_ids_stay_within_the_vocabulary():
    assert told(models.encoder(vocabulary=50)) == {"range": [0, 49]}


def test_the_users_word_wins():
    Path("preprocessor_config.json").write_text(json.dumps(CLIP))
    assert told(models.classifier(), settings(preprocess="unit")) == {}


@pytest.mark.parametrize("stated", [{"size": 32}, CLIP | {"image_mean": [0.5, 0.5]}])
def test_a_companion_that_does_not_say_enough_is_passed_over_with_a_notice(stated):
    Path("preprocessor_config.json").write_text(json.dumps(stated))
    notices = []
    with progress.held(notices):
        assert told(models.classifier()) == {}
    assert "Not using the preprocessor_config.json" in notices[0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("preprocessor_config.json", '{\n"image_mean": [0.5],\n}', "not valid JSON on line"),
        ("preprocessor_config.json", "[]", "no JSON object"),
        ("preprocessor_config.json", '{"image_mean": "Marta", "image_std": 1}', "image_mean"),
        ("preprocessor_config.json", '{"image_mean": NaN, "image_std": 1}', "finite"),
        ("preprocessor_config.json", '{"image_mean": 0, "image_std": 0}', "std"),
        ("config.json", "", "not valid JSON"),
        ("config.json", '{"pretrained_cfg": {"mean": [0.5]}}', "pretrained_cfg.std"),
    ],
)
def test_a_damaged_companion_is_named_when_it_is_needed(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(UsageError, match=f"The {name} .*{cause}.* set preprocess") as error:
        told(models.classifier())
    assert "Marta" not in str(error.value)
    assert told(Path("model.onnx"), settings(preprocess="unit")) == {}


def test_the_least_token_limit_counts_however_it_is_written():
    model = models.encoder()
    tokenizer()
    Path("tokenizer_config.json").write_text('{"model_max_length": 1e30}')
    Path("config.json").write_text('{"max_position_embeddings": -1, "n_positions": 40.0}', "utf-16")
    assert told(model) == {"max_length": 40}
    Path("config.json").write_text('{"text_config": {"max_position_embeddings": 30}}')
    assert told(model) == {"max_length": 30}
    Path("config.json").write_text('{"max_position_embeddings": 66, "pad_token_id": 1}')
    assert told(model) == {"max_length": 64}
    Path("config.json").write_text("{")
    with pytest.raises(UsageError, match=r"config\.json .* set max_length"):
        told(model)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"author": "Ultralytics", "imgsz": "[64, 96]"}, {"preprocess": "yolo", "size": [64, 96]}),
        (
            {"Image.NominalPixelRange": "NominalRange_0_255", "Image.BitmapPixelFormat": "Bgr8"},
            {"preprocess": "raw", "colour": "bgr"},
        ),
    ],
)
def test_the_models_metadata_is_believed(metadata, expected):
    path = models.segmenter(channels=3)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    assert told(path) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("Div", 255)], {"preprocess": "raw"}),
        ([("Mul", 1 / 255), ("Sub", 0.45), ("Div", 0.22)], {"preprocess": "raw"}),
        ([("Sub", 0.45), ("Div", 0.22)], {"preprocess": "unit"}),
        ([("Mul", 3)], {}),
    ],
)
def test_a_model_that_scales_its_own_pixels_says_what_it_takes(steps, expected):
    assert told(scaling(["N", 3, 8, 8], *steps)) == expected


def test_a_model_that_standardises_its_features_gives_their_spread():
    model = scaling(["N", 2], ("Sub", [40, 1000]), ("Div", [10, 250]))
    assert told(model) == {"mean": [40, 1000], "std": [10, 250]}


def test_ids_stay_within_their_embedding_table():
    model = scaling(["N"], ("Gather", np.zeros((5000, 8), np.float32)), kind=models.INT64)
    assert told(model) == {"range": [0, 4999]}


@pytest.mark.parametrize(
    "make", [models.classifier, models.encoder, models.tabular, models.segmenter]
)
def test_init_writes_settings_that_load_and_whose_examples_do_too(trtguard, make):
    run = trtguard("init", make())
    assert run.code == 0 and "Fill in" in run.out
    assert load_config().data.synthetic
    lines = Path("trtguard.toml").read_text().splitlines()
    examples = [line[2:] if re.match(r"# [\w.]+ = ", line) else line for line in lines]
    Path("all.toml").write_text("\n".join(examples))
    assert load_config(Path("all.toml")).build.max_shapes


def test_what_init_was_told_is_enough_for_synth(trtguard):
    assert (
        trtguard("init", models.classifier(), "--preprocess", "clip").out
        == "Wrote trtguard.toml.\n"
    )
    assert trtguard("synth", "model.onnx", "--out", "set", "--samples", 1).code == 0


def test_init_quotes_any_input_name(trtguard):
    net = models.Net()
    model = net.output(net.op("Relu", net.input('a.b:"0"\n', ["N", 2])), "y", None).save("m.onnx")
    assert trtguard("init", model).code == 0
    assert list(load_config().inputs) == ['a.b:"0"\n']


def test_init_never_overwrites(trtguard):
    Path("trtguard.toml").write_text("# mine\n")
    assert trtguard("init", models.tabular()).code == 2
    assert "[inputs.input]" in trtguard("init", "model.onnx", "--output", "-").out
    assert Path("trtguard.toml").read_text() == "# mine\n"


def decoder(**encoded):
    net = models.Net()
    for name, shape in encoded.items():
        net.output(net.op("Relu", net.input(name, shape)), f"y{len(net.outputs)}", None)
    net.input("input_ids", ["batch", "tokens"], models.INT64)
    return net.save("model.onnx")


@pytest.mark.parametrize(
    ("config", "states"),
    [
        ({"max_source_positions": 1500}, 1500),
        ({"encoder": {"image_size": 384, "patch_size": 16}}, 577),
        ({"encoder": {"image_size": [1280, 960], "patch_size": 4, "depths": [2, 2, 14, 2]}}, 1200),
        ({"encoder": {"model_type": "bert"}}, "frames"),
        ({"encoder": [64, 128]}, "frames"),
    ],
    ids=["Whisper", "TrOCR", "Donut", "a text encoder", "a list"],
)
def test_a_decoder_takes_as_many_states_as_its_encoder_gives(config, states):
    Path("config.json").write_text(json.dumps(config))
    model = decoder(encoder_hidden_states=["batch", "frames", 16])
    first, _ = read_inputs(model, InputOptions.of(settings()), {})
    assert first.usual == (states, 16)


@pytest.mark.parametrize(("flags", "states"), [("", 1500), ("past.encoder.value:1x2x9x8", 9)])
def test_an_encoders_cache_has_that_length_too_unless_a_flag_gives_one(flags, states):
    Path("config.json").write_text(json.dumps({"max_source_positions": 1500}))
    shape = ["batch", 2, "frames", 8]
    model = decoder(**{"past.encoder.key": shape, "past.encoder.value": shape})
    config = settings(build={"opt_shapes": flags} if flags else {})
    *caches, _ = read_inputs(model, InputOptions.of(config), {})
    assert [(inp.kind, inp.usual) for inp in caches] == [("state", (2, states, 8))] * 2

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import PAD, TEXT, generated, plan, settings, signature, tokenizer
from trtguard.core import progress
from trtguard.core.errors import UsageError

PHOTO = signature(x=("N", 3, 64, 64))
HAN = re.compile("[\u4e00-\u9fff]")


def test_photos_have_a_photographs_spectrum_and_colours():
    pixels = generated(PHOTO, settings(preprocess="unit", samples=16))["x"]
    power = np.square(np.abs(np.fft.rfft(pixels.mean(axis=1)))).mean(axis=(0, 1))[1:]
    slope = np.polyfit(np.log(np.arange(1, 33)), np.log(power), 1)[0]
    assert -2.8 < slope < -1.2  # White noise has 0.
    assert 0.7 < np.corrcoef(pixels[:, 0].ravel(), pixels[:, 1].ravel())[0, 1] < 0.99
    assert 0.35 < pixels.mean() < 0.6 and 0.15 < pixels.std() < 0.32


def test_evaluation_and_other_seeds_share_no_sample_with_calibration():
    config = settings(preprocess="unit", samples=4)
    sets = [
        generated(PHOTO, config, "a"),
        generated(PHOTO, config.override(data={"seed": 1}), "b"),
        generated(signature(x=("N", 3, 64, 64)), config, "c", "evaluation"),
    ]
    pictures = [picture.tobytes() for feeds in sets for picture in feeds["x"]]
    assert len(set(pictures)) == len(pictures)


@pytest.mark.parametrize("content", ["photo", "document", "xray", "ct", "mri"])
@pytest.mark.parametrize("sides", [(8, 8), (9, 130), (150, 8), (96, 96)])
def test_every_content_comes_in_every_size(content, sides):
    config = settings({"x": {"content": content}}, preprocess="minmax", samples=6)
    feed = generated(signature(x=("N", 1, *sides)), config)["x"]
    assert (feed.shape, feed.min(), feed.max()) == ((6, 1, *sides), 0, pytest.approx(1))


def test_a_letterbox_shows_its_border():
    feed = generated(PHOTO, settings(preprocess="yolo", samples=8))["x"]
    assert any(np.allclose(picture[:, 0], 114 / 255) for picture in feed)


def test_sixteen_bit_pictures_use_their_depth():
    feed = generated(signature(x=("N", 1, 64, 64)), settings(preprocess="unit16", samples=2))["x"]
    assert len(np.unique(feed)) > 2000


def test_a_ct_volume_holds_air_soft_tissue_and_bone():
    config = settings({"x": {"content": "ct"}}, preprocess="raw", samples=2)
    units = generated(signature(x=("N", 1, 24, 48, 48)), config)["x"]
    assert (units < -950).mean() > 0.2 and (np.abs(units) < 130).mean() > 0.2 and units.max() > 400


def test_each_mri_sequence_has_its_own_contrast():
    feed = generated(signature(x=("N", 4, 16, 16, 16)), settings(preprocess="zscore", samples=1))[
        "x"
    ]
    assert len({channel.tobytes() for channel in feed[0]}) == 4


def test_texts_vary_in_length_up_to_the_limit_with_matching_masks():
    config = settings({"input_ids": {"max_length": 64}}, tokenizer=tokenizer())
    feeds = generated(signature(**TEXT), config)
    lengths = feeds["attention_mask"].sum(axis=1)
    assert np.array_equal(feeds["attention_mask"], feeds["input_ids"] != PAD)
    assert lengths.min() < 8 and 10 < np.median(lengths) < 40 and lengths.max() == 64


@pytest.mark.parametrize(("english", "chinese", "share"), [(1, 0, 0), (0, 1, 1), (1, 1, 0.5)])
def test_the_vocabulary_tells_the_language(english, chinese, share):
    words = english * ["the", "committee", "postponed", "its", "decision"]
    words += chinese * [chr(code) for code in range(0x4E00, 0xA000)]
    generated(signature(**TEXT), settings(tokenizer=tokenizer(words=words), samples=40))
    lines = Path("set/input_ids/000000.jsonl").read_text().splitlines()
    assert np.mean([bool(HAN.search(json.loads(line)["text"])) for line in lines]) == share


def test_a_table_follows_its_ranges_categories_and_correlations():
    columns = {
        "age": {"range": [18, 90], "integer": True},
        "spend": {"mean": 100, "std": 50, "skewed": True},
        "plan": {"categories": ["basic", "plus"], "weights": [3, 1]},
        "owner": {"faker": "name", "feed": False},
        "mail": {"faker": "email", "buckets": 16},
    }
    correlations = [{"columns": ["age", "spend"], "value": 0.8}]
    config = settings({"x": {"columns": columns}}, samples=3000, correlations=correlations)
    age, spend, plus, mail = generated(signature(x=("N", 4)), config)["x"].T
    assert set(age) == set(range(18, 91)) and set(mail) == set(range(16))
    assert (spend.mean(), spend.std(), plus.mean()) == pytest.approx((100, 50, 0.25), rel=0.1)
    assert spend.min() > 0 and 0.65 < np.corrcoef(age, spend)[0, 1] < 0.85


def test_correlations_that_contradict_each_other_are_refused():
    pairs = [{"columns": list(pair), "value": -0.9} for pair in ("ab", "bc", "ac")]
    config = settings({"x": {"columns": list("abc")}}, correlations=pairs)
    with pytest.raises(UsageError, match="cannot all hold"):
        generated(signature(x=("N", 3)), config)


def test_numbers_keep_their_types_and_bounds():
    model = signature(a=("N", 2), b=("int32", "N"), c=("bool", "N", 3), d=("float16", "N", "T"))
    described = {
        "a": {"mean": [5, -5], "std": 0.1},
        "b": {"range": [3, 5]},
        "d": {"range": [2, 3], "size": [7]},
    }
    feeds = generated(model, settings(described))
    assert feeds["a"].mean(axis=0) == pytest.approx([5, -5], abs=0.02)
    assert set(feeds["b"]) == {3, 4, 5} and feeds["c"].dtype == bool
    assert feeds["d"].shape[1] == 7 and 2 <= feeds["d"].min() < feeds["d"].max() <= 3


def test_a_guess_at_numbers_is_announced(capsys):
    progress.enable()
    plan(signature(x=("N", 4)), settings())
    assert 'Nothing says what values "x" takes' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "config", "message"),
    [
        (PHOTO, settings(), "--preprocess"),
        (signature(**TEXT), settings(), "--tokenizer"),
        (signature(x=("N", 3, 9000, 9000)), settings(preprocess="unit"), "a smaller size"),
        (signature(x=("N", 3)), settings({"x": {"columns": ["a"]}}), "make 1 features"),
        (
            signature(x=("N", 3)),
            settings(correlations=[{"columns": ["a", "b"], "value": 0.5}]),
            "both",
        ),
    ],
)
def test_what_cannot_be_known_is_asked_for(model, config, message):
    with pytest.raises(UsageError, match=message):
        plan(model, config)


@pytest.mark.parametrize("model", [PHOTO, signature(**TEXT)])
def test_evaluation_alone_needs_no_flag(model):
    feeds = generated(model, settings(), purpose="evaluation")
    assert feeds.keys() == {spec.name for spec in model.inputs}
    assert next(iter(feeds.values())).std() > 0.5


HEADERS = ["age", "f1", "0", "2020", "Total, net", "a.b", "b", "年龄", "# of visits", "key"]
CATEGORIES = [["1", "2"], ["NA", "a;b", 'say "hi", go'], ["是", "否"], ["true", "x y", "a|b"]]
COLUMN = st.sampled_from(
    [{}, {"range": [0, 3], "integer": True}, {"mean": 1e9, "std": 1e-3}, {"faker": "boolean"}]
    + [{"faker": name, "buckets": 9} for name in ("sentence", "street_address", "postcode")]
    + [{"categories": categories} for categories in CATEGORIES]
)


@given(st.dictionaries(st.sampled_from(HEADERS), COLUMN, min_size=1, max_size=4), st.integers(1, 9))
def test_any_table_that_can_be_described_is_read_back_whole(columns, count):
    shutil.rmtree("set", ignore_errors=True)
    config = settings({"x": {"columns": columns}}, samples=count)
    assert generated(signature(x=("N", len(columns))), config)["x"].shape == (count, len(columns))


def test_each_purpose_has_its_own_number_of_samples():
    config = settings(preprocess="unit", samples=3).override(accuracy={"samples": 40})
    assert [plan(PHOTO, config, use).samples for use in ("calibration", "evaluation")] == [3, 40]


@pytest.mark.parametrize(
    ("axes", "shape", "samples"),
    [
        (("int64", "batch", 26), (26,), 1024),
        (("int64", "batch", 512), (512,), 64),
        (("int64", "batch", "choices", "length"), (4, 32), 256),
        (("int64", "batch", "length", 3), (32, 3), 341),
        (("float32", "batch", 512), (512,), 1024),
    ],
)
def test_samples_of_many_ids_are_fewer(axes, shape, samples):
    recipe = plan(signature(x=axes), settings())
    assert (recipe.parts[0].shape, recipe.samples) == (shape, samples)

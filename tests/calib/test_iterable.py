from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.data import END, START, TEXT, fed, samples_of, settings, signature, tokenizer
from trtguard.calib.data.iterable import spool
from trtguard.core.errors import UsageError

ROWS = signature(x=("N", 2))
TWO = signature(x=("N", 2), age=("int64", "N"))
DATA = np.arange(8.0).reshape(4, 2)


def through_files(samples, model, config=None):
    (feeds,) = fed(samples_of(spool(samples, model, Path("spooled")), model, config))
    return {name: feed.tolist() for name, feed in feeds.items()}


@pytest.mark.parametrize(
    "samples",
    [
        list(DATA),
        DATA.tolist(),
        [DATA[:3], DATA[3:]],
        [{"x": row, "label": "cat"} for row in DATA],
        [(row, 7) for row in DATA],
        [[DATA[:2], np.zeros(2)], [DATA[2:], np.zeros(2)]],
        [{"a": a, "b": b} for a, b in DATA],
    ],
)
def test_samples_batches_mappings_and_tuples_all_arrive(samples):
    assert through_files(iter(samples), ROWS) == {"x": DATA.tolist()}


def test_several_inputs_stay_in_line():
    samples = ({"age": age, "x": row} for age, row in enumerate(DATA))
    assert through_files(samples, TWO) == {"x": DATA.tolist(), "age": [0, 1, 2, 3]}


def test_a_loader_may_use_its_buffer_again():
    def loader(buffer):
        for row in DATA:
            buffer[:] = row
            yield buffer

    buffer = np.zeros(2)
    assert through_files(loader(buffer), ROWS) == {"x": DATA.tolist()}
    assert buffer.tolist() == [6, 7]


def test_pillow_images_are_preprocessed():
    images = [Image.new("RGB", (9, 20), "red"), Image.new("L", (30, 30), 255)]
    feed = through_files(images, signature(x=("N", 3, 8, 8)), settings(preprocess="unit"))["x"]
    assert np.array(feed)[:, :, 0, 0].tolist() == [[1, 0, 0], [1, 1, 1]]


def test_strings_are_tokenised():
    feeds = through_files(["red", "sky"], signature(**TEXT), settings(tokenizer=tokenizer()))
    assert feeds["input_ids"] == [[START, 4, END], [START, 7, END]]


@pytest.mark.parametrize(
    ("samples", "model", "message"),
    [
        ([], ROWS, "no samples"),
        ([DATA, object()], ROWS, "Sample 1 .* not an array"),
        ([DATA], TWO, "Give a mapping"),
        ([{"y": DATA}], ROWS, 'Use "x"'),
    ],
)
def test_what_is_no_sample_is_refused(samples, model, message):
    with pytest.raises(UsageError, match=message):
        spool(samples, model, Path("spooled"))

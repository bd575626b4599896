import gc
import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import models
from tests.support.cleared import cleared
from tests.support.data import any_ids, samples_in
from trtguard.calib.ranges import statistics
from trtguard.calib.ranges.histogram import Histogram
from trtguard.calib.ranges.statistics import METHODS, collect
from trtguard.calib.trt_cache import read_cache, write_cache
from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.model.signature import read_signature

RANDOM = np.random.default_rng


def calibrated(model, names, *, every_activation=False, **arrays):
    np.savez("calib.npz", **arrays)
    files = cleared(model=model, calibration="calib.npz", tokenizer=any_ids())
    samples = samples_in(files, read_signature(model, "model"), Config())
    return collect(
        files, samples, histograms=names, workspace=Path(), every_activation=every_activation
    )


def histogram_of(*parts):
    histogram = Histogram()
    for part in parts:
        histogram.cover(float(np.abs(part).max()))
        histogram.add(part.astype(np.float32))
    return histogram


def test_every_float_activation_without_a_histogram_gets_its_peak_as_its_range():
    net = models.Net()
    x = net.input("input", ["batch", 4])
    doubled = net.op("Mul", x, net.op("Neg", np.float32(2), name="constant"), name="doubled")
    moved = net.op("Reshape", doubled, net.op("Shape", x, name="shape"), name="moved")
    zeros = net.op("Sub", moved, moved, name="zeros")
    branch = net.subgraph(lambda: net.op("Abs", zeros)), net.subgraph(lambda: net.op("Exp", zeros))
    is_large = net.op("Greater", net.op("ReduceMax", x, name="most"), np.float32(1e6))
    chosen = net.op("If", is_large, then_branch=branch[0], else_branch=branch[1], name="chosen")
    model = net.output(net.op("Add", chosen, moved), "y", ["batch", 4]).save("model.onnx")
    data = RANDOM(0).uniform(-1, 1, (70, 4))
    data[-1, 0] = 100
    result = calibrated(model, ["input"], every_activation=True, input=data)
    peaks = {"doubled_out": 200, "moved_out": 200, "most_out": 100, "chosen_out": 1, "y": 199}
    assert result.other_ranges == peaks | {"zeros_out": 1}
    assert list(result.peaks) == ["input"]  # What decides the FP16 graph is the same as without.


def test_the_last_sample_counts_too():
    data = RANDOM(0).uniform(-1, 1, (33, 4))
    data[-1, 0] = 100
    result = calibrated(models.tabular(batch=1), ["input"], input=data)
    assert (result.samples, result.ranges("max")) == (33, {"input": 100})


@pytest.mark.parametrize("thinned", [False, True])
def test_ranges_depend_on_neither_order_nor_batch_size(thinned, monkeypatch):
    if thinned:
        monkeypatch.setattr(statistics, "_VALUES", 1)
        monkeypatch.setattr(statistics, "_VALUES_PER_SAMPLE", 256)
    data = RANDOM(0).standard_t(4, (13, 3, 32, 32)) * np.geomspace(0.1, 9, 13)[:, None, None, None]
    names = ["input", "sum_out"]
    forward = calibrated(models.classifier(), names, input=data)
    assert forward == calibrated(models.classifier(), names, input=data[::-1])
    fours = calibrated(models.classifier(batch=4), names, input=data[::-1])
    for method in METHODS:
        assert fours.ranges(method) == pytest.approx(forward.ranges(method), rel=1e-5)


@pytest.mark.parametrize("row", [[-9, 2, 0, -0.0], [9, -2, 0, 1], [9, 2, 0, 1], [-9, -2, -1, -3]])
def test_a_peak_is_a_magnitude(row):
    assert calibrated(models.tabular(), ["input"], input=[row]).peak("input") == 9


def test_an_all_zero_set_gives_usable_ranges():
    result = calibrated(models.tabular(), ["input", "first_out"], input=np.zeros((5, 4)))
    assert all(0 < amax < math.inf for m in METHODS for amax in result.ranges(m).values())


def test_a_mask_of_minus_infinity_does_not_reach_a_range():
    net = models.Net()
    masked = net.op("Add", net.input("input", ["N", 2]), np.float32([0, -np.inf]), name="masked")
    model = net.output(net.op("Softmax", masked), "y", ["N", 2]).save("model.onnx")
    result = calibrated(model, ["masked_out"], input=np.full((3, 2), 7.0))
    assert [result.ranges(method)["masked_out"] for method in METHODS] == [7] * 4


def test_padding_tokens_have_no_say_in_a_range():
    ids = RANDOM(0).integers(1, 1000, (40, 6))
    mask = np.ones_like(ids)
    short = calibrated(models.encoder(), ["expand_out"], input_ids=ids, attention_mask=mask)
    ids, mask = (np.pad(array, ((0, 0), (0, 50))) for array in (ids, mask))
    padded = calibrated(models.encoder(), ["expand_out"], input_ids=ids, attention_mask=mask)
    for method in METHODS:
        assert padded.ranges(method) == pytest.approx(short.ranges(method), rel=1e-4)


def test_an_id_that_the_model_does_not_know_is_not_quoted():
    ids = np.full((1, 4), 987654)
    with pytest.raises(UsageError, match="cannot run on a batch") as error:
        calibrated(models.encoder(), ["expand_out"], input_ids=ids, attention_mask=ids * 0 + 1)
    assert "987654" not in str(error.value)


def test_memory_does_not_grow_with_the_samples():
    model, peaks = models.classifier(size=64), []
    for count in (20, 20, 400):
        Path(f"set{count}").mkdir(exist_ok=True)
        for index in range(count):
            np.save(f"set{count}/{index}.npy", RANDOM(index).random((3, 64, 64), np.float32))
        files = cleared(model=model, calibration=f"set{count}")
        tracemalloc.start()
        samples = samples_in(files, read_signature(model, "model"), Config())
        # Parsing a header leaves cycles and fills Python's free lists. They would count as held,
        # or not, by when the collector last ran.
        gc.collect()
        collect(files, samples, histograms=["input", "sum_out"], workspace=Path())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


@given(st.lists(st.floats(2**-20, 2**20), min_size=2, max_size=5), st.randoms())
def test_a_histogram_is_the_same_in_any_order(scales, random):
    parts = [RANDOM(n).laplace(size=800) * scale for n, scale in enumerate(scales)]
    first, second = histogram_of(*parts), histogram_of(*random.sample(parts, len(parts)))
    assert [first.range(m) for m in METHODS] == [second.range(m) for m in METHODS]


def test_each_method_cuts_where_its_definition_says():
    values = RANDOM(0).laplace(size=400_000)
    histogram = histogram_of(values)

    def error(amax):
        step = amax / 127
        return np.square(np.clip(np.round(values / step), -127, 127) * step - values).mean()

    assert histogram.range("max") == np.abs(values).max()
    assert histogram.range("percentile") == pytest.approx(
        np.percentile(np.abs(values), 99.99), 0.01
    )
    assert error(histogram.range("mse")) < 1.02 * min(map(error, np.linspace(5, 14, 40)))


def test_entropy_finds_the_least_divergence_of_the_plain_loop():
    values = np.abs(np.append(RANDOM(0).laplace(size=300_000), 31.999))
    counts = np.histogram(values, 4096, (0, 32))[0].astype(float)
    counts[0] = counts[1]

    def divergence(cut):
        reference = counts[:cut].copy()
        reference[-1] += counts[cut:].sum()
        level, filled = np.arange(cut) * 128 // cut, reference > 0
        spread = np.bincount(level, counts[:cut]) / np.maximum(np.bincount(level, filled), 1)
        p, q = reference[filled], np.maximum(spread[level][filled], 1e-3)
        return (p / p.sum() * np.log(p / p.sum() * q.sum() / q)).sum()

    chosen = round(histogram_of(values).range("entropy") * 128)
    assert chosen < 2048
    assert divergence(chosen) < 1.1 * min(map(divergence, range(128, 4096, 16)))


def test_the_cache_is_in_tensorrts_format():
    text = write_cache({"input:0": 1.0})
    assert text == "TRT-100300-EntropyCalibration2\ninput:0: 3c010204\n"
    assert read_cache(text.replace("\n", "\r\n")) == pytest.approx({"input:0": 1.0})


@pytest.mark.parametrize("entry", ["x: 7fc00000", "x: 0", "x 3c010204"])
def test_a_damaged_cache_names_its_line(entry):
    with pytest.raises(UsageError, match="Line 2"):
        read_cache(f"TRT-100300-EntropyCalibration2\n{entry}\n")


@pytest.mark.parametrize(
    ("version", "number"),
    [(None, 100300), ("8.6.1", 8601), ("10.16.1.11", 101601), ("10.0", 100000)],
)
def test_the_cache_s_header_spells_a_version_as_that_tensorrt_does(version, number):
    assert write_cache({}, version=version) == f"TRT-{number}-EntropyCalibration2\n"

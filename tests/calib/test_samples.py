import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.data import fed, inputs_of, samples_of, settings, signature
from trtguard.core.errors import UsageError

ROWS = signature(input=("batch", 4))
PATIENTS = signature(image=("batch", 1, 8, 8), age=("int64", "batch"))


def rows(count):
    return np.arange(count * 4, dtype=np.float32).reshape(count, 4)


@pytest.mark.parametrize("batch", [1, 8, "batch"])
def test_no_sample_is_lost_whatever_the_batch(batch):
    np.save("calib.npy", rows(33))
    samples = samples_of("calib.npy", signature(input=(batch, 4)))
    seen = [b.feeds["input"][: b.count].copy() for b in samples.batches(5)]
    assert samples.count == 33
    assert np.array_equal(np.concatenate(seen), rows(33))


def test_a_fixed_batch_is_filled_with_the_last_sample():
    np.save("calib.npy", rows(3))
    (feeds,) = fed(samples_of("calib.npy", signature(input=(4, 4))))
    assert np.array_equal(feeds["input"], rows(3)[[0, 1, 2, 2]])


@pytest.mark.parametrize(
    ("shape", "count"),
    [((1, 8, 8), 1), ((5, 1, 8, 8), 5), ((3, 2, 1, 8, 8), 6), ((5, 8, 8), 5), ((8, 8), 1)],
)
def test_an_array_may_hold_one_sample_several_or_batches(shape, count):
    np.save("calib.npy", np.ones(shape))
    (feeds,) = fed(samples_of("calib.npy", signature(x=("batch", 1, 8, 8))))
    assert (feeds["x"].shape, feeds["x"].dtype) == ((count, 1, 8, 8), np.float32)


def test_arrays_are_bound_by_name_and_integers_stay_integers():
    np.savez("calib.npz", label=np.zeros(8), age=np.arange(8), image=np.ones((8, 1, 8, 8)))
    (feeds,) = fed(samples_of("calib.npz", PATIENTS))
    assert feeds["age"].dtype == np.int64
    assert feeds["age"].tolist() == list(range(8))
    assert feeds["image"].min() == 1


def test_a_missing_array_is_named():
    np.savez("calib.npz", image=np.ones((8, 1, 8, 8)), ages=np.arange(8))
    with pytest.raises(UsageError, match='no array for the input "age"; it has "image" and "ages"'):
        samples_of("calib.npz", PATIENTS)


def test_a_short_input_is_named():
    np.savez("calib.npz", image=np.ones((8, 1, 8, 8)), age=np.arange(7))
    with pytest.raises(UsageError, match='8 for "image", 7 for "age"'):
        samples_of("calib.npz", PATIENTS)


def test_files_whose_counts_cancel_out_do_not_pair_the_wrong_samples():
    Path("calib").mkdir()
    np.savez("calib/a.npz", image=np.ones((3, 1, 8, 8)), age=np.arange(2))
    np.savez("calib/b.npz", image=np.ones((2, 1, 8, 8)), age=np.arange(3))
    with pytest.raises(UsageError, match=r'a\.npz .* 3 for "image", 2 for "age"'):
        samples_of("calib", PATIENTS)


def test_inputs_pair_up_by_folder_and_file_name_in_natural_order():
    Path("calib/image").mkdir(parents=True)
    for index in range(12):
        Image.new("L", (8, 8), index).save(f"calib/image/scan{index}.png")
    np.save("calib/age.npy", np.arange(12))
    (feeds,) = fed(samples_of("calib", PATIENTS, settings(preprocess="raw")))
    assert feeds["image"][:, 0, 0, 0].tolist() == feeds["age"].tolist()


def test_a_lone_input_takes_the_arrays_that_fit_it():
    np.savez_compressed("calib.npz", x_train=rows(6), y_train=np.arange(6))
    assert samples_of("calib.npz", ROWS).count == 6


def test_labels_that_happen_to_fit_are_no_sample():
    np.savez("calib.npz", x=rows(4), y=np.arange(4))
    assert samples_of("calib.npz", ROWS).count == 4


def test_a_wrong_shape_names_the_file_and_both_shapes():
    np.save("calib.npy", np.ones((5, 8, 8, 3), np.float32))
    with pytest.raises(UsageError, match=r"calib\.npy .* 5x8x8x3, .*\[batch, 3, 8, 8\]"):
        samples_of("calib.npy", signature(x=("batch", 3, 8, 8)))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_sample_that_is_not_finite_is_named(value):
    data = rows(6).astype(np.float64)
    data[3, 1] = value
    np.save("calib.npy", data)
    with pytest.raises(UsageError, match=r"calib\.npy: sample 3 "):
        samples_of("calib.npy", ROWS)


def test_fractions_are_not_cut_off_for_an_integer_input():
    np.save("calib.npy", [1.0, 2.5])
    with pytest.raises(UsageError, match=r"sample 1 .* cannot hold"):
        samples_of("calib.npy", signature(age=("int64", "batch")))


def test_an_empty_array_is_no_calibration_set():
    np.save("calib.npy", rows(0))
    with pytest.raises(UsageError, match="holds no sample"):
        samples_of("calib.npy", ROWS)


def test_samples_of_several_sizes_never_share_a_batch():
    Path("calib").mkdir()
    for index, sides in enumerate([(16, 16), (24, 32), (16, 16), (32, 32)]):
        np.save(f"calib/{index}.npy", np.ones((1, *sides), np.float32))
    samples = samples_of("calib", signature(x=("N", 1, "H", "W")))
    shapes = [feeds["x"].shape for feeds in fed(samples)]
    assert shapes == [(2, 1, 16, 16), (1, 1, 24, 32), (1, 1, 32, 32)]
    assert (samples.shapes()["x"].min, samples.shapes()["x"].max) == (
        (1, 1, 16, 16),
        (1, 1, 32, 32),
    )


def test_a_sample_that_is_read_in_runs_is_put_together_again():
    volume = np.random.default_rng(0).random((80, 256, 256), np.float32)
    np.save("calib.npy", volume)
    (feeds,) = fed(samples_of("calib.npy", signature(x=("N", 1, "D", "H", "W"))))
    assert np.array_equal(feeds["x"][0, 0], volume)


def test_a_subset_follows_its_seed():
    np.save("calib.npy", rows(100))
    first, again, other = (
        fed(samples_of("calib.npy", ROWS, settings(samples=10, seed=seed)))[0]["input"][
            :, 0
        ].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len(set(first)) == 10


def test_a_constant_needs_no_data():
    np.save("calib.npy", rows(2))
    config = settings({"scale": {"value": [1, 2]}})
    model = signature(input=("batch", 4), scale=("batch", 2))
    assert fed(samples_of("calib.npy", model, config))[0]["scale"].tolist() == [[1, 2], [1, 2]]


def test_a_batch_is_zeroed_once_the_next_is_asked_for():
    np.save("calib.npy", rows(2) + 1)
    kept = [(batch, batch.feeds["input"]) for batch in samples_of("calib.npy", ROWS).batches(1)]
    assert [(batch.feeds, array.any()) for batch, array in kept] == [({}, False)] * 2


def test_safetensors_hdf5_raw_files_and_archives_give_the_same_samples():
    import h5py
    from safetensors.numpy import save_file

    save_file({"input": rows(5)}, "a.safetensors")
    with h5py.File("a.h5", "w") as file:
        file["group/input"] = rows(5)
    rows(5).tofile("a.bin")
    np.save("a.npy", rows(5))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.npy", "data/a.npy")
    config = settings().override(scan={"raw": [{"shape": [4]}]})
    for name in ("a.safetensors", "a.h5", "a.bin", "a.zip"):
        assert np.array_equal(fed(samples_of(name, ROWS, config))[0]["input"], rows(5)), name


def test_settings_for_an_unknown_input_are_refused():
    with pytest.raises(UsageError, match='"imgae", but the model has "image" and "age"'):
        inputs_of(PATIENTS, settings({"imgae": {"mean": 0.5}}))

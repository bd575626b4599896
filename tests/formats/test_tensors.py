"""npy, safetensors, HDF5 and raw tensors."""

import pickle
import tracemalloc
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from safetensors import numpy as safetensors

from tests.support.containers import COLOUR, GREY, hdf5, npy, picture, written, zipped
from trtguard.core.config.scan import RawLayout
from trtguard.formats.items import Column, Picture, Tensor
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions

ADDRESS = "marta.vogel@klinik-nord.de"


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.pkl", pickle.dumps(Trap(), 0)),
        ("a.dat", pickle.dumps(Trap(), 2)),
        ("a.npy", pickle.dumps(Trap(), 5)),
        ("a.pt", zipped({"archive/data.pkl": pickle.dumps(Trap(), 2)})),
        ("a.npy", npy(np.array([Trap()]))),
    ],
    ids=["protocol 0", "protocol 2", "protocol 5", "PyTorch", "object array"],
)
def test_pickles_are_never_run(contents, name, data):
    assert "run code" in contents(name, data).reasons[0]
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("dtype", ["?", ">i2", "u8", "f2", ">f8"])
def test_arrays_keep_their_values_in_native_byte_order(contents, dtype):
    (tensor,) = contents("a.npy", npy(GREY.astype(dtype))).of(Tensor)
    assert np.array_equal(tensor.array, GREY.astype(dtype))
    assert tensor.array.dtype.isnative


def test_the_arrays_of_an_npz_keep_their_names(contents):
    data = written(lambda file: np.savez(file, image=GREY, age=np.int64(3), none=np.zeros((0, 3))))
    shapes = {tensor.name: tensor.array.shape for tensor in contents("a.npz", data).of(Tensor)}
    assert shapes == {"image": GREY.shape, "age": ()}


def test_the_fields_of_records_are_context(contents):
    records = np.array([("Rose", 13800138000)], [("patient_name", "U9"), ("电话", "i8")])
    with pytest.warns(UserWarning, match="format 3.0"):
        found = contents("a.npy", npy(records))
    assert found.column("patient_name") == ["Rose"]
    assert [item.context for item in found.holding("13800138000")] == ["电话"]


@pytest.mark.parametrize("kind", ["npy", "npz", "safetensors", "h5"])
def test_a_large_array_is_read_in_runs_in_little_memory(kind):
    array, path = np.zeros((100, 4, 256, 256), np.float32), Path(f"a.{kind}")
    array[-1] = 1
    writers = {
        "npy": np.save,
        "npz": np.savez,
        "safetensors": lambda path, array: safetensors.save_file({"a": array}, path),
        "h5": lambda path, array: path.write_bytes(hdf5(lambda root: root.update(a=array))),
    }
    writers[kind](path, array)
    tracemalloc.start()
    tensors = (item for item in read(path, ReadOptions()) if isinstance(item, Tensor))
    runs = [(run.first_row, len(run.array), run.total_rows, run.array.max()) for run in tensors]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert runs[-1] == (96, 4, 100, 1)
    assert sum(run[1] for run in runs) == 100
    assert peak < array.nbytes * 0.6


def test_a_header_that_promises_too_much_is_refused(contents):
    data = npy(GREY).replace(b"(24, 32), }      ", b"(24, 99999999), }")
    assert contents("a.npy", data).reasons


def test_a_file_stored_as_an_array_of_bytes_is_opened(contents):
    assert contents("a.npy", npy(np.frombuffer(picture("JPEG"), np.uint8))).of(Picture)


def test_bfloat16_is_widened(contents):
    data = safetensors.save({"a": GREY.astype(ml_dtypes.bfloat16)})
    (tensor,) = contents("a.safetensors", data).of(Tensor)
    assert tensor.array.dtype == np.float32
    assert np.array_equal(tensor.array, GREY)


def test_a_raw_file_needs_its_shape(contents):
    data = np.stack([COLOUR, COLOUR]).astype("<f4").tobytes()
    assert "[[scan.raw]]" in contents("a.bin", data).reasons[0]
    (tensor,) = contents("a.bin", raw=(RawLayout(shape=COLOUR.shape),)).of(Tensor)
    assert np.array_equal(tensor.array[1], COLOUR)
    assert "whole number" in contents("a.bin", raw=(RawLayout(shape=(7, 7)),)).reasons[0]


def _pictures(root):
    cells = root.create_dataset("photos", (2,), h5py.vlen_dtype(np.uint8))
    cells[0] = cells[1] = np.frombuffer(picture("JPEG"), np.uint8)


def test_pictures_in_hdf5_cells_are_opened(contents):
    found = contents("a.h5", hdf5(_pictures))
    assert (len(found.of(Picture)), found.reasons) == (2, [])


def test_hdf5_of_every_usual_shape_is_read_once_and_whole(contents):
    def fill(root):
        root["ward/patient_name"] = [f"Rose {n:03}" for n in range(3000)]
        root["ward/loop"], root["alias"] = root["ward"], h5py.SoftLink("/ward")
        root["scalar"], root["empty"], root["title"] = 3, h5py.Empty("f"), "A long enough title"
        root["records"] = np.array([(b"Lily", 3)], [("name", "S8"), ("age", "i4")])
        root.create_dataset("image", data=COLOUR, chunks=(2, 2, 3), compression="lzf")
        root["image"].attrs.update(mean=[0.5, 0.4], classes=["tabby cat", "tiger cat"])

    found = contents("a.h5", hdf5(fill, userblock_size=512))
    assert len(found.column("ward/patient_name")) == 3000
    assert found.column("name") == ["Lily"]
    assert len(found.holding("Rose 001")) == len(found.holding("tabby")) == 1
    assert not found.reasons


@pytest.mark.parametrize("value", [[ADDRESS], np.array([ADDRESS.encode()])], ids=["heap", "fixed"])
def test_text_that_was_deleted_from_hdf5_is_read(contents, value):
    contents("a.h5", hdf5(lambda root: root.update(to=value, z=GREY)))
    with h5py.File("a.h5", "a") as root:
        del root["to"]
    assert contents("a.h5").holding(ADDRESS)


def test_hdf5_with_a_deleted_picture_is_not_scanned(contents):
    contents("a.h5", hdf5(lambda root: root.update(a=np.ones((224, 224, 3), "u1"), z=GREY)))
    with h5py.File("a.h5", "a") as root:
        del root["a"]
    assert "h5repack" in contents("a.h5").reasons[0]


def test_hdf5_from_pandas_is_not_called_damaged(contents):
    def flag(root):
        one_bit = h5py.h5t.decode(h5py.h5t.STD_B8LE.encode()[:-2] + b"\1\0")
        h5py.h5a.create(root.id, b"transposed", one_bit, h5py.h5s.create(h5py.h5s.SCALAR))

    assert "pandas" in contents("a.h5", hdf5(flag)).reasons[0]


def test_hdf5_data_in_another_file_is_not_followed(contents):
    Path("other.h5").write_bytes(hdf5(lambda root: root.update(to=[ADDRESS])))
    found = contents("a.h5", hdf5(lambda root: root.update(a=h5py.ExternalLink("other.h5", "to"))))
    assert "another file" in found.reasons[0]
    assert not any(column.sample for column in found.of(Column))


def test_an_hdf5_data_set_far_larger_than_its_file_is_refused(contents):
    data = hdf5(lambda root: root.create_dataset("a", (10**6, 10**6), "f4", chunks=(10, 10)))
    assert "expansion" in contents("a.h5", data).reasons[0]

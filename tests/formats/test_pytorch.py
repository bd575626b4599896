"""PyTorch's files are read as data, and nothing that they name is run."""

import pickle
import sys
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.saved_tensors import Raw, torch_file
from trtguard.formats.items import Tensor

ADDRESS = "marta.vogel@klinik-nord.de"
WRITTEN = Path(__file__).parent / "written"
T = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
both_containers = pytest.mark.parametrize("legacy", [False, True])


def samples(found):
    return [(tensor.name, tensor.array) for tensor in found.of(Tensor) if tensor.sample]


@pytest.mark.parametrize("name", ["torch.pt", "torch-legacy.pt"])
def test_what_pytorch_wrote_is_read_as_it_was_saved(contents, name):
    found = contents(WRITTEN / name)
    arrays = dict(samples(found))
    expected = {
        "views.turned": T.T,
        "views.cut": T[1, :, 1::2],
        "views.expanded": np.tile(T[0, 0], (3, 1)),
        "views.one": T[1, 2, 3],
        "views.negated": -T,
        "types.bool": T > 0,
        "types.complex64": np.stack([T, 0 * T], -1),
        "types.float8_e4m3fn": T.astype(ml_dtypes.float8_e4m3fn).astype(np.float32),
        "types.float8_e5m2": T.astype(ml_dtypes.float8_e5m2).astype(np.float32),
        "state.running_var": np.ones(2),
    }
    plain = [key for key in arrays if key not in expected and not key.startswith("state")]
    assert len(plain) == 15
    for key, array in (expected | dict.fromkeys(plain, T)).items():
        assert np.array_equal(arrays[key], array), key
    assert found.holding(ADDRESS)
    assert not found.reasons


X, Y = T.copy(), np.array([0, 1])


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (X, [""]),
        ([X, X + 1], ["", ""]),
        ((X, Y), ["first", "second"]),
        ((X, X + 1), ["first", "second"]),
        ((X[:1], X[1:]), ["", ""]),
        ((X, X + 1, X + 2), [""] * 3),
        ((Y, Y + 1, Y + 2), ["first", "second", "third"]),
        (tuple(Y + n for n in range(5)), [""] * 5),
        ([[X, Y], [X, Y]], ["first", "second"] * 2),
        (((X, Y), (X, Y)), ["first", "second"] * 2),
        ([[Y, Y + 1], [Y, Y + 1]], ["first", "second"] * 2),
        ([{"ids": Y, "mask": Y}] * 2, ["ids", "mask", "ids", "mask"]),
        (({"ids": Y}, {"ids": Y}), ["ids", "ids"]),
        ({"train": {"x": [X, X]}, "ids": [[1, 2], [3, 4]]}, ["train.x", "train.x", "ids"]),
    ],
)
def test_keys_and_the_fields_of_a_sample_name_its_tensors(contents, value, names):
    assert [name for name, _ in samples(contents("a.pt", torch_file(value)))] == names


@both_containers
def test_single_values_are_columns_under_their_keys(contents, legacy):
    rows = [{"mrn": "A1", "age": 40}, {"mrn": None, "age": 7.5}]
    found = contents("a.pt", torch_file(rows, legacy=legacy))
    assert (found.column("mrn"), found.column("age")) == (["A1", None], ["40", "7.5"])


steps = st.builds(slice, st.integers(0, 2), st.integers(3, 7), st.integers(1, 3))


@given(st.tuples(steps, steps, steps | st.integers(0, 2)), st.booleans(), st.booleans())
def test_a_view_is_the_sample_and_all_of_its_storage_is_scanned(contents, cut, turned, legacy):
    whole = np.arange(7 * 5 * 6).reshape(7, 5, 6)
    view = whole[cut].T if turned else whole[cut]
    found = contents("a.pt", torch_file(view, legacy=legacy))
    ((_, array),) = samples(found)
    assert np.array_equal(array, view)
    assert {number for array in found.arrays for number in array.flat} == {*whole.flat}


@pytest.mark.parametrize("cut", [0, slice(2), slice(0, 6, 5), (slice(1), ..., slice(9))])
def test_the_rest_of_a_storage_keeps_the_shape_of_its_pictures(contents, cut):
    found = contents("a.pt", torch_file(np.zeros((6, 3, 20, 30), np.uint8)[cut]))
    assert {item.array.shape[-2:] for item in found.of(Tensor) if not item.sample} == {(20, 30)}


@pytest.mark.parametrize("dtype", [np.int32, np.float16, ml_dtypes.bfloat16, np.complex64])
def test_big_endian_and_compressed_archives_give_the_same_values(contents, dtype):
    value = T.astype(dtype)
    (expected,) = contents("a.pt", torch_file(value)).arrays
    for options in ({"byteorder": "big"}, {"method": zipfile.ZIP_DEFLATED}):
        assert np.array_equal(contents("a.pt", torch_file(value, **options)).arrays[0], expected)


@pytest.mark.parametrize("turned", [False, True])
def test_a_large_tensor_comes_in_runs(contents, turned):
    whole = np.arange(3_000_000, dtype=np.float32).reshape(50, 200, 300)
    view = whole.T if turned else whole
    runs = contents("a.pt", torch_file(view)).arrays
    assert len(runs) > 1
    assert np.array_equal(np.concatenate(runs), view)


@both_containers
@pytest.mark.parametrize(
    "instructions",
    [
        b"cos\nmkdir\n(Vran\ntR",
        b"(Vran\nios\nmkdir\n",
        b"(cos\nmkdir\nVran\no",
        b"cbuiltins\neval\n(V__import__('os').mkdir('ran')\ntR",
        b"cthis\nd\n",
        b"cthis\nModel\n)\x81}b",
    ],
)
def test_nothing_that_the_pickle_names_is_imported_or_called(contents, instructions, legacy):
    found = contents("a.pt", torch_file([Raw(instructions), ADDRESS], legacy=legacy))
    assert not Path("ran").exists() and "this" not in sys.modules
    assert "could run code" in found.reasons[0]
    assert found.holding(ADDRESS)


def test_a_value_under_a_repeated_key_is_still_scanned(contents):
    repeated = Raw(f"}}(Vnote\nV{ADDRESS}\nVnote\nVfine\nu".encode())
    assert contents("a.pt", torch_file(repeated)).holding(ADDRESS)


def laughs():
    value = ["a"]
    for _ in range(60):
        value = [value, value]
    return Raw(pickle.dumps(value, 2)[2:-1])


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (laughs(), "expansion"),
        (np.broadcast_to(T[0, 0, :1], (1 << 20, 1 << 20)), "expansion"),
        (Raw(b"Nr\xff\xff\xff\x7f"), "damaged"),  # The loader would make room for this memo.
        (Raw(b"\x8e" + (1 << 33).to_bytes(8, "little")), "damaged"),
        (Raw(b"(" + b"]" * 20_000 + b"l"), "memory_mb"),
        (Raw(b"]" * 3000 + b"a" * 2999), "nested too deep"),
    ],
    ids=["shared lists", "strides", "memo", "bytes", "many lists", "deep lists"],
)
def test_a_bomb_is_refused_before_memory_is_taken(contents, value, reason):
    data = torch_file(value)
    contents("warm.pt", torch_file(T))
    tracemalloc.start()
    found = contents("a.pt", data, memory_mb=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reason in found.reasons[0]
    assert peak < 8 << 20


def test_a_tensor_cannot_reach_outside_its_storage(contents):
    view = np.lib.stride_tricks.as_strided(np.zeros(4, np.float32), (4,), (40,))
    found = contents("a.pt", torch_file(view, legacy=True) + bytes(400))
    assert "damaged" in found.reasons[0]
    assert not samples(found)


def test_a_changed_byte_fails_the_checksum(contents):
    data = torch_file(T).replace(T.tobytes(), (T + 1).tobytes())
    assert "damaged" in contents("a.pt", data).reasons[0]


def test_other_members_of_the_archive_are_scanned_and_torchscript_is_refused(contents):
    Path("a.pt").write_bytes(torch_file(T))
    with zipfile.ZipFile("a.pt", "a") as archive:
        archive.writestr("archive/extra/note.txt", ADDRESS)
    assert not contents("a.pt").holding(ADDRESS)[0].sample
    with zipfile.ZipFile("a.pt", "a") as archive:
        archive.writestr("archive/constants.pkl", pickle.dumps(()))
    assert "Export it as ONNX" in contents("a.pt").reasons[0]

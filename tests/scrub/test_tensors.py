import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import safetensors.numpy

from tests.support import pictures
from trtguard.core.config import Config
from trtguard.scrub.copy import make_scrubber

ADDRESS = "marta.vogel@klinikum.de"


def batch():
    photos = pictures.still_life(128, 128), pictures.portrait(128)
    return np.stack([pictures.normalised(photo) for photo in photos]).copy()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("shape", [(2, 3, 128, 128), (2, -1)])
def test_only_the_face_changes_in_a_batch(scrubbed, shape):
    array = batch().reshape(shape)
    copy = np.load(io.BytesIO(scrubbed(npy(array))))
    assert (copy.shape, copy.dtype) == (array.shape, array.dtype)
    assert np.array_equal(copy[0], array[0])
    assert 0.02 < np.mean(copy[1] != array[1]) < 0.25


def test_strings_records_and_long_numbers_are_scrubbed_in_an_npz(scrubbed):
    records = np.array([("Qwyx", 0.5)], [("patient_name", "U4"), ("dose", "f4")])
    np.savez(file := io.BytesIO(), to=[ADDRESS, "x"], records=records, card=[4012888888881881])
    copy = np.load(io.BytesIO(scrubbed(file.getvalue(), "a.npz")))
    assert copy["to"].tolist() == ["[REDACTED]", "x"]
    assert copy["records"].tolist() == [("[REDACTED]", 0.5)]
    assert copy["card"].tolist() == [0]


def test_text_stored_as_bytes_is_overwritten(scrubbed):
    codes = np.frombuffer(f"mail {ADDRESS} now".encode(), np.uint8)
    assert np.load(io.BytesIO(scrubbed(npy(codes)))).tobytes() == b"mail " + b"*" * 23 + b" now"


def test_the_tokens_of_a_value_become_padding():
    tokenizer = pictures.word_pieces("tokenizer.json")
    ids = pictures.token_ids(tokenizer, f"please mail {ADDRESS} today", "the weather was good")
    scrubber = make_scrubber(Config().override(data={"tokenizer": Path("tokenizer.json")}))
    copy = np.load(io.BytesIO(scrubber.scrub(npy(ids))))
    assert [tokenizer.decode(row) for row in copy] == ["please mail today", "the weather was good"]


def test_raw_numbers_are_scrubbed_by_their_stated_shape():
    scrubber = make_scrubber(Config().override(scan={"raw": [{"shape": (3, 128, 128)}]}))
    copy = np.frombuffer(scrubber.scrub(batch().tobytes(), "a.bin"), np.float32)
    assert 0.01 < np.mean(copy != batch().ravel()) < 0.15


def test_safetensors_keep_their_harmless_metadata(scrubbed):
    data = safetensors.numpy.save({"x": batch()}, {"format": "pt", "contact": ADDRESS})
    copy = scrubbed(data)
    assert b'"format": "pt"' in copy
    assert np.array_equal(safetensors.numpy.load(copy)["x"][0], batch()[0])


def test_hdf5_keeps_its_groups_and_leaves_nothing_in_free_space(scrubbed):
    with h5py.File(file := io.BytesIO(), "w") as store:
        store["train/images"] = batch()
        store["train/notes"] = [f"mail {ADDRESS}", "fine"]
        store["train"].attrs.update(contact=ADDRESS, size=2)
    data = scrubbed(file.getvalue())
    assert b"vogel" not in data
    with h5py.File(io.BytesIO(data)) as copy:
        assert dict(copy["train"].attrs) == {"contact": "[REDACTED]", "size": 2}
        assert copy["train/notes"].asstr()[:].tolist() == ["[REDACTED]", "fine"]


def test_nifti_loses_its_notes_and_keeps_its_voxels_and_scaling(scrubbed):
    voxels = np.stack([pictures.radiograph(64) / 7] * 3, axis=-1)
    image = nibabel.Nifti1Image(voxels, np.diag([2, 2, 5, 1]), dtype=np.int16)
    image.header["descrip"] = "VOGEL^MARTA"
    data = image.to_bytes()
    copy = nibabel.Nifti1Image.from_bytes(
        gzip.decompress(scrubbed(gzip.compress(data), "a.nii.gz"))
    )
    assert copy.header["descrip"] == b""
    assert np.array_equal(copy.affine, image.affine)
    assert np.array_equal(copy.get_fdata(), nibabel.Nifti1Image.from_bytes(data).get_fdata())


def test_members_of_nested_archives_are_scrubbed_and_renamed_in_their_order(scrubbed):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr(f"{ADDRESS}.txt", f"mail {ADDRESS}")
    with tarfile.open(fileobj=(outer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in (("b.zip", inner.getvalue()), ("a.cls", b"3")):
            entry = tarfile.TarInfo(name)
            entry.size, entry.uname = len(data), "mvogel"
            archive.addfile(entry, io.BytesIO(data))
    with tarfile.open(fileobj=io.BytesIO(scrubbed(outer.getvalue(), "a.tar.gz"))) as copy:
        assert [(member.name, member.uname) for member in copy] == [("b.zip", ""), ("a.cls", "")]
        with zipfile.ZipFile(copy.extractfile("b.zip")) as archive:
            (name,) = archive.namelist()
            assert name.startswith("pseudonym-") and name.endswith(".txt")
            assert archive.read(name) == b"mail [REDACTED]"

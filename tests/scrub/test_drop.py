"""`scrub --drop` leaves out what has a finding, and keeps the rest as it was."""

import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import safetensors.numpy
from openpyxl.comments import Comment
from pyarrow import feather, parquet

from tests.support import pictures
from tests.support.scans import write
from tests.support.scrubbers import OneFileRuns, scrubber
from tests.support.table_layouts import LAYOUTS
from trtguard.core.config import Config
from trtguard.formats.tfrecord.framing import framed
from trtguard.scan.rules import RULES
from trtguard.scrub.drop.partners import samples_among

ADDRESS = "marta.vogel@klinikum.de"
NOTES = ["stable", f"mail {ADDRESS}", "better"]


def left(data, name):
    return scrubber().drop(data, name).data


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


# What stands between « and » goes.
TEXTS = {
    "a.csv": f'Ward 3\r\n\r\ndose;note\r\n0,50;"größer"\r\n«1;"see\r\n{ADDRESS}"\r\n»007; x',
    "headless.csv": f"«{ADDRESS},north\n»none,south\nnone,east\n",
    "a.tsv": f"dose\tnote\n1\tfine\n«2\t{ADDRESS}\n»",
    "table.txt": f"| dose | note |\n|---|---|\n| 1 | fine |\n«| 2 | {ADDRESS} |\n»| 3 | good |\n",
    "prompts.txt": f"What is a prime?\n«Write to {ADDRESS} today.\n»Name a größer fish.\n",
    "a.jsonl": f'«{{"t": "{ADDRESS}"}}\r\n»{{"t":"\\u00e9",  "n":1.50}}\r\n{{"t": "x"}}\r\n',
    "broken.jsonl": f'{{"t": "a",}}\n«{{"t": "{ADDRESS}"}}\n»{{"t": "b"}}\n',
    "flat.json": f'[{{"t":"a"}},«{{"t":"{ADDRESS}"}},»{{"t":"b"}}]',
    "key.json": f'[{{"t":"a"}},«{{"{ADDRESS}":1}},»{{"t":"b"}}]',
    "last.json": f'{{"v": 1, "data": [\n  {{"t": "a"}}«,\n  {{"t": "{ADDRESS}"}}»\n]}}\n',
    "lists.json": f'{{"to": ["a", «"{ADDRESS}", »"b"], "n": [1, «2, »3]}}',
    "rows.json": f'[["to", "n"], «["{ADDRESS}", 1], »["a", 2], ["b", 3]]',
    "columns.json": f'{{"to": {{«"0": "{ADDRESS}", »"1": "a"}}, "n": {{«"0": 5, »"1": 6}}}}',
    "repeat.csv": "n,patient_name,note\n«1,Tove Qwyxen,ok\n2,,ask qwyxen\n»3,,fine\n",
}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "utf-8") for name in TEXTS),
        *(("a.csv", encoding) for encoding in ("utf-16", "cp1252")),
        *((name, "utf-8-sig") for name in ("headless.csv", "a.jsonl")),
    ],
)
def test_the_other_records_of_a_text_stay_byte_for_byte(name, encoding):
    parts = TEXTS[name].replace("»", "«").split("«")
    assert left("".join(parts).encode(encoding), name) == "".join(parts[::2]).encode(encoding)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("note.txt", f"Ward: 3\nContact: {ADDRESS}\nFinding: a rare tumour\n"),
        ("letter.txt", f"Good morning.\n\nWrite to {ADDRESS}.\n\nThe tumour is rare.\n"),
        ("readme.md", f"# Data\nAsk {ADDRESS}.\nIt is large.\n"),
        ("form.csv", f"field,value\nemail,{ADDRESS}\nweight,71\n"),
        ("header.csv", f"day,{ADDRESS}\n1,2.5\n2,3.5\n"),
        ("record.json", json.dumps({"to": ADDRESS, "tags": ["a long tag", "a longer tag"] * 9})),
        ("a.yaml", f"to: {ADDRESS}\nsize: 3\n"),
    ],
)
def test_a_document_goes_whole(name, text):
    assert left(text.encode(), name) is None


@pytest.mark.parametrize("name", [name for name in LAYOUTS if "below" not in name])
def test_nothing_is_left_of_a_table_of_patients_in_any_layout(name):
    assert left(LAYOUTS[name], name) is None


@pytest.mark.parametrize(
    ("save", "load"),
    [(parquet.write_table, parquet.read_table), (feather.write_feather, feather.read_table)],
)
def test_a_typed_table_loses_rows_with_a_value_or_a_face(save, load):
    still, face = (
        pictures.encoded(p) for p in (pictures.still_life(64, 64), pictures.portrait(128))
    )
    notes = pa.array([*NOTES, "well"]).dictionary_encode()
    table = pa.table({"note": notes, "n": range(4), "image": [still, still, face, still]})
    save(table, file := io.BytesIO())
    data = left(file.getvalue(), "a")
    copy = load(io.BytesIO(data))
    assert copy.schema == table.schema
    assert copy.to_pylist() == table.take([0, 3]).to_pylist()
    assert ADDRESS not in str(copy["note"].chunk(0).dictionary)


def test_a_workbook_loses_rows_comments_and_its_author():
    book = openpyxl.Workbook()
    book.properties.creator = "Marta Vogel"
    for sheet, notes in ((book.active, NOTES * 2), (book.create_sheet(), ["a", "b"])):
        for row in [("dose", "note"), *enumerate(notes)]:
            sheet.append(row)
    book.active["A2"].comment = Comment("checked", "Marta Vogel")
    copy = openpyxl.load_workbook(io.BytesIO(left(saved(book.save), "a.xlsx")))
    assert [[row[0] for row in sheet.values] for sheet in copy] == [
        ["dose", 0, 2, 3, 5],
        ["dose", 0, 1],
    ]
    assert copy.properties.creator != "Marta Vogel" and not copy.active["A2"].comment


def test_the_other_tfrecord_records_stay_byte_for_byte():
    records = [framed(note.encode()) for note in NOTES]
    assert left(b"".join(records), "a.tfrecord") == records[0] + records[2]


def _hdf5(file, **arrays):
    with h5py.File(file, "w") as root:
        root.attrs["version"] = 2
        root.update(arrays)


def _loaded(name, data):
    if name == "a.h5":
        with h5py.File(io.BytesIO(data)) as root:
            assert root.attrs["version"] == 2
            return {key: root[key][()] for key in root}
    return dict(np.load(io.BytesIO(data))) if name == "a.npz" else safetensors.numpy.load(data)


@pytest.mark.parametrize("name", ["a.npz", "a.h5", "a.safetensors"])
def test_the_arrays_of_one_file_stay_aligned(name):
    photos = np.stack([pictures.still_life(128, 128), pictures.portrait(128)] * 2)[:3]
    arrays = {"x": photos, "y": np.arange(3), "mean": np.float32([0.5, 0.25])}
    save = np.savez_compressed if name == "a.npz" else _hdf5
    data = safetensors.numpy.save(arrays) if "safe" in name else saved(save, **arrays)
    expected = arrays | {"x": photos[::2], "y": np.array([0, 2])}
    np.testing.assert_equal(_loaded(name, left(data, name)), expected)


def test_an_array_that_is_one_sample_goes_whole():
    assert left(saved(np.save, pictures.portrait(128)), "a.npy") is None
    assert left(saved(np.save, np.frombuffer(NOTES[1].encode() * 3, np.uint8)), "a.npy") is None


def test_an_archive_loses_members_with_the_rest_of_their_samples():
    members = {"0.txt": b"fine", "0.cls": b"3", "1.txt": ADDRESS.encode(), "1.cls": b"4"}
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr(f"{ADDRESS}.txt", "fine")
        archive.writestr("a.csv", f"n,to\n1,{ADDRESS}\n2,none\n")
    with tarfile.open(fileobj=(outer := io.BytesIO()), mode="w") as archive:
        for name, data in (members | {"b.zip": inner.getvalue()}).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    remainder = scrubber().drop(gzip.compress(outer.getvalue()), "a.tar.gz")
    assert remainder.dropped == {"member": 3, "row": 1}
    with tarfile.open(fileobj=io.BytesIO(remainder.data)) as copy:
        assert copy.getnames() == ["0.txt", "0.cls", "b.zip"]
        with zipfile.ZipFile(copy.extractfile("b.zip")) as archive:
            assert {n: archive.read(n) for n in archive.namelist()} == {"a.csv": b"n,to\n2,none\n"}


def test_a_data_set_stays_whole_without_what_was_dropped(trtguard):
    still = pictures.encoded(pictures.still_life(64, 64))
    coco = {
        "images": [{"id": 7, "file_name": "1.png"}, {"id": 8, "file_name": "2.png"}],
        "annotations": [{"id": 1, "image_id": 7}, {"id": 2, "image_id": 8}],
    }
    kept = {
        "train/images/2.png": still,
        "train/labels/2.txt": b"0 0.5 0.5 0.1 0.1\n",
        "val/1.png": still,
        "README.md": b"Start with train/images/1.png.\n",
    }
    files = kept | {
        "train/images/1.png": pictures.encoded(pictures.portrait(128)),
        "train/labels/1.txt": b"1 0.5 0.5 0.1 0.1\n",
        "train/coco.json": json.dumps(coco),
        "list.txt": "train/images/1.png 0\nval/1.png 1\ntrain/images/2.png 1\n",
        "labels.csv": "file,y\n.\\train\\images\\1.png,0\nval/1.png,1\n",
        "x.npy": saved(np.save, np.array(NOTES)),
        "y.npy": saved(np.save, np.arange(3)),
        "scan.dcm": pictures.dicom(PatientName="Vogel^Marta"),
        f"{ADDRESS}/a.txt": "stable\n",
    }
    for name, data in files.items():
        write(f"set/{name}", data)
    before = contents("set")
    run = trtguard("scrub", "set", "--out", "copy", "--drop")
    assert run.code == 0, run.output
    assert contents("set") == before
    assert contents("copy") == kept | {
        "train/coco.json": json.dumps({key: each[1:] for key, each in coco.items()}).encode(),
        "list.txt": b"val/1.png 1\ntrain/images/2.png 1\n",
        "labels.csv": b"file,y\nval/1.png,1\n",
        "x.npy": saved(np.save, np.array(NOTES)[::2]),
        "y.npy": saved(np.save, np.array([0, 2])),
    }
    assert "set/train/images/1.png: dropped the whole file: FACE" in run.out
    assert "set/x.npy: dropped 1 sample: EMAIL_ADDRESS" in run.out
    assert "left out 4 files" in run.err and "vogel" not in run.output.lower()


@pytest.mark.parametrize(
    ("names", "samples"),
    [
        ("image/1.png age/1.npy", 1),
        ("input_ids/0.npy attention_mask/0.npy", 1),
        ("cat/1.png dog/1.png", 0),
        ("train.csv train.json", 0),
    ],
)
def test_the_files_of_one_sample_are_told_from_those_that_only_share_a_name(names, samples):
    assert list(samples_among(names.split())) == [names.split()] * samples


def test_rows_of_token_ids_go_with_their_masks():
    tokenizer = pictures.word_pieces("tokenizer.json")
    ids = pictures.token_ids(tokenizer, f"please mail {ADDRESS} today", "the weather was good")
    run = OneFileRuns(Config().override(data={"tokenizer": Path("tokenizer.json")}))
    data = run.drop(saved(np.savez, input_ids=ids, attention_mask=ids > 0), "a.npz").data
    expected = {"input_ids": ids[1:], "attention_mask": ids[1:] > 0}
    np.testing.assert_equal(_loaded("a.npz", data), expected)


def test_what_cannot_be_searched_is_left_out_of_an_archive_too(trtguard):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.pdf", b"%PDF-1.7")
        archive.writestr("b.txt", "fine")
    run = trtguard("scrub", "a.zip", "--out", "b.zip", "--drop")
    assert run.code == 3 and "left out of the copy: a member: PDF" in run.out
    assert zipfile.ZipFile("b.zip").namelist() == ["b.txt"]


@pytest.mark.parametrize(("path", "flags"), [("set", []), ("b.txt", ["--no-lines"])])
def test_with_nothing_left_no_copy_is_written(trtguard, path, flags):
    write("set/a.csv", f"email,dose\n{ADDRESS},1\n"), write("b.txt", "\n".join(NOTES))
    run = trtguard("scrub", path, "--out", "copy", "--drop", *flags)
    assert run.code == 2 and f"Nothing is left of {path}" in run.err
    assert "EMAIL_ADDRESS" in run.err and "vogel" not in run.output
    assert sorted(path.name for path in Path().iterdir()) == ["b.txt", "set"]


@pytest.mark.parametrize("flags", [["--drop", "--keep-text"], ["--lines"]])
def test_a_flag_that_would_do_nothing_is_refused(trtguard, flags):
    assert trtguard("scrub", write("a.txt", "fine"), "--out", "b.txt", *flags).code == 2
    assert not Path("b.txt").exists()


def test_the_gate_s_advice_names_drop_first():
    advice = [rule.fix for rule in RULES.values() if "trtguard scrub" in rule.fix]
    assert advice and all(fix.split("trtguard scrub")[1].startswith(" --drop") for fix in advice)

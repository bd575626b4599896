"""Calibration never guesses silently: what does not fit is an error, or is counted as left out."""

import json
import random
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook

from tests.calib.test_pictures import ct_slice, volume
from tests.support import containers, pictures
from tests.support.data import TEXT, fed, inputs_of, samples_of, settings, signature, tokenizer
from tests.support.models import tabular
from tests.support.scans import write
from trtguard.calib.data.preprocess import Preprocessor
from trtguard.calib.data.store import Spool
from trtguard.calib.data.variety import require_variety
from trtguard.core import progress
from trtguard.core.errors import MachineError, UsageError

X = np.array([[0.5, 1.25, -3], [2.5, 7.75, 4], [9.5, 0.25, 1], [3.5, 6.5, 8]])
CSV = "".join(",".join(map(str, row)) + "\n" for row in X)
COLOUR = signature(x=("N", 3, 16, 16))


def read(path, columns=(), width=3):
    """The rows that are fed, and the counts of what is left out."""
    samples = samples_of(path, signature(x=("N", width)), settings({"x": {"columns": columns}}))
    return fed(samples)[0]["x"].tolist(), left_out(samples)


def left_out(samples):
    counts = {}
    for part in samples.record.left_out:
        counts[part.what] = counts.get(part.what, 0) + part.count
    return counts


def numbered(header, start=1):
    rows = (f"{number},{row}" for number, row in enumerate(CSV.splitlines(True), start))
    return f"{header}\n{''.join(rows)}"


@pytest.mark.parametrize("columns", [(), ("a", "b", "c")])
@pytest.mark.parametrize(
    "header", ['"","a","b","c"', "a,b,c", "Unnamed: 0,a,b,c", "id,a,b,c", "Sample ID,a,b,c"]
)
def test_row_names_and_ids_are_no_features(header, columns):
    assert read(write("a.csv", numbered(header)), columns) == (X.tolist(), {"column": 1})


def test_lists_that_are_taken_as_columns_are_not_counted_as_left_out():
    write("a.json", json.dumps(dict(zip("abc", X.T.tolist(), strict=True))))
    assert read("a.json") == (X.tolist(), {})


def test_an_id_does_not_fill_in_for_a_missing_feature():
    with pytest.raises(UsageError, match=r'a\.csv has 3 columns of numbers besides "id"'):
        read(write("a.csv", numbered("id,a,b,c")), width=4)
    assert read("a.csv", ("id", "a", "b", "c"), 4)[0][1] == [2, *X[1]]


def test_a_column_that_counts_the_rows_of_a_table_with_no_header_is_no_feature():
    write("a.csv", "".join(f"{n},{n % 3}.5,{n % 5}.25\n" for n in range(20)))
    assert read("a.csv", width=2)[0][4] == [1.5, 4.25]
    with pytest.raises(UsageError, match="tells rows apart"):
        read("a.csv")


@pytest.mark.parametrize("columns", [(), ("400", "450", "500")])
def test_headers_that_are_numbers_are_no_sample(columns):
    assert read(write("a.csv", "400,450,500\n" + CSV), columns) == (X.tolist(), {})


def test_stated_names_are_found_in_a_first_row_that_looks_like_data():
    assert read(write("a.csv", "7,3,12\n1,9,4\n8,2,6\n"), ("12", "7"), 2)[0] == [[4, 1], [6, 8]]


@pytest.mark.parametrize("archive", [False, True])
def test_columns_bind_by_name_across_files(archive):
    write("set/1.csv", "a,b,c\n1.5,2,3\n"), write("set/2.csv", "C,extra,A,B\n6,0,4.5,5\n")
    path = packed("set", "zip") if archive else "set"
    assert read(path) == ([[1.5, 2, 3], [4.5, 5, 6]], {"column": 1})


@pytest.mark.parametrize("header", ["a,b,d", "p,q,r"])
def test_a_file_with_other_columns_is_an_error(header):
    write("set/1.csv", "a,b,c\n" + CSV), write("set/2.csv", f"{header}\n{CSV}")
    with pytest.raises(UsageError, match=r'2\.csv has no column .*"c".*, as 1\.csv has'):
        read("set")


def test_two_columns_with_one_header_stay_apart():
    assert read(write("a.csv", "a,a,b\n" + CSV))[0] == X.tolist()


def test_wide_tables_bind_by_name_too():
    def wide(name, order, ids=""):
        header = ",".join(f"f{n}" for n in order)
        write(name, f"{ids and ','}{header}\n" + f"{ids}{','.join(f'{n}.5' for n in order)}\n" * 2)

    wide("set/1.csv", range(2000)), wide("set/2.csv", range(1999, -1, -1), "7,")
    assert read("set", width=2000)[0] == [[n + 0.5 for n in range(2000)]] * 4
    assert read("set", ("f9", "f3"), 2)[0] == [[9.5, 3.5]] * 4
    wide("set/3.csv", range(1, 2001))
    with pytest.raises(UsageError, match=r"3\.csv has other columns than 1\.csv"):
        read("set", width=2000)


def test_each_sheet_is_a_table_of_its_own():
    book = Workbook()
    sheets = book.active, book.create_sheet(), book.create_sheet()
    tables = [["a", "b", "c"], [1.5, 2, 3]], [["c", "b", "a"], [6, 5, 4.5]], [["note"], ["dry"]]
    for sheet, rows in zip(sheets, tables, strict=True):
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    assert read("a.xlsx") == ([[1.5, 2, 3], [4.5, 5, 6]], {"table": 1})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b,c\n1.5,2,3\n4.5,?,6\n7.5,8,9\n", r'"b": sample 1 .*line 3\) .* missing'),
        ("a.csv", "a,b,c\n1.5,2,3\n4.5,5 kg,6\n7.5,8,9\n", r'"b": .*line 3\) is not a plain'),
        ("a.csv", "a;b;c\n1,234;2,345;3,456\n4,567;5,678;6,789\n", r'"a": .*line 2.* thousands'),
        ("a.csv", "a;b;c\n1,5;2.345;3\n4,5;5;6\n", r'"b": .*line 2.* thousands'),
        ("a.txt", "1.5 2 3\nnan 5 6\n7 8 9\n1 nan 2\n", "sample 1 .* NaN"),
        ("a.json", "[[1.5, 2, 3], [4, null, 6]]", "sample 1 .* missing"),
        ("a.jsonl", '{"x": [1.5, 2, 3]}\n{"x": [4, null, 6]}\n', "sample 1 .* missing"),
        ("a.jsonl", '{"x": [1.5, 2, 3]}\n{"x": [4.5, 6]}\n', "does not fit"),
        (
            "a.jsonl",
            '{"a": 1, "b": 2, "c": 3}\n{"b": 5, "c": 6}\n',
            r'"a": sample 1 .*line 2\) .* missing',
        ),
    ],
)
def test_a_cell_that_does_not_fit_is_an_error_that_names_it(name, content, message):
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        read(write(name, content))


def test_one_cell_settles_what_a_comma_before_three_digits_means():
    rows, _ = read(write("a.csv", "a;b;c\n1,250;2,125;3,500\n4,375;0,625;6,750\n"))
    assert rows == [[1.25, 2.125, 3.5], [4.375, 0.625, 6.75]]


@pytest.mark.parametrize(
    "cells",
    [
        ("1,234.5", "-2,000,000", "0.25"),
        ("1.234,5", "(2.000.000,00)", "0,25"),
        ("1\u202f234,5", "2 000 000-", "0,25"),
        ("1’234.5", "−2’000’000", "0.25"),
        ("１２３４．５", "－２００００００", "０．２５"),
    ],
)
def test_numbers_that_can_mean_one_thing_only_are_read(cells):
    rows, _ = read(write("a.csv", "a;b\n" + "".join(f"{cell};1\n" for cell in cells)), width=2)
    assert [row[0] for row in rows] == [1234.5, -2_000_000, 0.25]


@pytest.mark.parametrize("cell", ["10²", "1½", "1.234.567", "1,23,4"])
def test_no_other_number_is_guessed(cell):
    with pytest.raises(UsageError, match=r"line 3\) is not a plain number"):
        read(write("a.csv", f"a;b\n1.5;2\n{cell};3\n4.5;5\n"), width=2)


def test_a_row_of_totals_is_refused():
    with pytest.raises(UsageError, match=r"a\.csv: the last row is the sum of the others"):
        read(write("a.csv", f"a,b,c\n{CSV}16,15.75,10\n"))
    assert len(read(write("a.csv", f"a,b,c\n{CSV}16,3,2\n"))[0]) == 5


def test_an_empty_column_that_no_input_needs_is_left_out():
    table = "a,b,c,remark\n" + CSV.replace("\n", ",\n")
    assert read(write("a.csv", table)) == (X.tolist(), {"column": 1})


def test_a_set_with_no_sample_names_its_files():
    with pytest.raises(UsageError, match=r"holds no sample .* in a\.csv"):
        read(write("a.csv", "a,b,c\n"))


def test_a_row_of_units_is_no_sample():
    assert read(write("a.csv", "a,b,c\nkg,cm,s\n" + CSV))[0] == X.tolist()


@pytest.mark.parametrize(
    "others",
    [
        {"mean": X.mean(0), "std": X.std(0)},
        {"mu": X.mean(0, keepdims=True), "sigma": X.std(0, keepdims=True)},
        {"y": X, "feature_min": X.min(0)},
    ],
)
@pytest.mark.parametrize("path", ["a.npz", "set"])
def test_a_scaler_s_arrays_and_the_targets_are_no_samples(others, path, capsys):
    np.savez("a.npz", data=X, **others)
    with zipfile.ZipFile("a.npz") as archive:
        archive.extractall("set")
    progress.enable()
    assert read(path) == (X.tolist(), {"array" if path == "a.npz" else "file": 2})
    assert all(name in capsys.readouterr().err for name in list(others)[:1])


def test_arrays_saved_by_position_are_told_apart_by_their_shapes():
    np.savez("a.npz", X, X.mean(0))
    assert read("a.npz") == (X.tolist(), {"array": 1})


def test_the_splits_of_one_set_are_all_samples():
    np.savez("a.npz", x_train=X, x_test=X[:1])
    assert len(read("a.npz")[0]) == 5


def test_of_two_stacks_the_user_names_the_samples():
    np.savez("a.npz", data=X, covariance=np.cov(X.T))
    with pytest.raises(UsageError, match=r'a\.npz has several .*"data" and "covariance"'):
        read("a.npz")
    np.savez("a.npz", x=X, covariance=np.cov(X.T))
    assert read("a.npz") == (X.tolist(), {"array": 1})


def packed(folder, kind):
    """The folder as an archive, with its members in no order."""
    files = [path for path in sorted(Path(folder).rglob("*")) if path.is_file()]
    random.Random(0).shuffle(files)
    if kind == "zip":
        with zipfile.ZipFile("set.zip", "w") as archive:
            for path in files:
                archive.write(path)
    else:
        with tarfile.open("set.tgz", "w:gz") as archive:
            for path in files:
                archive.add(path, f"./{path}")
    return f"set.{kind}"


def picture(name, level):
    write(name, pictures.encoded(np.full((16, 16), level, np.uint8)))


def with_masks():
    for number in range(12):
        picture(f"set/images/{number}.png", number), picture(f"set/masks/{number}.png", 255)
    picture("set/license.png", 12), write("set/LICENSE", "Free to use.")
    write("set/images/0.txt", "0 0.5 0.5 0.1 0.1\n1 0.2 0.2 0.1 0.1\n")
    return signature(x=("N", 1, "H", "W")), settings(preprocess="raw"), 13, {"file": 14}


def with_two_inputs():
    for number in range(12):
        picture(f"set/image/scan{number}.png", number)
        np.save(write(f"set/age/{number}.npy", b""), [number])
    return signature(image=("N", 1, 16, 16), age=("N",)), settings(preprocess="raw"), 12, {}


def with_series():
    for number in range(9):
        write(name := f"set/{number % 3}/{number}.dcm", b"")
        place = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "SeriesInstanceUID": "1.2.3"}
        ct_slice(number, name, ImagePositionPatient=[0, 0, -number], **place)
    return signature(x=("N", 1, 3, 16, 16)), settings({"x": {"preprocess": "raw"}}), 3, {}


def with_channels():
    for start, name in enumerate(["a_0000", "a_0001", "b_0000", "b_0001", "c_0000", "c_0001"]):
        volume(write(f"set/{name}.nii.gz", b""), start)
    return signature(x=("N", 2, 6, 20, 20)), settings({"x": {"preprocess": "raw"}}), 3, {}


def with_texts():
    write("set/b.txt", "red\nblue sky\n"), write("set/a.txt", "green\n")
    write("set/README.md", "red sky"), write("set/labels.txt", "red\ngreen\n")
    write("set/c.jsonl", '{"text": "sky"}\n{"text": ""}\n'), write("set/info.json", '{"a": "red"}')
    return signature(**TEXT), settings(tokenizer=tokenizer()), 4, {"file": 3, "row": 1}


@pytest.mark.parametrize(
    "make", [with_masks, with_two_inputs, with_series, with_channels, with_texts]
)
def test_a_folder_and_its_archive_give_the_same_samples(make):
    model, config, count, counts = make()
    folder = samples_of("set", model, config)
    assert (folder.count, left_out(folder)) == (count, counts)
    for kind in ("zip", "tgz"):
        archive = samples_of(packed("set", kind), model, config)
        np.testing.assert_equal(fed(archive), fed(folder))
        assert archive.record == folder.record


def test_a_line_of_numbers_does_not_hide_the_texts_around_it():
    write("a.txt", "red sky\n4 5 6 7 4 5 6 7 4 5 6 7 4 5 6 7 4 5\nblue\n")
    assert samples_of("a.txt", signature(**TEXT), settings(tokenizer=tokenizer())).count == 3


def test_a_very_long_text_stays_beside_its_row():
    records = [{"text": "blue " * 20_000, "age": 1}, {"text": "red", "age": 2}]
    write("a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    (feeds,) = fed(
        samples_of("a.jsonl", signature(**TEXT, age=("N",)), settings(tokenizer=tokenizer()))
    )
    assert (feeds["attention_mask"].sum(1).tolist(), feeds["age"].tolist()) == ([512, 3], [1, 2])


NOISE = np.random.default_rng(0).random((4, 3, 16, 16), np.float32)


@pytest.mark.parametrize(
    ("values", "preset"),
    [
        (NOISE * 255, "imagenet"),
        ((NOISE > 0.98) * 255.0, "symmetric"),
        ((NOISE - 0.45) / 0.22, "yolo"),
        (NOISE * 2000 - 1000, "ct"),
    ],
)
def test_floats_far_outside_what_the_preprocessing_gives_are_refused(values, preset):
    Path("set").mkdir()
    np.save("set/a.npy", NOISE), np.save("set/b.npy", values)
    with pytest.raises(UsageError, match=r"b\.npy has values from .* far outside"):
        samples_of("set", COLOUR, settings(preprocess=preset))


def test_values_that_are_standardised_already_are_not_standardised_again():
    columns = {"a": {"mean": 52_000, "std": 900, "standardise": True}}
    with pytest.raises(UsageError, match="20 deviations"):
        read(write("a.csv", "a\n0.5\n-1.25\n2\n"), columns, 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((1, 3)), "state": np.zeros((1, 2))}, "all zeros"),
        ({"x": X[[1, 1, 1]], "state": np.ones((3, 2))}, "one sample repeated: all 3"),
        ({"x": X[[1, 1, 2]], "state": np.zeros((3, 2))}, None),
        ({"x": X[:1], "state": np.zeros((1, 2))}, None),
    ],
)
def test_a_set_with_no_range_of_values_is_refused(arrays, message):
    np.savez("a.npz", **arrays)
    samples = samples_of("a.npz", signature(x=(2, 3), state=(2, 2)))
    if message:
        with pytest.raises(UsageError, match=message):
            require_variety(samples)
    else:
        require_variety(samples)


def test_a_full_disk_is_an_error_whichever_array_meets_it(monkeypatch):
    np.savez("a.npz", other=X + 1, x=X)
    writes, write_to_spool = [], Spool.write

    def full_at_first(spool, array):
        writes.append(array)
        if len(writes) == 1:
            raise MachineError("The disk is full.")
        return write_to_spool(spool, array)

    monkeypatch.setattr(Spool, "write", full_at_first)
    with pytest.raises(MachineError):
        samples_of("a.npz", signature(x=("N", 3)))


def test_a_build_on_such_a_set_exits_with_2_and_signs_nothing(trtguard):
    write("a.csv", "a,b,c,d\n" + "1.5,2,3,4\n" * 50)
    write("trtguard.toml", '[build]\ncheck_environment = "off"')
    run = trtguard("build", tabular(), "--calib", "a.csv", "--out", "out", "--unsigned")
    assert (run.code, "one sample repeated" in run.err, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize("size", [(1, 1), (1, 20_000), (20_000, 2)])
def test_a_picture_of_any_size_is_cropped_without_a_huge_copy(size):
    (inp,) = inputs_of(signature(x=("N", 1, 2048, 2048)), settings(preprocess="imagenet"))
    prepared, _ = Preprocessor(inp, inp.preparation()).prepare(
        np.full((*size, 1), 7, np.uint16), "a"
    )
    np.testing.assert_allclose(prepared, np.full((1, 2048, 2048), 7), atol=1e-3)


@pytest.mark.parametrize(
    ("photo", "other", "samples"),
    [
        ("image/{}", "mask/{}", 2),
        ("JPEGImages/{}", "SegmentationClass/{}", 2),
        ("seg/{}", "seg/{}_mask", 2),
        ("no_mask/{}", "mask/{}", 4),
        ("cat/{}", "dog/{}", 4),
    ],
)
def test_a_mask_beside_its_picture_is_left_out(photo, other, samples):
    for name in (photo, other):
        for number in range(2):
            write(f"set/{name.format(number)}.png", containers.picture("PNG"))
    assert samples_of("set", COLOUR, settings(preprocess="unit")).count == samples


@pytest.mark.parametrize(
    ("name", "array", "is_used"),
    [
        ("trainY", X + 1, False),
        ("outputs", X + 1, False),
        ("onehot", np.eye(3), False),
        ("sigma", X.std(0), False),
        ("scaler", X[:1], False),
        ("target_domain", X + 1, True),
        ("tuesday", X[:1], True),
    ],
)
def test_a_file_beside_the_samples_is_used_only_if_it_holds_more_of_them(name, array, is_used):
    Path("set").mkdir()
    np.save("set/monday.npy", X), np.save(f"set/{name}.npy", array)
    rows, counts = read("set")
    assert (len(rows), counts) == ((4 + len(array), {}) if is_used else (4, {"file": 1}))


def test_a_table_of_statistics_is_no_samples():
    write("set/a.csv", "a,b,c\n" + CSV)
    write("set/b.csv", ",a,b,c\ncount,4.0,4.0,4.0\nmean,4.1,3.9,2.5\nstd,3.8,3.7,4.6\n")
    assert read("set") == (X.tolist(), {"file": 1})


def test_one_black_picture_is_refused_though_its_prepared_values_are_not_zero():
    write("a.png", containers.picture("PNG", np.zeros((16, 16, 3), np.uint8)))
    with pytest.raises(UsageError, match="one picture of one colour"):
        require_variety(samples_of("a.png", COLOUR, settings(preprocess="imagenet")))

"""A list gives the samples of the files that it names, and none of its own."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.data import END, START, TEXT, fed, samples_of, settings, signature, tokenizer
from tests.support.scans import write
from trtguard.core.errors import UsageError

LISTS = pytest.mark.parametrize(
    ("name", "text"),
    [("set/list.txt", "d/a.txt blue sky\n"), ("set/list.csv", "path,label\nd/a.txt,blue sky\n")],
)


@LISTS
def test_a_list_is_not_taken_for_texts(name, text):
    write("set/d/a.txt", "red green\n"), write(name, text)
    samples = samples_of(name, signature(**TEXT), settings(tokenizer=tokenizer()))
    assert fed(samples)[0]["input_ids"].tolist() == [[START, 4, 5, END]]
    assert [(each.reason, each.count) for each in samples.record.left_out] == [
        ("a list of files", 1)
    ]


@LISTS
def test_a_list_in_an_archive_is_not_taken_for_texts(name, text):
    write("set/d/a.txt", "red green\n"), write(name, text)
    archive = shutil.make_archive("set", "zip", "set")
    samples = samples_of(archive, signature(**TEXT), settings(tokenizer=tokenizer()))
    assert fed(samples)[0]["input_ids"].tolist() == [[START, 4, 5, END]]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_manifests_columns_are_used_only_by_name(is_packed):
    write("set/a.txt", "one"), write("set/b.txt", "two")
    write("set/list.csv", "file,width,height\na.txt,1,2\nb.txt,3,5\n")
    model = signature(x=("N", 2))
    path = shutil.make_archive("set", "zip", "set") if is_packed else "set"
    with pytest.raises(UsageError, match=r"list.csv is a list of files.*\[inputs.x\]"):
        samples_of(path, model)
    named = settings({"x": {"columns": ["height", "width"]}})
    assert fed(samples_of(path, model, named))[0]["x"].tolist() == [[2, 1], [5, 3]]


def test_sentences_that_name_a_member_are_no_list():
    write("set/a.txt", "red sky over src/a.txt\nblue sky over src/a.txt\n")
    archive = shutil.make_archive("set", "zip", "set")
    assert samples_of(archive, signature(**TEXT), settings(tokenizer=tokenizer())).count == 2


@pytest.mark.parametrize("path", ["set", "set/meta.csv", "set.zip"])
def test_a_manifests_rows_pair_with_the_files_that_they_name(path):
    write("set/meta.csv", "file,age\n" + "".join(f"x/{n}.npy,3{n}\n" for n in (3, 1, 0, 2)))
    Path("set/x").mkdir()
    for number in range(4):
        np.save(f"set/x/{number}.npy", np.full(3, number + 0.5))
    shutil.make_archive("set", "zip", "set")
    (given,) = fed(samples_of(path, signature(x=("N", 3), age=("N", 1))))
    assert given["x"][:, 0].tolist() == (given["age"][:, 0] - 29.5).tolist() == [3.5, 1.5, 0.5, 2.5]


def test_a_manifest_that_names_a_file_twice_cannot_be_paired():
    write("set/meta.csv", "file,age\nx/0.npy,30\nx/0.npy,31\n")
    Path("set/x").mkdir()
    np.save("set/x/0.npy", np.ones(3)), np.save("set/x/1.npy", np.zeros(3))
    with pytest.raises(UsageError, match=r"meta\.csv do not name each file"):
        samples_of("set", signature(x=("N", 3), age=("N", 1)))

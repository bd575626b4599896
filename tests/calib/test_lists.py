"""A list gives the samples of the files that it names, and none of its own."""

import shutil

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

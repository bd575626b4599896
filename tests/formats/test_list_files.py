"""Lists and manifests are followed, or reported. Labels beside their files are no fault."""

import json
from pathlib import Path

import pytest

from tests.support.scans import write
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.walk import walk

LISTS = {
    "a label with a space": ("list.txt", "d/a.txt golden retriever\nd/b.txt tabby cat\n"),
    "a header": ("list.txt", "path,label\nd/a.txt,1\nd/b.txt,0\n"),
    "semicolons": ("list.txt", "d/a.txt;1\nd/b.txt;0\n"),
    "bars": ("list.txt", "d/a.txt|one\nd/b.txt|two\n"),
    "a number first": ("list.lst", "0\t1.0\td/a.txt\n1\t0.0\td/b.txt\n"),
    "boxes": ("list.txt", "".join(f"d/{n}.txt" + " 10,20,30,40,1" * 9 + "\n" for n in "ab")),
    "pairs": ("list.txt", "d/a.txt d/b.txt\n"),
    "Windows": ("list.txt", ".\\d\\a.txt\r\nd\\b.txt 1\r\n"),
    "no suffix of its own": ("calibration_list", "d/a.txt\nd/b.txt"),
    "any other suffix": ("val.split", "d/a.txt\nd/b.txt"),
    "YAML": ("list.yaml", "- d/a.txt\n- d/b.txt\n"),
    "JSON's keys": ("list.json", json.dumps({"d/a.txt": 3, "d/b.txt": 1})),
    "titles": ("list.csv", "Calibration set\n\npath,label\nd/a.txt,1\nd/b.txt,0\n"),
    "a later column": ("list.csv", 'id,label,file\n1,"cat, tabby",d/a.txt\n2,dog,d/b.txt\n'),
    "R's quotes": ("list.csv", '"","path"\n"1","d/a.txt"\n"2","d/b.txt"\n'),
    "tabs": ("list.tsv", "file\tlabel\nd/a.txt\tcat\nd/b.txt\tdog\n"),
    "JSON": ("list.json", json.dumps({"train": ["d/a.txt", "d\\b.txt"]})),
    "JSON Lines": ("list.jsonl", '{"file":"d/a.txt","y":1}\n{"file":"d/b.txt","y":0}\n'),
}


def walked(*paths):
    """The files' names, and the reasons for what is not scanned."""
    found = list(walk([Path(path) for path in paths]))
    files = [each.name for each in found if isinstance(each, InputFile)]
    return files, [each.reason for each in found if not isinstance(each, InputFile)]


@pytest.mark.parametrize(("name", "text"), LISTS.values(), ids=LISTS)
def test_a_list_is_followed_or_else_not_scanned(name, text):
    write(name, text)
    files, (reason,) = walked(name)
    assert files == [name] and reason.startswith("2 of the 2 paths")
    write("d/a.txt", "a")
    files, (reason,) = walked(name)
    assert files == [name, "d/a.txt"] and reason.startswith("1 of the 2 paths")
    write("d/b.txt", "b"), write("d/unlisted.txt", "c")
    assert walked(name) == ([name, "d/a.txt", "d/b.txt"], [])


@pytest.mark.parametrize("label", ["", " 3", ",golden retriever"])
@pytest.mark.parametrize(
    "names",
    [
        ["d/a.txt", "d/notes", "d/b.txt"],
        ["d/IM0001", "d/IM0002"],
        ["d/a.unusual"],
        ["my pictures/day 1/a b.jpg", "my pictures/it's (2).jpg"],
        ["d/cat, tabby.jpg"],
    ],
    ids=lambda names: names[-1],
)
def test_a_path_needs_no_suffix_and_may_hold_spaces(names, label):
    for name in names:
        write(name, "a")
    write("list.txt", "".join(f"{name}{label}\n" for name in names))
    assert walked("list.txt") == (["list.txt", *names], [])


@pytest.mark.parametrize(("listed", "saved"), [("\xe4", "a\u0308"), ("a\u0308", "\xe4")])
def test_an_accent_may_be_spelled_as_on_another_system(listed, saved):
    write(f"d/{saved}.txt", "a"), write("list.txt", f"d/{listed}.txt\n")
    files, reasons = walked("list.txt")
    assert (Path(files[1]).read_text(), reasons) == ("a", [])


def test_a_missing_entry_with_no_suffix_is_not_passed_over():
    write("d/a.txt", "a"), write("d/b.txt", "b")
    write("list.txt", "d/a.txt\nd/b.txt\nelsewhere/notes\n")
    assert walked("list.txt")[1][0].startswith("1 of the 3 paths")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "file,label\na.jpg,cat\nb.jpg,dog\n"),
        ("labels.csv", "file,label\nimages/a.jpg,cat\nimages/not_sampled.jpg,dog\n"),
        ("labels.csv", "file,label\n/content/drive/a.jpg,cat\n/content/drive/b.jpg,dog\n"),
        ("val.txt", "val/a.jpg 0\nval/b.jpg 1\n"),
        ("names.txt", "x.jpg\ny.jpg\n"),
        ("labels.json", '[{"file": "images/a.jpg", "y": 1}, {"file": "images/z.jpg", "y": 0}]'),
        ("coco.json", '{"images": [{"file_name": "a.jpg", "id": 1, "width": 640}]}'),
    ],
)
def test_labels_beside_their_pictures_are_no_fault(name, text):
    write("set/images/a.jpg", "a"), write(f"set/{name}", text)
    files, reasons = walked("set")
    assert (sorted(files), reasons) == (sorted([f"set/{name}", "set/images/a.jpg"]), [])


def test_labels_beside_an_archive_are_no_fault():
    write("set/labels.csv", "file,label\ntrain/a.jpg,cat\n")
    assert len(walked("set")[1]) == 1
    write("set/train.zip", "a")
    assert walked("set") == (["set/labels.csv", "set/train.zip"], [])


@pytest.mark.parametrize(
    "text",
    [
        "zone,offset\nEurope/Paris,1\nAsia/Tokyo,9\n",
        "day,speed\n01/02/2024,5 km/h\n01/03/2024,7 km/h\n",
        "url,label\nhttps://example.org/a.jpg,cat\nhttps://example.org/b.jpg,dog\n",
        "source,a,b,c,d\nruns/a.npy,5.1,3.5,1.4,0.2\nruns/b.npy,4.9,3.0,1.4,0.2\n",
    ],
)
def test_a_table_of_data_is_no_list(text):
    write("table.csv", text)
    assert list(walk([Path("table.csv")])) == [InputFile(Path("table.csv"), *["table.csv"] * 2)]


def test_file_addresses_are_paths():
    write("my set/a.txt", "a"), write("list.txt", Path("my set/a.txt").absolute().as_uri())
    assert walked("list.txt") == (["list.txt", str(Path("my set/a.txt").absolute())], [])


@pytest.mark.parametrize(("name", "start"), [("MD5SUMS", "0f" * 16 + "  "), ("val.csv", "")])
def test_a_folder_may_hold_an_index_of_a_larger_set(name, start):
    write("set/d/a.txt", "a"), write(f"set/{name}", f"{start}d/a.txt\n{start}d/b.txt\n")
    assert walked("set")[1] == []

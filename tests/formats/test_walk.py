"""From the paths that the user names to files."""

import os
from pathlib import Path

import pytest

from trtguard.core.errors import UsageError
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.walk import walk


def make(*names, text="a"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)


def walked(*paths, **options):
    found = walk([Path(path) for path in paths], **options)
    return [
        item.name if isinstance(item, InputFile) else (item.file, item.reason) for item in found
    ]


def test_each_file_comes_once_and_in_order():
    make("set/b.jpg", "set/照片/a.jpg", "set/a.jpg", "set/.hidden")
    expected = ["set/.hidden", "set/a.jpg", "set/b.jpg", "set/照片/a.jpg"]
    assert walked("set/b.jpg", "set", "set/照片", "./set") == expected


def test_what_systems_leave_in_folders_is_ignored():
    make("set/.DS_Store", "set/Thumbs.db", "set/.git/config", "set/._text.txt")
    make("set/._a.jpg", text=b"\0\5\x16\7")
    assert walked("set") == ["set/._text.txt"]


def test_exclude_patterns_match_names_that_are_not_utf8():
    kept, log = (os.fsdecode(name.encode("gb18030")) for name in ("样本.csv", "日志.csv"))
    make(f"set/{kept}", f"set/{log}")
    assert walked("set", exclude=["日志*"], encoding="gb18030") == [f"set/{kept}"]


def test_exclude_patterns_work_as_in_gitignore():
    make("set/a.jpg", "set/a.mp4", "set/keep.mp4", "set/old/b.jpg")
    assert walked("set", exclude=["*.mp4", "!keep.mp4", "set/old/"]) == [
        "set/a.jpg",
        "set/keep.mp4",
    ]


def test_a_missing_path_is_refused_before_any_work():
    make("a.txt")
    with pytest.raises(UsageError, match="gone: it does not exist"):
        walk([Path("a.txt"), Path("gone")])


@pytest.mark.parametrize(
    ("target", "cause"),
    [("../blobs/a", "leads out"), ("../blobs", "leads out"), ("gone", "to nothing")],
)
def test_a_link_out_of_a_folder_is_not_scanned(target, cause):
    make("blobs/a", "set/a.jpg")
    Path("set/link").symlink_to(target)
    _, (file, reason) = walked("set")
    assert file == "set/link"
    assert cause in reason


def test_a_link_that_the_user_names_is_followed():
    make("blobs/a")
    Path("model.onnx").symlink_to("blobs/a")
    Path("set").symlink_to("blobs")
    assert walked("model.onnx") == ["model.onnx"]
    assert walked("set") == ["set/a"]


def test_links_within_a_folder_do_not_loop():
    make("set/a.jpg")
    Path("set/loop").symlink_to(".")
    Path("set/b.jpg").symlink_to("a.jpg")
    assert walked("set") == ["set/a.jpg", "set/b.jpg"]


def test_a_pipe_is_not_opened():
    make("set/a.jpg")
    os.mkfifo("set/pipe.txt")
    assert "pipe" in walked("set")[1][1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_list_file_brings_its_pictures_and_their_labels(encoding):
    make("set/images/照片 1.jpg", "set/images/b.JPG", "set/images/unlisted.jpg", "set/labels/b.txt")
    listing = "# calibration\r\n./images/照片 1.jpg 3\r\n\r\nimages\\b.JPG\r\n"
    make("set/list.txt", text=listing.encode(encoding))
    assert walked("set/list.txt") == [
        "set/list.txt",
        "set/images/照片 1.jpg",
        "set/images/b.JPG",
        "set/labels/b.txt",
    ]


def test_a_listed_file_that_is_missing_is_not_scanned():
    make("images/a.jpg")
    make("list.txt", text="images/a.jpg\nimages/gone.jpg\n")
    assert "1 of the 2 paths" in walked("list.txt")[-1][1]


def test_sentences_are_no_list():
    make("notes.txt", text="The first one is saved as a.jpg\n")
    make("a.jpg")
    assert walked("notes.txt") == ["notes.txt"]


def test_an_ultralytics_data_set_brings_its_splits_and_their_labels():
    make("coco/images/train/a.jpg", "coco/labels/train/a.txt", "coco/images/val/b.jpg")
    make("coco/val.txt", text="./images/val/b.jpg\n")
    make("data.yaml", text="path: coco\ntrain: images/train\nval: val.txt\nnames: {0: cat}\n")
    assert walked("data.yaml") == [
        "data.yaml",
        "coco/images/train/a.jpg",
        "coco/labels/train/a.txt",
        "coco/val.txt",
        "coco/images/val/b.jpg",
    ]
    assert len(walked(".")) == 5

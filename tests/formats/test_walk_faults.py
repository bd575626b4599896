"""What the walk cannot reach is reported, and the rest is still found."""

import errno
from pathlib import Path

import pytest

from tests.support.faults import linux_only, mode, obeying_permissions, too_deep
from tests.support.scans import write
from trtguard.core.report import Unscanned
from trtguard.formats.discover.walk import walk

pytestmark = linux_only


def split(entries):
    """The names of the files, and the reason for each path that was missed."""
    entries = list(entries)
    missed = {entry.file: entry.reason for entry in entries if isinstance(entry, Unscanned)}
    return [entry.name for entry in entries if not isinstance(entry, Unscanned)], missed


@pytest.fixture(autouse=True)
def _files(_own_directory):
    for name in ("set/a.txt", "set/locked/._b", "set/locked/b.txt", "set/z.txt"):
        write(name, "text")


@pytest.mark.parametrize("bits", [0o444, 0o111, 0o000])
def test_a_folder_that_cannot_be_read_is_reported_once(bits):
    with mode("set/locked", bits), obeying_permissions():
        files, missed = split(walk([Path("set")]))
    assert files == ["set/a.txt", "set/z.txt"]
    assert list(missed) == ["set/locked"]
    assert "permission denied" in missed["set/locked"]


def test_named_files_in_a_locked_folder_do_not_hide_the_others():
    named = [Path("set/locked/._b"), Path("set/locked/b.txt"), Path("set/z.txt")]
    with mode("set/locked", 0o444), obeying_permissions():
        files, missed = split(walk(named))
    assert (files, list(missed)) == (["set/z.txt"], ["set/locked/._b", "set/locked/b.txt"])


def test_a_list_whose_labels_are_locked_away_is_reported():
    write("yolo/images/a.jpg", "a"), write("yolo/labels/a.txt", "0")
    listing = write("yolo/train.txt", "images/a.jpg\n")
    with mode("yolo/labels", 0o444), obeying_permissions():
        files, missed = split(walk([listing, Path("set/z.txt")]))
    assert files[-1] == "set/z.txt"
    assert ["permission denied" in reason for reason in missed.values()] == [True]


def test_a_file_that_vanishes_during_the_walk_is_reported():
    entries = walk([Path("set")])
    next(entries)
    Path("set/z.txt").unlink()
    assert "no such file" in split(entries)[1]["set/z.txt"]


def test_a_loop_of_links_and_a_path_that_is_too_long_are_reported():
    Path("set/ping").symlink_to("pong"), Path("set/pong").symlink_to("ping")
    too_deep("set")
    files, missed = split(walk([Path("set")]))
    assert files[-1] == "set/z.txt"
    assert "symbolic links" in missed.pop("set/ping") and missed.pop("set/pong")
    assert ["shorter path" in reason for reason in missed.values()] == [True]


@pytest.mark.parametrize(
    ("name", "text"), [("files.txt", "set/a.txt\n"), ("data.yaml", "nc: 1\ntrain: set\n")]
)
def test_a_list_is_not_taken_for_plain_text_after_a_failed_read(monkeypatch, name, text):
    listing = write(name, text)

    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(Path, "open", fail)
    assert "I/O error" in split(walk([listing]))[1][name]

"""The snapshot, private directories and atomic writes."""

import hashlib
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from trtguard.core.atomic import staged_directory, write_atomically
from trtguard.core.errors import UsageError
from trtguard.core.scratch import private_directory, sweep
from trtguard.core.snapshot import InputFile, Role, open_snapshot


def added(snapshot, relative, content=b"before"):
    original = Path(f"original-{len(snapshot.files)}")
    original.write_bytes(content)
    snapshot.add(Role.CALIBRATION, InputFile(original, str(original), relative))
    return original, snapshot.files[-1]


def test_a_snapshot_keeps_its_bytes_when_the_original_changes_and_then_goes():
    with open_snapshot() as snapshot:
        original, copy = added(snapshot, "a/b.npy")
        with original.open("r+b") as file:
            file.write(b"after!")
        assert copy.path.read_bytes() == b"before"
        assert copy.sha256 == hashlib.sha256(b"before").hexdigest()
        assert stat.S_IMODE(snapshot.root.stat().st_mode) == 0o700
    assert not snapshot.root.exists()


def test_no_name_leads_a_copy_out_of_the_snapshot_or_onto_another():
    with open_snapshot() as snapshot:
        names = ["../../x", "/x", "x"]
        copies = [added(snapshot, name, name.encode())[1] for name in names]
        assert all(copy.path.resolve().is_relative_to(snapshot.root.resolve()) for copy in copies)
        assert [copy.path.read_text() for copy in copies] == names


def test_a_file_that_cannot_be_opened_is_missed_and_not_dropped():
    with open_snapshot() as snapshot:
        snapshot.add(Role.CALIBRATION, InputFile(Path("gone"), "gone", "gone"))
        assert [entry.file for entry in snapshot.missed] == ["gone"]


def test_a_killed_run_is_swept_and_a_running_one_is_not():
    killed = (
        "import os, pathlib; from trtguard.core.scratch import private_directory\n"
        "with private_directory(pathlib.Path()) as path:\n"
        "    (path / 'a').touch(); os.kill(os.getpid(), 9)"
    )
    with private_directory(Path()) as running:
        subprocess.run([sys.executable, "-c", killed], check=False)
        assert len(list(Path().iterdir())) == 2
        assert len(sweep(Path())) == 1
        assert [path.name for path in Path().iterdir()] == [running.name]


def test_a_staged_folder_appears_whole_or_not_at_all():
    with pytest.raises(KeyboardInterrupt), staged_directory(Path("out")) as draft:
        (draft / "a").touch()
        raise KeyboardInterrupt
    assert not list(Path().iterdir())
    with staged_directory(Path("out")) as draft:
        (draft / "a").touch()
        assert not Path("out").exists()
    assert [str(path) for path in sorted(Path().rglob("*"))] == ["out", "out/a"]


def test_the_slower_of_two_writers_loses_and_harms_nothing():
    with pytest.raises(UsageError, match="already holds"), staged_directory(Path("out")) as slow:
        (slow / "a").write_text("slow")
        with staged_directory(Path("out")) as quick:
            (quick / "a").write_text("quick")
    assert Path("out/a").read_text() == "quick"


def test_the_working_directory_is_not_replaced():
    with pytest.raises(UsageError, match="Name a folder inside it"), staged_directory(Path()):
        pass


def test_an_atomic_write_replaces_through_a_link_and_leaves_no_draft():
    Path("real").write_text("old")
    Path("link").symlink_to("real")
    write_atomically(Path("link"), "new")
    assert Path("real").read_text() == "new"
    assert sorted(path.name for path in Path().iterdir()) == ["link", "real"]


def test_an_atomic_write_keeps_the_permissions_of_the_file_that_it_replaces():
    Path("plain").touch()
    write_atomically(Path("shared"), "old")
    assert Path("shared").stat().st_mode == Path("plain").stat().st_mode
    Path("shared").chmod(0o660)
    write_atomically(Path("shared"), "new")
    assert stat.S_IMODE(Path("shared").stat().st_mode) == 0o660


def test_the_draft_of_a_killed_write_is_removed_by_the_next():
    killed = (
        "import os, pathlib, sys; from trtguard.core.atomic import write_atomically\n"
        "sys.addaudithook(lambda event, _: event == 'os.rename' and os.kill(os.getpid(), 9))\n"
        "write_atomically(pathlib.Path('file'), 'killed')"
    )
    Path("file").write_text("old")
    subprocess.run([sys.executable, "-c", killed], check=False)
    assert Path("file").read_text() == "old"
    assert len(list(Path().iterdir())) == 2
    write_atomically(Path("file"), "new")
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_a_full_disk_is_named():
    with pytest.raises(UsageError, match="/dev/full: the disk is full"):
        write_atomically(Path("/dev/full"), "x")

"""Archives, their limits, and the formats that are refused."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest

from tests.support.containers import picture, tarred, written, zipped
from trtguard.formats.items import Picture, Unreadable

ADDRESS = "marta.vogel@klinik-nord.de"


def test_an_item_names_the_members_that_it_lies_in(contents):
    shard = gzip.compress(
        tarred({"0001.jpg": picture("JPEG"), "0001.txt": b"a\n" + ADDRESS.encode()})
    )
    found = contents("a.zip", zipped({"set/shard.tgz": shard}))
    assert found.of(Picture)[0].at.members == ("set/shard.tgz", "0001.jpg")
    assert found.lines_of(ADDRESS) == {2}


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_one_bad_member_does_not_hide_the_others(contents, pack):
    found = contents("a", pack({"a.png": picture("PNG")[:60], "b.txt": ADDRESS.encode()}))
    assert {item.at.members for item in found.of(Unreadable)} == {("a.png",)}
    assert found.holding(ADDRESS)


def test_what_macos_adds_to_an_archive_is_ignored(contents):
    members = {".DS_Store": b"\0\0\0\1Bud1", "__MACOSX/._a.txt": b"\0\5\x16\7\0\2", "a.txt": b"a"}
    assert not contents("a.zip", zipped(members)).reasons


def test_a_chinese_member_name_from_windows_is_decoded(contents):
    data = zipped({"XXXX.txt": b"a"}).replace(b"XXXX", "张伟".encode("gb18030"))
    assert contents("a.zip", data).holding("张伟.txt")


def test_both_members_of_one_name_are_read(contents):
    data = zipped({"a.txt": ADDRESS.encode(), "b.txt": b"a"}).replace(b"b.txt", b"a.txt")
    assert contents("a.zip", data).holding(ADDRESS)


def test_a_member_that_was_struck_off_the_directory_is_not_passed(contents):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.txt", "a")
            archive.writestr("old.txt", ADDRESS)
            archive.filelist.pop()

    assert contents("a.zip", written(write)).reasons


def test_an_encrypted_member_is_not_scanned(contents):
    data = bytearray(zipped({"a.txt": b"a"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    assert "encrypted" in contents("a.zip", bytes(data)).reasons[0]


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda data: tarred({"a": data})]
)
def test_files_that_were_joined_end_to_end_are_all_read(contents, pack):
    found = contents("a", pack(b"first\n") + pack(ADDRESS.encode()))
    assert found.holding(ADDRESS)
    assert not found.reasons


def test_a_compressed_file_that_is_cut_short_is_read_as_far_as_it_goes(contents):
    numbers = " ".join(map(str, range(30_000)))
    found = contents("a.gz", gzip.compress(f"{ADDRESS}\n{numbers}".encode())[:-999])
    assert found.holding(ADDRESS)
    assert "cut short" in found.reasons[0]


def test_the_name_in_a_gzip_header_is_read(contents):
    def write(file):
        with gzip.GzipFile(ADDRESS, "wb", fileobj=file) as packed:
            packed.write(b"a")

    assert contents("a.gz", written(write)).holding(ADDRESS)


def test_a_link_out_of_a_tar_is_not_scanned(contents):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        link = tarfile.TarInfo("a.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, "../photos/a.jpg"
        archive.addfile(link)
    assert "leads out" in contents("a.tar", file.getvalue()).reasons[0]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda data: zipped({"a": data})])
def test_a_bomb_is_refused_before_any_of_it_is_scanned(contents, pack):
    (item,) = contents("a", pack(b"a " * (2 << 20)), unpacked_mb=1).items
    assert "raise expansion in [scan.limits]" in item.reason


def test_members_share_one_allowance(contents):
    members = dict.fromkeys("abcdef", gzip.compress(b"a " * (1 << 18)))
    assert "expansion" in contents("a.zip", zipped(members), unpacked_mb=1).reasons[0]


def test_nesting_stops_at_its_limit(contents):
    data = ADDRESS.encode()
    for _ in range(3):
        data = zipped({"a": data})
    assert contents("a.zip", data, nesting=3).holding(ADDRESS)
    assert "raise nesting" in contents("a.zip", nesting=2).reasons[0]


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"),
        (b"outs:\n- md5: 3863d0e317dee0a55c4e59d2ec0eef33\n  path: data\n", "dvc pull"),
        (b"\0\0\0\x18ftypmp42" + bytes(40), "video is not supported"),
        (b"RIFF\0\0\0\0WAVEfmt ", "audio is not supported"),
        (b"%PDF-1.7\n", "PDF is not supported"),
        (b"SQLite format 3\0", "Export its tables"),
        (zipped({"[Content_Types].xml": b"", "word/document.xml": b""}), "office format"),
        (np.random.default_rng(0).bytes(9000), "format is not known"),
        (np.random.default_rng(0).random(9000, np.float32).tobytes(), "format is not known"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_not_scanned_and_say_what_to_do(contents, data, hint):
    (reason,) = contents("a.jpg", data).reasons
    assert hint in reason


def test_a_file_that_is_gone_is_not_scanned(contents):
    assert "cannot be opened" in contents("gone.txt").reasons[0]

"""Archives, their limits, and the formats that are refused."""

import bz2
import errno
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import zstandard

from tests.support.containers import picture, skippable_frame, tarred, written, zipped
from trtguard.formats.items import Picture, Unreadable
from trtguard.formats.readers import compressed
from trtguard.formats.registry import by_signature
from trtguard.formats.source import ReadOptions, open_source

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
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        zstandard.compress,
        lambda data: skippable_frame(bytes(4)) + zstandard.compress(data),
        lambda data: tarred({"a": data}),
    ],
)
def test_files_that_were_joined_end_to_end_are_all_read(contents, pack):
    found = contents("a", pack(b"first\n") + pack(ADDRESS.encode()))
    assert found.holding(ADDRESS)
    assert not found.reasons


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_compressed_file_that_is_cut_short_is_read_as_far_as_it_goes(contents, pack):
    numbers = " ".join(map(str, range(90_000)))
    found = contents("a", pack(f"{ADDRESS}\n{numbers}".encode())[:-999])
    assert found.holding(ADDRESS)
    assert "cut short" in found.reasons[0]


def streamed_zstandard(data, window_log):
    """As `zstd --long` writes from a pipe, with a window and no size of the content."""
    settings = zstandard.ZstdCompressionParameters.from_level(1, window_log=window_log)
    compressor = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return compressor.compress(data) + compressor.flush()


def test_a_long_zstandard_window_is_read_within_the_memory_limit(contents):
    assert contents("a.zst", streamed_zstandard(ADDRESS.encode(), 28)).holding(ADDRESS)
    (reason,) = contents("a.zst", memory_mb=255).reasons
    assert "256 MB" in reason and "memory_mb" in reason


def test_a_zstandard_bomb_is_never_held_in_memory(contents):
    compressor = zstandard.ZstdCompressor(1).compressobj()
    data = b"".join(compressor.compress(bytes(1 << 20)) for _ in range(400)) + compressor.flush()
    tracemalloc.start()
    found = contents("a.zst", data, unpacked_mb=300)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "expansion" in found.reasons[0]
    assert peak < 100 << 20


def test_zstandard_with_a_separate_dictionary_says_so(contents):
    samples = [f'{{"id": {n}, "label": "cat {n * n}"}}'.encode() for n in range(500)]
    compressor = zstandard.ZstdCompressor(dict_data=zstandard.train_dictionary(1024, samples))
    assert "dictionary" in contents("a.zst", compressor.compress(samples[0])).reasons[0]


def test_a_zstandard_frame_that_fails_its_checksum_is_not_scanned(contents):
    data = zstandard.ZstdCompressor(write_checksum=True).compress(b"fine")
    assert "damaged" in contents("a.zst", data.replace(b"fine", b"mine")).reasons[0]


def test_the_name_under_the_suffix_settles_the_format(contents):
    assert contents("a.csv.zst", zstandard.compress(b"mrn\nA1\nA2\n")).column("mrn") == ["A1", "A2"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, zstandard.compress])
def test_a_disk_error_is_not_taken_for_damage(pack):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(errno.EIO, "Input/output error")

    data = pack(b"fine")
    with open_source(Failing(data), ReadOptions()) as source, pytest.raises(OSError) as caught:
        list(compressed.read(replace(source, format=by_signature(data))))
    assert caught.value.errno == errno.EIO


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


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, zstandard.compress, lambda data: zipped({"a": data})]
)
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
        (b"FLV\1\5\0\0\0\x09" + bytes(40), "Convert it to MP4"),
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


def test_a_file_that_is_gone_is_not_taken_for_a_damaged_one(contents):
    with pytest.raises(FileNotFoundError):
        contents("gone.txt")

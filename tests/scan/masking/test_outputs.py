"""What one file gives away is masked in all that is shown of the others."""

import io
import json
import os
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest

from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, notes, write

LABELS = "mrn,weight\nA8837261,71.5\n"
KEY = {"TRTGUARD_DIGEST_KEY": "a key for tests"}
FORMATS = ("text", "json", "sarif", "junit")


def write_repeats(labels):
    """The record number, found only in `labels`, and in every kind of name around it."""
    write(f"calib/{labels}", LABELS)
    write("calib/A8837261/a.csv", notes(EMAIL))
    write("calib/fileA8837261.csv", f"id,note_a8837261\n1,{EMAIL}\n")
    write("calib/keys.json", json.dumps({"a-8837261": {"to": EMAIL}}))
    write("calib/A.8837261.bin", bytes(range(256)))
    Path("calib/link_a8837261").symlink_to("nowhere")
    np.savez("calib/arrays.npz", of_a8837261=np.array([EMAIL]))
    with zipfile.ZipFile("calib/pack.zip", "w") as archive:
        archive.writestr("A8837261/b.csv", notes(EMAIL))
        archive.writestr("A8837261/b.bin", bytes(range(256)))
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    workbook.active.title = "A8837261"
    workbook.active.append(["id", "note"]), workbook.active.append([1, EMAIL])
    workbook.save(saved)
    write("calib/book.xlsx", saved.getvalue())


@pytest.mark.parametrize(("labels", "env"), [("0.csv", None), ("z.csv", KEY)])
def test_a_value_found_in_one_file_is_in_no_report(trtguard, scan, results, labels, env):
    write_repeats(labels)
    for format in FORMATS:  # All but the first have a cache.
        run = trtguard("scan-calib", "calib", "--format", format, env=env)
        assert (run.code, "8837261" in run.output) == (1, False), run.output
    with closing(sqlite3.connect(results)) as cache:
        rows = cache.execute("SELECT value FROM results").fetchall()
    assert not [row for (row,) in rows if b"8837261" in zlib.decompress(row[8:])]
    report = scan("calib", "--no-cache", env=env)
    assert len(report.found) == 7
    assert ("EMAIL_ADDRESS", "calib/[REDACTED]/a.csv", 2) in report.found
    assert report.reasons["calib/pack.zip"].startswith("member [REDACTED]/b.bin")


def test_nor_is_it_in_the_waivers_file(trtguard, results):
    write_repeats("labels.csv")
    run = trtguard("waive", "calib", "--reason", "case a_8837261", "--expires", NEXT_YEAR)
    stored = Path("trtguard-waivers.toml").read_text()
    assert "8837261" not in run.output + stored
    assert 'reason = "case [REDACTED]"' in stored


def test_with_no_key_the_cache_serves_until_a_name_repeats_a_value(scan, read_files):
    write("calib/labels.csv", LABELS), write("calib/a.csv", notes(EMAIL))
    scan("calib")
    read_files.clear()
    assert (len(scan("calib").found), read_files) == (2, [])
    Path("calib/a.csv").rename("calib/a8837261.csv")
    for _ in range(2):
        assert ("EMAIL_ADDRESS", "calib/[REDACTED].csv", 2) in scan("calib").found


@pytest.mark.parametrize(
    ("name", "encoding", "flags", "shown"),
    [
        ("王小明.csv", "gbk", (), "calib/[REDACTED].csv"),
        ("王小明/a.csv", "gbk", (), "calib/[REDACTED]/a.csv"),
        ("Jürgen Köhler.csv", "cp850", ("--encoding", "cp850"), "calib/[REDACTED].csv"),
    ],
)
def test_a_name_that_is_not_utf8_is_read(scan, name, encoding, flags, shown):
    write(os.fsdecode(f"calib/{name}".encode(encoding)), CLEAN_CSV)
    assert scan("calib", *flags).found == [("PERSON", shown, None)]


def test_every_report_holds_text_and_two_encodings_of_a_name_are_two_files(
    trtguard, trtguard_process, scan
):
    for encoding in ("utf-8", "cp1252"):
        write(os.fsdecode("calib/café.csv".encode(encoding)), notes(EMAIL))
    write(os.fsdecode(b"calib/\x81\xff.bin"), bytes(range(256)))
    stated = ("calib", "--encoding", "cp1252")
    report = scan(*stated)
    assert [file for _, file, _ in report.found] == ["calib/café.csv", "calib/café.csv (2)"]
    assert list(report.reasons) == ["calib/\\x81ÿ.bin"]
    for format in FORMATS:
        assert trtguard("scan-calib", *stated, "--format", format, "--output", format).code == 1
        assert "\\udc" not in Path(format).read_text(encoding="utf-8")
    ElementTree.parse("junit")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = trtguard_process(
        "waive", *stated, "--reason", "x", "--expires", NEXT_YEAR, env=ascii_only
    )
    assert run.code == 3, run.output
    assert '["calib/café.csv, column' in Path("trtguard-waivers.toml").read_text(encoding="utf-8")

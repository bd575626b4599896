"""A waiver for a column admits one rule in that column of that file, whatever rows it gains."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import tomllib
from pyarrow import parquet

from tests.support.cleared import cleared
from tests.support.scans import EMAIL, NEXT_YEAR, OTHER_EMAIL, notes, write
from trtguard.core.config import load_config
from trtguard.core.errors import GateError
from trtguard.core.evidence import count_waivers

WAIVERS = Path("trtguard-waivers.toml")
CARD = "4556 7375 8689 9855"


def entries():
    return tomllib.loads(WAIVERS.read_text())["waiver"]


def as_jsonl(*values):
    return "".join(json.dumps({"id": 1, "mail": {"note": value}}) + "\n" for value in values)


def as_parquet(*values):
    parquet.write_table(pa.table({"note": values}), file := io.BytesIO())
    return file.getvalue()


def as_zip(*values):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", notes(*values))
    return file.getvalue()


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, values in sheets.items():
        sheet = book.create_sheet(title)
        for row in (("id", "note"), *enumerate(values)):
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "table", "column", "where"),
    [
        ("a.csv", notes, "Note", "column note"),
        ("a.csv", lambda *values: "".join(f"1.5,{v}\n" for v in values), "2", "column 2"),
        ("a.jsonl", as_jsonl, "mail.note", "key mail.note"),
        ("a.parquet", as_parquet, "note", "column note"),
        ("a.zip", as_zip, "note", "member rows.csv, column note"),
    ],
)
def test_it_names_its_file_column_and_rule_and_survives_added_rows(
    scan, waive, name, table, column, where
):
    assert waive(write(f"calib/{name}", table(EMAIL, EMAIL)), "--column", column).code == 0
    assert [(e["kind"], e["rule"], e["file"], e["where"]) for e in entries()] == [
        ("column", "EMAIL_ADDRESS", f"calib/{name}", where)
    ]
    write(f"calib/{name}", table(OTHER_EMAIL, EMAIL, "kunde7@posteo.de"))
    for report in (scan("calib"), scan("calib")):  # The second comes from the cache.
        assert (report.code, [w["whole_column"] for w in report["waived"]]) == (0, [True] * 3)


def test_it_covers_no_other_rule_column_or_file_and_not_the_header(scan, waive):
    waive(write("a.csv", notes(EMAIL)), "--column", "note")
    write("a.csv", f"id,note,other,{EMAIL}\n1,{EMAIL},fine,x\n2,card {CARD},{EMAIL},y\n")
    write("b.csv", notes(EMAIL)), write("old/a.csv", notes(EMAIL))
    assert {(f["file"], f["where"], f["rule"]) for f in scan(".")["findings"]} == {
        ("a.csv", "header", "EMAIL_ADDRESS"),
        ("a.csv", "column note", "CREDIT_CARD"),
        ("a.csv", "column other", "EMAIL_ADDRESS"),
        ("b.csv", "column note", "EMAIL_ADDRESS"),
        ("old/a.csv", "column note", "EMAIL_ADDRESS"),
    }


def test_it_follows_its_header_and_not_its_position(scan, waive):
    waive(write("a.csv", notes(EMAIL)), "--column", "note")
    report = scan(write("a.csv", f"note,other\n{EMAIL},{OTHER_EMAIL}\n"))
    assert [found["where"] for found in report["findings"]] == ["column other"]


def test_one_sheet_is_chosen_by_the_place_that_the_report_shows(scan, waive):
    write("a.xlsx", as_workbook(tests=[EMAIL], live=[OTHER_EMAIL]))
    tests, live = sorted((found["where"] for found in scan("a.xlsx")["findings"]), reverse=True)
    waive("a.xlsx", "--column", tests)
    assert [found["where"] for found in scan("a.xlsx")["findings"]] == [live]


def test_it_holds_in_another_checkout_from_any_folder(scan, waive, monkeypatch):
    write("mine/trtguard.toml", ""), write("mine/.git/HEAD", "")
    write("mine/calib/a.csv", notes(EMAIL))
    monkeypatch.chdir("mine/calib")
    waive(Path("a.csv").absolute(), "--column", "note")
    shutil.copytree("..", "../../theirs")
    monkeypatch.chdir("../../theirs")
    assert entries()[0]["file"] == "calib/a.csv"
    assert scan(write("calib/a.csv", notes(OTHER_EMAIL))).code == 0


def test_a_value_in_a_header_or_a_folder_above_is_masked_and_still_binds(scan, waive, monkeypatch):
    write("trtguard.toml", ""), write(".git/HEAD", "")
    table = f"id,{EMAIL},kunde1@posteo.de\n1,kunde2@posteo.de,kunde3@posteo.de\n2,none,none\n"
    monkeypatch.chdir(write(f"{OTHER_EMAIL}/a.csv", table).parent)
    run = waive("a.csv", "--column", EMAIL)
    waived = scan("a.csv")["waived"]
    monkeypatch.chdir("..")
    assert [(e["file"], e["where"]) for e in entries()] == [
        ("[REDACTED]/a.csv", "column [REDACTED]")
    ]
    assert "@" not in WAIVERS.read_text() + run.output
    assert len(waived) == 1


@pytest.mark.parametrize("format", ["text", "json", "sarif", "junit"])
def test_each_report_says_that_a_column_was_waived_and_shows_none_of_it(trtguard, waive, format):
    waive(write("a.csv", notes(EMAIL)), "--column", "note")
    write("a.csv", notes(EMAIL, OTHER_EMAIL))
    WAIVERS.write_text(
        WAIVERS.read_text().replace("a test mailbox", "as for Jonas Brandt Mailbox Org")
    )
    run = trtguard("scan-calib", "a.csv", "--format", format)
    said = '"whole_column": true' if format == "json" else "whole column"
    assert (run.code, said in run.out) == (0, True)
    assert "vogel" not in run.output and "brandt" not in run.output.lower()


def test_it_expires_and_is_renewed_in_place(scan, waive):
    waive(write("a.csv", notes(EMAIL)), "--column", "note")
    WAIVERS.write_text(WAIVERS.read_text().replace(NEXT_YEAR, "2020-01-01"))
    report = scan("a.csv")
    assert (report.code, "expired" in report["warnings"][0]["message"]) == (1, True)
    waive("a.csv", "--column", "note")
    assert (len(entries()), scan("a.csv").code) == (1, 0)


def test_the_gate_of_a_build_records_what_it_admitted(waive):
    waive(write("calib/a.csv", notes(EMAIL)), "--column", "note")
    write("calib/a.csv", notes(EMAIL, OTHER_EMAIL))
    passed = cleared(load_config(), calibration="calib")
    (record,) = passed.verdict.waivers
    assert record.scope == "whole column, later rows too, 2 findings in a.csv, column note"
    assert count_waivers([record]) == "1 waiver (1 for a whole column)"
    assert passed.mask(f"from {OTHER_EMAIL}") == "from [REDACTED]"
    write("other/a.csv", notes(EMAIL))
    with pytest.raises(GateError):
        cleared(load_config(), calibration="other")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--column", OTHER_EMAIL], "by its header: column note."),
        (["--column", "note", "--column", "id"], "--column number 2 names no column"),
        (["--column", "note", "--rule", "CREDIT_CARD"], "Nothing was found in any column"),
        (["--column", "note", "--rule", "NOT_SCANNED"], "cannot admit NOT_SCANNED"),
        (["--column", "note", "--dataset", "--lawful-basis", "consent"], "exclude each other"),
    ],
)
def test_a_wrong_request_writes_nothing(waive, arguments, message):
    run = waive(write("a.csv", notes(EMAIL)), *arguments)
    assert (run.code, message in run.err, WAIVERS.exists()) == (2, True, False)
    assert "@" not in run.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("column note", "column id", "was made for another"),
        ("a.csv", "*.csv", "was made for another"),
        ("EMAIL_ADDRESS", "PERSON", "was made for another"),
        ('file = "a.csv"', "", 'needs "file" and "where"'),
        ('kind = "column"', 'kind = "value"', 'only kind = "column" is limited'),
    ],
)
def test_it_cannot_be_edited_to_read_as_another(trtguard, waive, old, new, message):
    waive(write("a.csv", notes(EMAIL)), "--column", "note")
    write(WAIVERS, WAIVERS.read_text().replace(old, new))
    run = trtguard("scan-calib", "a.csv")
    assert (run.code, message in run.err, "waiver 1 (line 8)" in run.err) == (2, True, True)

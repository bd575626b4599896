"""What `scrub` removes beyond the gate's findings: whole cells, repeats, parts and codes."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.support import pictures
from tests.support.scrubbers import OneFileRuns, scrubber
from trtguard.core.config import Config
from trtguard.formats.items import Location
from trtguard.runtime.placeholders import mask_spans
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.search.codes import codes_in
from trtguard.scrub.search.known import KnownValues

ADDRESS = "marta.vogel@klinikum.de"
NOTE = f"She asked us to write to {ADDRESS} once the results are back."


def masked(text, *found, prose=()):
    """The text without what repeats the values, each given with its rule. A name needs none."""
    pairs = (("PERSON", each) if isinstance(each, str) else each for each in found)
    known = KnownValues([Hit(rule, 1.0, Location(), value) for rule, value in pairs], prose)
    spans = ((span.start, span.end) for span in known.find(text))
    return mask_spans(text, spans).replace("[REDACTED]", "#")


@pytest.mark.parametrize(
    ("found", "text", "expected"),
    [
        (
            "Brandvold, Mrs. Tove Marie",
            "BRANDVOLD rang; ask brandvold's son",
            "# rang; ask #'s son",
        ),
        ("Brandvold, Mrs. Tove Marie", "Mrs. Olsen is in bed 4", "Mrs. Olsen is in bed 4"),
        ("Tove Brandvold", "x_toveBrandvold2 brandvoldtove Brandvolds", "x_#2 # #"),
        ("Tove Brandvold", "seen by Tove Qwyxen de Zorbu today", "seen by # today"),
        ("Tove Brandvold", "|BRANDVOLD^TOVE^A|", "|#^#^A|"),
        ("Jörg Müßig", "JORG and muessig and Müssig", "# and # and #"),
        ("Ana de la Vega", "la dosis de Anaïs; banana", "la dosis de Anaïs; banana"),
        ("Will Brown", "The brown bread will do. Will it?", "The brown bread will do. Will it?"),
        ("Will Brown", "Ask Mr. Brown. Brown knows.", "Ask Mr. #. # knows."),
        ("Ann Baker", "the baker met baker", "the baker met #"),
        ("Wei Li", "<li>LI 4</li>", None),
        ("Wei Li", "with Dr Li", "with Dr #"),
        ("贺云骁", "云骁复查，贺先生和老贺都说祝贺，贺云骁_1", "#复查，#先生和老#都说祝贺，#_1"),
        ("于晓彤", "小于五，由于", "小于五，由于"),
        (("RECORD_NUMBER", "A8837261"), "a-8837261 or 8837261", "# or #"),
        (("RECORD_NUMBER", "4471902"), "447 1902; 4471902.0", "#; #.0"),
        (("RECORD_NUMBER", "4471902"), "0.4471902 44719021 447.1902 447,1902", None),
        (("RECORD_NUMBER", "2019"), "in 2019", None),
        (("PHONE_NUMBER", "+49 30 9018204"), "call 030/9018204", "call #"),
        (("EMAIL_ADDRESS", "ilka.quandt@klinikum.de"), "Quandt at klinikum", "# at klinikum"),
        (("SECRET", "welcome"), "welcome home", None),
        ("Tove Brandvold", "9Tove1" * 30, None),
    ],
)
def test_a_found_value_is_known_by_its_parts_and_other_words_stay(found, text, expected):
    assert masked(text, found) == (expected or text)


def test_one_wrong_finding_does_not_take_a_word_out_of_every_file():
    forms = [
        f"Qwyx: {number}\nthe zorbu {word} today" for number, word in enumerate("abcdefghijkl")
    ]
    assert masked("Qwyx: 4, no zorbu", "Qwyx Zorbu") == "#: 4, no #"
    assert masked("Qwyx: 4, no zorbu", "Qwyx Zorbu", prose=forms) == "Qwyx: 4, no zorbu"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Vorgang 20231177, Kasse K-55012-378.", ["20231177", "K-55012-378"]),
        ("licence 28 41 70356 and 756.9217.0769.85", ["28 41 70356", "756.9217.0769.85"]),
        ("档案00482913已归档", ["00482913"]),
        ("Our ref\n4471902\n", ["4471902"]),
        ("on 12/10/2013, 2013-10-12, 201310121130 and in 2011-2014", []),
        ("platelets 245000/mm3, 1 250 000 in all, 25000 IU, $48215, 0.123456, 12345.67", []),
        ("see img_0048291.jpg, BP 120/80", []),
        ("44719 20231\n55012 37899\n", []),
    ],
)
def test_a_long_code_is_no_date_quantity_or_row_of_data(text, codes):
    assert [code for _, code in codes_in(text)] == codes


def test_codes_go_only_from_a_document_with_a_person():
    text = "Entry 4471902 was filed.\n"
    assert scrubber().scrub(text.encode(), "a.txt") == text.encode()
    copy = scrubber().scrub(f"Patient name: Tove Brandvold\n{text}".encode(), "a.txt")
    assert b"4471902" not in copy and b"was filed" in copy


def test_every_cell_of_a_column_of_people_goes_and_no_other():
    names = ["Smith, Mr. John", "Vogel, Mrs. Marta", "Miller, Miss. Emma", "Jones, Mr. David"]
    names += ["Johnson, Mr. Michael", "Brandvold, Mrs. Tove Marie", "qwyx, the Hon. Z.", ""]
    rows = [["name", "ticket", "colour"], *([name, "A/5 21171", "Brown"] for name in names)]
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    copy = scrubber().scrub(file.getvalue().encode(), "a.csv").decode().splitlines()
    assert copy[1:] == ["[REDACTED],A/5 21171,Brown"] * 7 + [",A/5 21171,Brown"]


@pytest.mark.parametrize(
    ("name", "text", "parse"),
    [
        ("a.json", json.dumps({"note": NOTE}), lambda text: json.loads(text)["note"]),
        ("a.yaml", f"note: {NOTE}\nsize: 3\n", lambda text: yaml.safe_load(text)["note"]),
        ("a.xml", f"<a><note>{NOTE}</note></a>", lambda text: re.sub("<.*?>", "", text)),
        ("a.csv", f"dose,note\n1,{NOTE}\n", lambda text: text.split("1,")[1].strip()),
    ],
)
def test_a_field_of_running_text_goes_whole_unless_it_is_to_be_kept(name, text, parse):
    assert parse(scrubber().scrub(text.encode(), name).decode()) == "[REDACTED]"
    keeping = OneFileRuns(Config().override(scrub={"keep_text": True}))
    kept = NOTE.replace(ADDRESS, "[REDACTED]")
    assert parse(keeping.scrub(text.encode(), name).decode()) == kept


def test_a_few_amounts_may_equal_some_of_many_record_numbers():
    rows = [f"{40001 + n},{40001 + n},{40001 + n * 150}" for n in range(200)]
    copy = scrubber().scrub("\n".join(["mrn,ref,income", *rows]).encode(), "a.csv").decode()
    assert copy.split()[1:] == [f"[REDACTED],[REDACTED],{row.split(',')[2]}" for row in rows]


def test_what_one_file_gives_away_goes_from_all_files_and_their_names(trtguard):
    Path("set/scans").mkdir(parents=True)
    Path("set/z.csv").write_text("patient_name,mrn\nTove Qwyxen,4471902\n贺云骁,5520917\n")
    Path("set/a.txt").write_text("we rang qwyxen about 4471902\n云骁已出院\n")
    Path("set/b.txt").write_text("batches 4471902 and 4471903\n")
    for name in ("qwyxen_1.png", "5520917.png"):
        Path("set/scans", name).write_bytes(pictures.encoded(np.zeros((8, 8), np.uint8)))
    Path("set/list.txt").write_text("scans/qwyxen_1.png 0\nscans/5520917.png 1\n")
    Path("set/labels.csv").write_text("file,label\nscans/qwyxen_1.png,0\nscans/5520917.png,1\n")
    run = trtguard("scrub", "set", "--out", "copy")
    assert run.code == 0, run.output
    assert "not independent evidence" in run.err
    assert (
        Path("copy/a.txt").read_text() == "we rang [REDACTED] about [REDACTED]\n[REDACTED]已出院\n"
    )
    assert Path("copy/b.txt").read_text() == "batches [REDACTED] and 4471903\n"
    files = {f"scans/{path.name}" for path in Path("copy/scans").iterdir()}
    assert not re.search("qwyxen|5520917", repr(files) + run.output)
    for listing in ("list.txt", "labels.csv"):
        assert set(re.findall(r"scans/\S+png", Path("copy", listing).read_text())) == files


def test_an_allowed_phrase_keeps_a_part_of_a_found_name():
    run = OneFileRuns(Config().override(rules={"allow": ["Qwyxen syndrome"]}))
    copy = run.scrub(b"patient_name,finding\nTove Qwyxen,Qwyxen syndrome\n", "a.csv")
    assert copy == b"patient_name,finding\n[REDACTED],Qwyxen syndrome\n"

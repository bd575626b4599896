import base64
import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import tomllib
import yaml
from openpyxl.comments import Comment
from pyarrow import feather, parquet

from tests.support import pictures
from tests.support.scrubbers import scrubber

ADDRESS = "marta.vogel@klinikum.de"


def test_only_the_values_change_in_prose(scrubbed):
    text = f"Run 7 is done.\r\nAsk Marta Vogel at {ADDRESS} about it.\r\n"
    assert scrubbed(text.encode(), "notes.txt") == (
        b"Run 7 is done.\r\nAsk [REDACTED] at [REDACTED] about it.\r\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_chinese_text_is_scrubbed_in_any_encoding(scrubbed, encoding):
    text = "患者身份证号110105190001011231已登记，电话13800138000\n"
    copy = scrubbed(text.encode(encoding), "记录.txt").decode("utf-8-sig")
    assert copy == "患者身份证号[REDACTED]已登记，电话[REDACTED]\n"


def test_a_clean_file_keeps_its_bytes():
    data = "größe;wert\r\n1,50;2\r\n".encode("cp1252")
    assert scrubber().scrub(data, "clean.csv") == data


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_keeps_its_title_separator_and_other_cells(scrubbed, delimiter):
    rows = [
        ["Export of ward 3"],
        ["patient_name", "dose", "note", "姓名"],
        ["Qwyx", "0.50", f'said "mail {ADDRESS}",\nthen left', "张伟"],
        ["Zorbu", "007", "stable", ""],
    ]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    copy = scrubbed(file.getvalue().encode(), "ward.csv").decode().replace("\r\n", "\n")
    assert list(csv.reader(io.StringIO(copy), delimiter=delimiter)) == [
        *rows[:2],
        ["[REDACTED]", "0.50", "[REDACTED]", "[REDACTED]"],
        ["[REDACTED]", "007", "stable", ""],
    ]


def test_json_stays_json_with_its_numbers(scrubbed):
    record = {"id": 3, "phone": 13800138000, "to": [ADDRESS], "box": [0.5, 0.25], ADDRESS: 1}
    copy = json.loads(scrubbed(json.dumps(record, indent=2).encode(), "a.json"))
    assert copy.pop(next(key for key in copy if key.startswith("pseudonym-"))) == 1
    assert copy == {"id": 3, "phone": "[REDACTED]", "to": ["[REDACTED]"], "box": [0.5, 0.25]}


def test_json_lines_keep_one_record_to_a_line(scrubbed):
    lines = [json.dumps({"text": f"mail {ADDRESS}", "label": 1}), json.dumps({"text": "fine"})]
    copy = scrubbed("\n".join(lines).encode(), "a.jsonl").splitlines()
    assert [json.loads(line)["text"] for line in copy] == ["[REDACTED]", "fine"]


def test_a_picture_in_base64_is_scrubbed(scrubbed):
    picture = base64.b64encode(pictures.encoded(pictures.portrait(128))).decode()
    copy = json.loads(scrubbed(json.dumps({"imageData": picture}).encode(), "labelme.json"))
    assert base64.b64decode(copy["imageData"]).startswith(b"\x89PNG")


def test_yaml_toml_and_xml_still_parse(scrubbed):
    text = f"owner: {ADDRESS}  # asked\nto: [{ADDRESS}, x]\nall:\n  - {ADDRESS}\nsize: 3\n"
    assert yaml.safe_load(scrubbed(text.encode(), "a.yaml")) == {
        "owner": "[REDACTED]",
        "to": ["[REDACTED]", "x"],
        "all": ["[REDACTED]"],
        "size": 3,
    }
    copy = scrubbed(f'to = "{ADDRESS}"\nphone = 13800138000\n'.encode(), "a.toml")
    assert tomllib.loads(copy.decode()) == {"to": "[REDACTED]", "phone": "[REDACTED]"}
    text = f'<a to="{ADDRESS}"><patient_name>O&apos;Qwyx</patient_name><w>3</w></a>'
    root = ElementTree.fromstring(scrubbed(text.encode(), "a.xml"))
    assert [root.get("to"), *(child.text for child in root)] == ["[REDACTED]", "[REDACTED]", "3"]


def test_values_that_yaml_wrote_as_escapes_are_replaced(scrubbed):
    text = yaml.safe_dump({"patient_name": ["张伟", "Jörg Qwyx"], "ward": "内科"})
    copy = yaml.safe_load(scrubbed(text.encode(), "a.yaml"))
    assert copy == {"patient_name": ["[REDACTED]"] * 2, "ward": "内科"}


def test_a_workbook_loses_its_values_comments_and_author(scrubbed):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.properties.creator = "Marta Vogel"
    for row in (["patient_name", "dose"], ["Qwyx", 0.5]):
        book.active.append(row)
    book.active["B2"].comment = Comment(ADDRESS, "Marta Vogel")
    book.save(file)
    copy = openpyxl.load_workbook(io.BytesIO(scrubbed(file.getvalue(), "a.xlsx")))
    assert list(copy.active.values) == [("patient_name", "dose"), ("[REDACTED]", 0.5)]


@pytest.mark.parametrize(
    ("write", "load"),
    [(parquet.write_table, parquet.read_table), (feather.write_feather, feather.read_table)],
)
def test_a_typed_table_keeps_its_types(scrubbed, write, load):
    table = pa.table(
        {
            "email": pa.array([ADDRESS, None]).dictionary_encode(),
            "phone": [13800138000, 13900139000],
            "score": np.array([0.5, np.nan], np.float32),
            "image": [{"bytes": pictures.encoded(pictures.portrait(128)), "path": "0.png"}, None],
        }
    )
    write(table, file := io.BytesIO())
    copy = load(io.BytesIO(scrubbed(file.getvalue())))
    assert copy.schema == table.schema
    assert copy["email"].to_pylist() == ["[REDACTED]", None]
    assert copy["phone"].null_count == 2
    assert copy["score"][0].as_py() == 0.5

"""A table gives the findings of its plain CSV in every layout, and scrub takes them all out."""

import io
from collections import Counter
from pathlib import Path

import pytest

from tests.support.detectors import in_file
from tests.support.scans import write
from tests.support.scrubbers import scrubber
from tests.support.table_layouts import FINDINGS, LAYOUTS, lines
from trtguard.formats.items import Column, Tensor, Text
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions


def spelled(item):
    if isinstance(item, Column):
        return str(item.values.to_pylist())
    if isinstance(item, Tensor):
        return str(item.array.tolist())
    return item.text if isinstance(item, Text) else item.value


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_value_is_found_once(name):
    assert sorted((hit.rule, hit.value) for hit in in_file(LAYOUTS[name], name)) == FINDINGS


def test_the_command_reports_the_same_for_every_layout(scan):
    for name, data in LAYOUTS.items():
        write(f"set/{name}", data)
    report = scan("set")
    found = Counter((Path(file).name, rule) for rule, file, _ in report.found)
    assert found == {(name, rule): 3 for name in LAYOUTS for rule, _ in FINDINGS}
    assert not report.reasons


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_scrubbed_copy_keeps_only_the_weights(name):
    copy = scrubber().scrub(LAYOUTS[name], name)
    assert in_file(copy, name) == []
    kept = " ".join(map(spelled, read(io.BytesIO(copy), ReadOptions(), name=name)))
    assert "71.5" in kept
    assert [value for _, value in FINDINGS if value in kept] == []


@pytest.mark.parametrize(
    "rows",
    [
        [["field", "type"], ["mrn", "string"], ["dob", "date"], ["weight", "float"]],
        [["column", "missing", "distinct"], ["mrn", 0, 1200], ["dob", 12, 987], ["weight", 3, 410]],
        [["channel", "orders"], ["phone", 1204], ["email", 877], ["store", 3010]],
    ],
    ids=["a schema", "a summary", "categories"],
)
def test_the_name_of_a_field_is_no_label_for_what_is_said_about_it(rows):
    assert in_file(lines(rows).encode(), "a.csv") == []


def test_zeros_after_the_point_do_not_make_a_measurement_a_code():
    assert [hit.value for hit in in_file(b"ssn\n25.00\n100.0\n88372.0\n", "a.csv")] == ["88372.0"]

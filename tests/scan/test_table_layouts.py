"""A table gives the findings of its plain CSV in every layout, and scrub takes them all out."""

import io
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support.detectors import in_file
from tests.support.saved_tensors import torch_file
from tests.support.scans import write
from tests.support.scrubbers import scrubber
from tests.support.table_layouts import FINDINGS, LAYOUTS, ROWS, lines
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


def test_the_names_beside_a_tensor_name_its_columns():
    data = torch_file({"X": np.array([[88372, 71], [11928, 80]]), "columns": ["mrn", "weight"]})
    assert [hit.value for hit in in_file(data, "a.pt")] == ["88372", "11928"]
    copy = read(io.BytesIO(scrubber().scrub(data, "a.pt")), ReadOptions(), name="a.pt")
    assert [item.array.tolist() for item in copy if isinstance(item, Tensor)] == [
        [[0, 71], [0, 80]]
    ]


MRNS = [row[0] for row in ROWS]


@pytest.mark.parametrize(
    "text",
    [
        lines([["income", "mrn"], *([n, 34000 + n, mrn] for n, mrn in enumerate(MRNS))]),
        lines([["y", 0.5, 0.1, 0.2], ["mrn", *MRNS], ["site", *["S1"] * 3], ["gen", *["G01"] * 3]]),
        lines([["Y", 1.1, 0.7, 1.8], ["mrn", *MRNS], ["X", 1, 1, 3]]),
        lines([["mrn", "agent"], *([mrn, "2,4-D"] for mrn in MRNS)], " "),
        lines(
            [
                ["month", "mrn"],
                *zip(["1990,  May", "1990,  Jul", "1991,  August"], MRNS, strict=True),
            ],
            width=14,
            between=" ",
        ),
    ],
    ids=["row names", "short codes", "a row named X", "commas in cells", "spaces in cells"],
)
def test_the_neighbours_of_a_field_neither_hide_it_nor_are_taken_for_it(text):
    assert sorted(hit.value for hit in in_file(text.encode(), "a.txt")) == MRNS


def test_a_row_is_read_across_even_if_the_names_below_it_have_numbers():
    text = lines([["mrn", *MRNS], ["score1", 4, 5, 6], ["score2", 1.5, 2.5, 3.5]])
    assert {hit.value for hit in in_file(text.encode(), "a.csv")} >= set(MRNS)


def test_counts_under_dates_are_not_taken_for_token_ids(scan):
    days = range(1, 26)
    rows = [["site", *(f"2020-03-{day:02}" for day in days)]]
    write("a.csv", lines([*rows, ["north", *(3000 + day * 617 % 1500 for day in days)]]))
    assert scan("a.csv").code == 0


@pytest.mark.parametrize("names", [[], [1, 2, 3], ["p", "q", "r"]])
def test_rows_that_end_in_a_separator_may_also_start_with_a_name(names):
    header = ["mrn", "dob", "weight", "note"][: 3 + bool(names)]
    rows = [[*names[n : n + 1], *row, ""] for n, row in enumerate(ROWS)]
    found = {(hit.rule, hit.value) for hit in in_file(lines([header, *rows]).encode(), "a.csv")}
    assert found >= set(FINDINGS)


def test_a_log_is_no_table_but_timed_rows_under_a_header_are():
    log = "".join(f"2026-03-01T09:15:0{n}Z INFO batch {n} took {n}.5\n" for n in range(9))
    items = read(io.BytesIO(log.encode()), ReadOptions(), name="serve.log")
    assert {type(item) for item in items} == {Text}
    timed = lines([["time", "mrn", "dob", "kg"], *(["09:15:00", *row] for row in ROWS)], "  ")
    assert sorted((hit.rule, hit.value) for hit in in_file(timed.encode(), "a.txt")) == FINDINGS

"""The values of one record stay in one row, whichever keys the records lack."""

import json

import pytest
import yaml

from trtguard.formats.items import Column, Tensor

RECORDS = [{"a": "1"}, {"b": {"c": "2"}}, {"a": "3", "b": {"c": "4"}}, {}]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("name", "text", "under"),
    [
        ("a.json", json.dumps(RECORDS), ""),
        ("a.json", json.dumps({"version": "1", "data": RECORDS}), "data."),
        ("a.jsonl", json_lines(RECORDS), ""),
        ("a.yaml", yaml.dump(RECORDS), ""),
    ],
)
def test_a_missing_key_is_a_null(contents, name, text, under):
    read = contents(name, text)
    assert read.column(f"{under}a") == ["1", None, "3", None]
    assert read.column(f"{under}b.c") == [None, "2", "4", None]


def test_an_empty_element_is_a_null(contents):
    read = contents("a.xml", "<t><row><a/><b>1</b></row><row><a>2</a></row></t>")
    assert (read.column("t.row.a"), read.column("t.row.b")) == ([None, "2"], ["1", None])


def test_a_rare_key_is_in_doubt_and_not_padded_without_end(contents):
    read = contents("a.jsonl", json_lines([{"a": "x", "rare": "y"}, *[{"a": "x"}] * 5000]))
    assert {column.context for column in read.of(Column) if column.doubt} == {"rare"}
    assert len(read.column("rare")) < 2000 < len(read.column("a"))


def test_a_missing_list_of_numbers_puts_the_others_in_doubt(contents):
    records = [{"x": [1.5, 2], "y": [3.5, 4]}, {"x": [5.5, 6]}, {"x": [7.5, 8], "y": [9.5, 0]}]
    tensors = contents("a.jsonl", json_lines(records)).of(Tensor)
    assert {tensor.name: bool(tensor.doubt) for tensor in tensors} == {"x": False, "y": True}

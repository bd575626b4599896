"""Every row of a table or a list of texts reaches calibration as it was meant, or is an error."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from tests.support.data import TEXT, fed, samples_of, settings, signature, tokenizer
from tests.support.table_layouts import lines
from trtguard.core.errors import UsageError

SENTENCES = ["red green blue sky", "sky blue sky red", "green red red blue", "blue sky green red"]
CHINESE = ["天气很好，我们出去", "饭菜不错，服务一般", "物流很快，包装完好"]
NAMES = ["temp", "flow", "rpm", "load"]
ROWS = [[6.5, 2.25, 0.5, 1.5], [8.5, 9.25, 6.5, 7.5], [5.5, 9.5, 8.25, 0.25]]


def ids(name, text):
    Path(name).write_text(text, encoding="utf-8")
    words = [*SENTENCES[0].split(), '"', *sorted(set("".join(CHINESE)))]
    config = settings(tokenizer=str(tokenizer(words=words)))
    return fed(samples_of(name, signature(**TEXT), config))[0]["input_ids"].tolist()


def rows(name, text=None, columns=None):
    if text is not None:
        Path(name).write_text(text)
    config = settings(columns and {"x": {"columns": columns}})
    return fed(samples_of(name, signature(x=("N", 4)), config))[0]["x"].tolist()


@pytest.mark.parametrize(
    ("name", "text", "texts"),
    [
        ("a.txt", "\n".join(CHINESE), CHINESE),
        ("a.csv", "\n".join(CHINESE), CHINESE),
        ("a.csv", "\n".join(["text", *CHINESE]), CHINESE),
        ("a.csv", "\n".join(SENTENCES), SENTENCES),
        (
            "a.txt",
            lines([f"{s} sky", s] for s in SENTENCES).replace(",", "\t"),
            [f"{s} sky" for s in SENTENCES],
        ),
        ("a.tsv", 'text\tlabel\n"red sky\t1\ngreen\t0\nblue"\t1\n', ['"red sky', "green", 'blue"']),
        ("a.csv", 'text,label\n"red\nsky",1\ngreen,0\n', ["red sky", "green"]),
        ("a.jsonl", "\n".join(map(json.dumps, SENTENCES)), SENTENCES),
        ("a.json", json.dumps(SENTENCES), SENTENCES),
    ],
    ids=range(9),
)
def test_each_text_is_one_whole_sample(name, text, texts):
    assert ids(name, text) == ids("plain.json", json.dumps([{"text": each} for each in texts]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", lines([NAMES, ROWS[0], [""] * 4, *ROWS[1:]])),
        ("a.csv", lines([NAMES, [""] * 4, *ROWS])),
        ("a.json", json.dumps({"columns": NAMES, "data": [ROWS[0], [None] * 4, *ROWS[1:]]})),
    ],
    ids=["among rows", "first", "split"],
)
def test_a_row_of_empty_cells_is_missing_values(name, text):
    with pytest.raises(UsageError, match="missing value"):
        rows(name, text)


def test_blank_lines_and_empty_rows_around_a_table_are_harmless():
    table = [[""] * 4, NAMES, ROWS[0], [], [" "], *ROWS[1:], [""] * 4]
    assert rows("a.csv", lines([*table, *table])) == ROWS * 2


@pytest.mark.parametrize(
    ("last", "cause"), [([[""] * 4, ROWS[0]], "missing value"), ([["=A2*2"] * 4], "formulas")]
)
def test_a_sheets_row_with_no_values_is_refused(last, cause):
    book = Workbook()
    for row in [NAMES, *ROWS, *last]:
        book.active.append(row)
    book.save("a.xlsx")
    with pytest.raises(UsageError, match=cause):
        rows("a.xlsx")


def test_a_null_in_place_of_a_list_is_refused():
    parquet.write_table(pa.table({"features": [ROWS[0], None, ROWS[1]]}), "a.parquet")
    with pytest.raises(UsageError, match="row 2 has no list"):
        rows("a.parquet")


@pytest.mark.parametrize("first", [[1, 2, 3, 4], [0, 1, 2, 3], [6, 8, 10, 12], ["?"] * 4])
def test_a_first_row_that_may_be_data_is_in_doubt(first):
    with pytest.raises(UsageError, match="header or a row of data"):
        rows("a.csv", lines([first, [2, 3, 1, 1], [3, 4, 0, 0], [1, 0, 4, 2]]))


def test_a_first_phrase_that_may_be_a_header_is_in_doubt():
    with pytest.raises(UsageError, match="header or a row of data"):
        ids("a.csv", "\n".join(["red blue sky", *SENTENCES]))


def test_pandas_own_numbers_over_other_values_are_a_header():
    counts = [[63, 27, 4, 1], [81, 91, 60, 72], [54, 93, 81, 0]]
    assert rows("a.csv", lines([range(4), *counts])) == counts


@pytest.mark.parametrize(
    "document",
    [{"names": NAMES, "data": ROWS}, dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))],
    ids=["names", "lists"],
)
def test_stated_columns_are_found_by_name_in_json(document):
    assert rows("a.json", json.dumps(document), NAMES[::-1]) == [row[::-1] for row in ROWS]


@pytest.mark.parametrize(
    "above",
    [
        "# setting: on\n" * 100 + lines([NAMES]),
        "% By hand\n@relation r\n"
        + lines([[n] for n in NAMES], start="@attribute ", end=" real")
        + "@data\n",
    ],
    ids=["comments", "ARFF"],
)
def test_lines_above_a_table_hide_neither_its_names_nor_its_rows(above):
    name = "a.csv" if above.startswith("#") else "a.arff"
    assert rows(name, above + lines(ROWS), NAMES[::-1]) == [row[::-1] for row in ROWS]


def test_lists_that_may_be_rows_or_columns_are_refused():
    with pytest.raises(UsageError, match="several arrays that fit"):
        rows("a.json", json.dumps(dict(zip(NAMES, [*ROWS, ROWS[0]], strict=True))))

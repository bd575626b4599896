import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.support.data import (
    END,
    PAD,
    START,
    TEXT,
    fed,
    samples_of,
    settings,
    signature,
    tokenizer,
)
from trtguard.core import progress
from trtguard.core.errors import UsageError

RECORDS = [
    {"plan": "plus", "amount": 30.5, "visits": 2, "label": 1},
    {"plan": "basic", "amount": 10, "visits": 7, "label": 0},
]
COLUMNS = {
    "visits": {},
    "amount": {"mean": 10, "std": 2, "standardise": True},
    "plan": {"categories": ["basic", "plus"], "one_hot": True},
}


def write(name, records=RECORDS):
    if name.endswith(".csv"):
        rows = [records[0], *(record.values() for record in records)]
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    elif name.endswith(".parquet"):
        parquet.write_table(pa.Table.from_pylist(records), name)
    elif name.endswith(".xlsx"):
        from openpyxl import Workbook

        book = Workbook()
        for row in [records[0], *(record.values() for record in records)]:
            book.active.append(list(row))
        book.save(name)
    elif name.endswith(".json"):
        Path(name).write_text(json.dumps({"data": records}))
    else:
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def table(name, width=4, columns=COLUMNS):
    config = settings({"x": {"columns": columns}})
    return fed(samples_of(name, signature(x=("N", width)), config))[0]["x"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "xlsx"])
def test_columns_are_encoded_in_the_models_order(suffix):
    assert table(write(f"a.{suffix}")) == [[2, 10.25, 0, 1], [7, 0, 1, 0]]


def test_a_category_may_be_typed_in_another_case():
    assert table(write("a.csv", [RECORDS[0] | {"plan": "Plus "}])) == [[2, 10.25, 0, 1]]


def test_with_no_settings_the_columns_of_numbers_are_taken_and_listed(capsys):
    progress.enable()
    assert table(write("a.csv"), 3, {}) == [[30.5, 2, 1], [10, 7, 0]]
    assert '"amount", "visits" and "label"' in capsys.readouterr().err


def test_a_table_needs_no_header():
    Path("a.csv").write_text("1,2,3\n4,5,6\n")
    assert table("a.csv", 3, {}) == table("a.csv", 3, list("abc")) == [[1, 2, 3], [4, 5, 6]]


def test_a_spreadsheets_decimal_commas_are_read():
    Path("a.csv").write_text("\ufeffAmount ;Visits\r\n30,5;2\r\n-1,25;7\r\n")
    assert table("a.csv", 2, ["amount", "visits"]) == [[30.5, 2], [-1.25, 7]]


def test_a_long_table_stays_in_line_across_its_runs():
    Path("a.csv").write_text("a,b\n" + "".join(f"{n},{-n}\n" for n in range(200_000)))
    samples = samples_of("a.csv", signature(x=("N", 2)), settings(samples=50))
    assert not fed(samples)[0]["x"].sum(axis=1).any()
    assert fed(samples)[0]["x"].max() > 180_000


def test_too_many_columns_are_not_cut_silently():
    with pytest.raises(UsageError, match=r"a\.csv has 3 columns .* List the ones"):
        table(write("a.csv"), 2, {})


def test_each_input_takes_the_column_of_its_name():
    model = signature(visits=("int64", "N", 1), amount=("N",))
    (feeds,) = fed(samples_of(write("a.csv"), model))
    assert (feeds["visits"].tolist(), feeds["amount"].tolist()) == ([[2], [7]], [30.5, 10])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plan": "secret-tier"}, r'column "plan": sample 1 .* none of its categories'),
        ({"amount": ""}, r"sample 1 .* missing value"),
        ({"amount": "secret"}, r'column "amount": sample 1 .* not a plain number'),
    ],
)
def test_a_bad_cell_is_placed_and_not_quoted(change, message):
    with pytest.raises(UsageError, match=message) as error:
        table(write("a.csv", [RECORDS[0], RECORDS[1] | change]))
    assert "secret" not in str(error.value)


def test_a_missing_column_is_named():
    with pytest.raises(UsageError, match='no column "spend"'):
        table(write("a.csv"), 2, ["visits", "spend"])


def test_a_record_with_a_missing_key_is_refused():
    with pytest.raises(UsageError, match=r'"visits": sample 0 .*line 1\).* missing value'):
        table(write("a.jsonl", [{"plan": "plus", "amount": 1}, *RECORDS]))


def test_records_that_lack_different_keys_do_not_lend_each_other_values():
    records = [{"a": 1, "b": 2}, {"a": 3}, {"b": 4}, {"a": 5, "b": 6}]
    with pytest.raises(UsageError, match=r'"a": sample 2 .*line 3\).* missing value'):
        table(write("a.jsonl", records), 2, ["a", "b"])


def texts(name, model=TEXT, **fields):
    config = settings({"input_ids": fields}, tokenizer=tokenizer())
    (feeds,) = fed(samples_of(name, signature(**model), config))
    return {name: feed.tolist() for name, feed in feeds.items()}


def test_each_line_is_a_text_and_the_mask_hides_its_padding():
    Path("a.txt").write_text("red\n\nblue sky\n")
    assert texts("a.txt") == {
        "input_ids": [[START, 4, END, PAD], [START, 6, 7, END]],
        "attention_mask": [[1, 1, 1, 0], [1, 1, 1, 1]],
    }


def test_a_long_file_gives_each_line_once():
    Path("a.txt").write_text("red green blue sky red green blue sky\n" * 4000)
    ids = texts("a.txt")["input_ids"]
    assert (len(ids), len(set(map(tuple, ids)))) == (4000, 1)


def test_sentences_with_commas_are_not_taken_for_a_table():
    Path("a.txt").write_text("red, green sky\nblue, red sky\ngreen, blue sky\n")
    assert [len(ids) for ids in texts("a.txt")["input_ids"]] == [6, 6, 6]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_column_of_text_is_found(suffix):
    name = write(f"a.{suffix}", [{"id": 1, "tag": "red", "body": "blue sky"}] * 2)
    assert texts(name)["input_ids"] == [[START, 6, 7, END]] * 2


def test_a_fixed_length_cuts_and_pads():
    Path("a.txt").write_text("red\nred green blue sky\n")
    ids = texts("a.txt", {"input_ids": ("int32", "N", 4)})["input_ids"]
    assert ids == [[START, 4, END, PAD], [START, 4, 5, END]]


def test_a_pair_has_token_types_and_positions():
    model = TEXT | dict.fromkeys(("token_type_ids", "position_ids"), TEXT["input_ids"])
    feeds = texts(write("a.jsonl", [{"q": "red", "a": "sky"}]), model, columns=["q", "a"])
    assert feeds["token_type_ids"] == [[0, 0, 0, 1, 1]]
    assert feeds["position_ids"] == [[0, 1, 2, 3, 4]]


def test_squads_columns_make_a_pair_with_the_question_first():
    name = write("a.csv", [{"id": 1, "Context": "blue sky", "Question": "red"}] * 2)
    assert texts(name)["input_ids"] == [[START, 4, END, 6, 7, END]] * 2


def test_token_ids_in_json_are_fed_as_they_are():
    record = {"input_ids": [*range(8)], "attention_mask": [1] * 7 + [0]}
    config = settings(tokenizer=tokenizer())
    (feeds,) = fed(samples_of(write("a.jsonl", [record] * 3), signature(**TEXT), config))
    assert {name: feed.tolist() for name, feed in feeds.items()} == {
        name: [values] * 3 for name, values in record.items()
    }


def test_no_mask_is_made_up_for_ids_that_may_be_padded():
    with pytest.raises(UsageError, match='no array for the input "attention_mask"'):
        texts(write("a.jsonl", [{"input_ids": [*range(8)]}]))


def test_text_asks_for_a_tokenizer():
    Path("a.txt").write_text("red\n")
    with pytest.raises(UsageError, match="--tokenizer"):
        samples_of("a.txt", signature(**TEXT))


def test_each_of_two_texts_has_its_own_mask():
    Path("set").mkdir()
    Path("set/query_input_ids.txt").write_text("red\n")
    Path("set/page_input_ids.txt").write_text("blue sky\n")
    model = {f"{side}_{name}": axes for side in ("query", "page") for name, axes in TEXT.items()}
    (feeds,) = fed(samples_of("set", signature(**model), settings(tokenizer=tokenizer())))
    assert [feeds[f"{side}_attention_mask"].sum() for side in ("query", "page")] == [3, 4]


def test_a_very_long_cell_is_a_sample_too():
    name = write("a.jsonl", [{"text": "red"}, {"text": "blue sky " * 20_000}])
    assert [sum(mask) for mask in texts(name)["attention_mask"]] == [3, 512]

"""CSV, workbooks, Parquet and Arrow."""

import datetime
import decimal
import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.containers import (
    COLOUR,
    arrow_stream,
    csv_text,
    parquet_file,
    picture,
    workbook,
    zipped,
)
from trtguard.formats.items import Column, Picture, Tag, Tensor

ADDRESS = "marta.vogel@klinik-nord.de"
ROWS = [["id", "姓名", "phone"], ["007", "张伟", "+442079460018"], ["008", "李娜", "02079460019"]]


@pytest.mark.parametrize("name", ["a.csv", "A.CSV", "a.txt"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_table_gives_the_same_columns_however_it_was_saved(contents, name, delimiter, encoding):
    found = contents(name, csv_text(ROWS, delimiter=delimiter).encode(encoding))
    assert found.column("姓名") == ["张伟", "李娜"]
    assert found.column("phone") == ["+442079460018", "02079460019"]
    assert found.lines_of("李娜") == {3}


@pytest.mark.parametrize(
    "above", ["Ward export\n\n", "Ward export,,\n,,\n", "sep=,\n", "# a\n# b\n"]
)
def test_rows_above_the_header_do_not_hide_it(contents, above):
    found = contents("a.csv", above + csv_text(ROWS))
    assert found.column("姓名") == ["张伟", "李娜"]
    assert found.lines_of("张伟") == {above.count("\n") + 2}


def test_the_first_row_of_a_table_with_no_header_is_data(contents):
    assert contents("a.csv", f"1,{ADDRESS}\n2,b\n").column("") == ["1", "2", ADDRESS, "b"]


def test_the_columns_of_a_table_know_their_numbers(contents):
    assert [item.at.column for item in contents("a.csv", "1,2\n3,4\n").of(Column)] == [1, 2]


def test_a_table_of_one_column_keeps_its_commas(contents):
    assert contents("a.csv", "name\nMarta\nVogel, Jan\nLi\n").column("name")[1] == "Vogel, Jan"


def test_lines_are_right_after_cells_that_span_lines(contents):
    rows = [["id", "note"], *([n, "one\ntwo " + "x y " * 30] for n in range(20_000)), [0, ADDRESS]]
    found = contents("a.csv", csv_text(rows))
    assert found.lines_of(ADDRESS) == {40_002}
    assert len(found.column("id")) == 20_001


def test_a_quote_that_is_never_closed_swallows_no_rows(contents):
    found = contents("a.csv", f'id,note\n1,"5 inch\n2,{ADDRESS}\n')
    assert found.column("note") == ["5 inch", ADDRESS]


@given(
    st.lists(st.lists(st.text('ab ,;"\n\t', max_size=6), max_size=4), max_size=8), st.integers(0, 8)
)
def test_no_shape_of_table_loses_a_cell(contents, rows, place):
    rows.insert(place, ["1", ADDRESS])
    assert contents("a.csv", csv_text(rows)).holding(ADDRESS)


def test_the_keys_of_a_form_are_the_context_of_its_values(contents):
    found = contents("a.csv", "field,value\npatient_name,Rose\nweight,61\n")
    assert "patient_name" in {item.context for item in found.holding("Rose")}


def test_pixel_columns_after_a_label_are_one_picture_a_row(contents):
    found = contents("a.csv", csv_text([[7, *range(784)]] * 3))
    assert found.of(Tensor)[0].array.shape == (3, 784)


def test_a_workbook_gives_columns_under_their_headers_with_row_numbers(contents):
    def fill(sheet):
        sheet.insert_rows(1, 2)
        sheet["A1"], sheet["D3"], sheet["E3"] = "Ward export", "born", "card"
        sheet.append([1, "a", None, datetime.date(1961, 4, 12), 4.11111111111111e16])

    found = contents("a.xlsx", workbook(fill))
    assert found.column("born") == ["1961-04-12"]
    assert found.column("card") == ["41111111111111104"]
    assert found.lines_of("1961") == {4}


@pytest.mark.parametrize(
    "fill",
    [
        lambda sheet: setattr(sheet, "title", ADDRESS),
        lambda sheet: setattr(sheet.oddFooter.left, "text", ADDRESS),
        lambda sheet: setattr(sheet["A1"], "hyperlink", f"mailto:{ADDRESS}"),
        lambda sheet: sheet.append(
            [1, openpyxl.cell.rich_text.CellRichText(ADDRESS[:9], ADDRESS[9:])]
        ),
    ],
)
def test_text_outside_a_workbooks_plain_cells_is_read(contents, fill):
    assert contents("a.xlsx", workbook(fill)).holding(ADDRESS)


def test_a_workbooks_author_is_a_tag(contents):
    data = workbook(lambda sheet: setattr(sheet.parent.properties, "creator", "Marta Vogel"))
    tags = contents("a.xlsx", data).of(Tag)
    assert ("creator", "Marta Vogel") in {(tag.key, tag.value) for tag in tags}


def test_the_text_of_a_cleared_cell_is_read(contents):
    with zipfile.ZipFile(io.BytesIO(workbook(lambda sheet: None))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    table = parts.get("xl/sharedStrings.xml", b"<sst></sst>")
    parts["xl/sharedStrings.xml"] = table.replace(
        b"</sst>", f"<si><t>{ADDRESS}</t></si></sst>".encode()
    )
    assert contents("a.xlsx", zipped(parts)).holding(ADDRESS)


@pytest.mark.parametrize("write", [parquet_file, arrow_stream])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([ADDRESS], pa.large_string()),
        pa.array([ADDRESS], pa.string_view()),
        pa.array([ADDRESS.encode()]),
        pa.array([ADDRESS], pa.json_()),
        pa.array([None, ["a", ADDRESS]]),
        pa.array([[("to", ADDRESS)]], pa.map_(pa.string(), pa.string())),
        pa.array([[(ADDRESS, 1)]], pa.map_(pa.string(), pa.int8())),
        pa.array([[(1, ADDRESS)]], pa.map_(pa.int8(), pa.string())),
        pa.array([{ADDRESS: 1}]),
        pa.array(["kept", ADDRESS]).dictionary_encode()[:1],
    ],
    ids=lambda values: str(values.type),
)
def test_text_is_read_from_every_arrow_type(contents, write, values):
    found = contents("a", write({"a": values}))
    assert found.holding(ADDRESS)
    assert not found.reasons


def test_typed_values_are_given_as_the_rules_read_them(contents):
    columns = {
        "phone": [13800138000],
        "born": [datetime.date(1961, 4, 12)],
        "card": [decimal.Decimal("4111111111111111")],
        "seen": pa.array([0], pa.timestamp("s", "Asia/Shanghai")),
        "took": [datetime.timedelta(seconds=1)],
        "key": pa.array([bytes(range(16))], pa.uuid()),
        "patient": [{"name": "Rose"}],
    }
    found = contents("a.parquet", parquet_file(columns))
    assert found.column("phone") == [13800138000]
    assert found.column("born") == ["1961-04-12"]
    assert found.column("card") == ["4111111111111111"]
    assert found.column("patient.name") == ["Rose"]
    assert not found.reasons


def test_lists_of_numbers_are_tensors_named_after_their_column(contents):
    columns = {
        "even": [[1, 2, 3], [4, 5, 6]],
        "ragged": [list(range(9)), list(range(12))],
        "image": pa.FixedShapeTensorArray.from_numpy_ndarray(np.stack([COLOUR] * 2)),
    }
    tensors = contents("a.parquet", parquet_file(columns)).of(Tensor)
    assert [(t.name, t.first_row, t.array.shape) for t in tensors] == [
        ("even", 0, (2, 3)),
        ("ragged", 0, (1, 9)),
        ("ragged", 1, (1, 12)),
        ("image", 0, (2, *COLOUR.shape)),
    ]


def test_a_picture_in_a_cell_says_its_row(contents):
    cells = [None, {"bytes": picture("JPEG"), "path": "a.jpg"}]
    (item,) = contents("a.parquet", parquet_file({"image": cells})).of(Picture)
    assert item.at.where == "column image.bytes, row 2"


def test_every_row_group_is_read_and_rows_are_counted(contents):
    data = parquet_file({"note": ["a"] * 250 + [ADDRESS]}, row_group_size=100)
    runs = [item for item in contents("a.parquet", data).of(Column) if item.sample]
    assert [(run.first_row, len(run.values)) for run in runs] == [(0, 100), (100, 100), (200, 51)]


def test_rows_of_thousands_of_cells_keep_their_named_columns_and_long_numbers(contents):
    header = ["patient_name", "age", *(f"p{n}" for n in range(3072)), "card"]
    rows = [["Rose", 61, *[0.5] * 3071, 13800138000, 4111111111111111111]] * 2
    found = contents("a.csv", csv_text([header, *rows]))
    assert [t.array.shape for t in found.of(Tensor) if t.sample] == [(2, 3072)]
    assert (found.column("patient_name"), found.column("age")) == (["Rose"] * 2, ["61"] * 2)
    assert found.lines_of("13800138000") == found.lines_of("4111111111111111111") == {2, 3}


def test_a_row_of_thousands_of_words_is_read(contents):
    assert contents("a.csv", csv_text([[1, *["a"] * 5000, ADDRESS]] * 2)).lines_of(ADDRESS) == {
        1,
        2,
    }


def test_parquet_strings_that_are_not_utf8_are_decoded(contents):
    values = pa.array(["张伟".encode("gb18030")]).view(pa.string())
    assert contents("a.parquet", parquet_file({"姓名": values})).column("姓名") == ["张伟"]


@pytest.mark.parametrize("typed", [False, True])
def test_a_long_value_that_parquet_stored_once_is_decoded_a_few_rows_at_a_time(contents, typed):
    prompts = pa.DictionaryArray.from_arrays([0] * 1000, ["a b " * 5000])
    found = contents("a.parquet", parquet_file({"prompt": prompts}, store_schema=typed))
    assert max(column.values.nbytes for column in found.of(Column)) < 10 << 20
    assert len(found.column("prompt")) == 1000


def test_a_long_sheet_is_read_to_its_end(contents):
    def fill(sheet):
        for row in range(2, 202):
            sheet.cell(row, 1000, row)
        sheet.append([1, ADDRESS])

    assert contents("a.xlsx", workbook(fill)).lines_of(ADDRESS) == {202}


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("title", ["", "Ward export, March\n\n"])
@pytest.mark.parametrize("end", ["", "3\n", "\nTotal: 131,75\n"])
def test_decimal_commas_do_not_split_a_table(contents, delimiter, title, end):
    rows = [["id", "name", "weight"], [1, "Rose", "61,5"], [2, "Jan", "70,25"]]
    found = contents("a.csv", title + csv_text(rows, delimiter=delimiter) + end)
    assert found.column("weight")[:2] == ["61,5", "70,25"]

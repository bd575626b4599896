"""One table of invented patients, as R, pandas, spreadsheets and people save it."""

import io
import json

import h5py
import numpy as np
import pyarrow as pa
from openpyxl import Workbook
from pyarrow import parquet

from tests.support.saved_tensors import torch_file

HEADER = ["mrn", "dob", "weight"]
ROWS = [
    ["A8837261", "1984-03-04", 71.5],
    ["B1192834", "1979-11-23", 80.2],
    ["C5520917", "1990-07-15", 64.5],
]
TABLE = [HEADER, *ROWS]
FINDINGS = sorted(
    pair for row in ROWS for pair in zip(("RECORD_NUMBER", "DATE_OF_BIRTH"), row, strict=False)
)

_RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
_COLUMNS = [list(column) for column in zip(*ROWS, strict=True)]
_TRANSPOSED = [[name, *column] for name, column in zip(HEADER, _COLUMNS, strict=True)]
_NUMBERED = [[number, *row] for number, row in enumerate(ROWS)]
_INDEXED = [["", *HEADER], *_NUMBERED]
_GROUPS = ["patient", "", "vitals"]
_OTHER = [["site", "count"], ["north", 4], ["south", 7]]


def lines(rows, between=",", start="", end="", width=0):
    cells = (between.join(str(cell).rjust(width) for cell in row) for row in rows)
    return "".join(f"{start}{line}{end}\n" for line in cells)


def _drawn(bar, rule, everywhere=False):
    header, *rows = lines(TABLE, f" {bar} ", f"{bar} ", f" {bar}", 10).splitlines()
    parts = [rule, header, rule, f"\n{rule}\n".join(rows), rule] if everywhere else None
    return "\n".join(parts or [header, rule, *rows]) + "\n"


def _html(rows, end="</td>"):
    body = lines(rows, f"{end}\n<td>", "<tr><td>", f"{end}</tr>")
    return f"<table>\n{body}</table>\n"


def _workbook(rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def _saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def _hdf5(file):
    with h5py.File(file, "w") as root:
        root["data"] = np.array(ROWS, "S")
        root["data"].attrs["columns"] = HEADER


def _transposed_parquet(file):
    columns = {str(n): list(map(str, row)) for n, row in enumerate(ROWS)}
    parquet.write_table(pa.table({**columns, "__index_level_0__": HEADER}), file)


_TEXTS = {
    "preamble.csv": "# setting: on\n" * 100 + lines(TABLE),
    "carets.csv": lines(TABLE, "^"),
    "below-other-separators.csv": lines([*_OTHER, *_OTHER[1:] * 3, []]) + lines(TABLE, ";"),
    "savetxt.txt": lines([HEADER], start="# ") + lines(ROWS, " "),
    "weka.arff": lines(
        [["@relation", "p"], *(["@attribute", n, "string"] for n in HEADER), ["@data"]], " "
    )
    + lines(ROWS),
    "series.txt": "".join(
        lines(enumerate(cells), "    ") + f"Name: {name}, dtype: object\n\n"
        for name, *cells in _TRANSPOSED
    ),
    "split.yaml": lines([HEADER], ", ", "columns: [", "]\ndata:") + lines(ROWS, ", ", "- [", "]"),
    "excel.xml": "<Table>"
    + lines(TABLE, "</Cell><Cell>", "<Row><Cell>", "</Cell></Row>")
    + "</Table>",
    "transposed-sparse.csv": lines(
        [
            ["", *range(9)],
            *([n, *[""] * 6, *c] for n, *c in _TRANSPOSED[:2]),
            ["weight", *[71.5] * 9],
        ]
    ),
    "plain.csv": lines(TABLE),
    "year.csv": lines([[*HEADER, 2024], *([*row, n + 3] for n, row in enumerate(ROWS))]),
    "r-write-csv.csv": lines(_INDEXED, '","', '"', '"'),
    "r-row-names.csv": lines([HEADER, *_NUMBERED]),
    "r-trailing-commas.csv": lines([HEADER, *_NUMBERED], end=","),
    "r-write-table.txt": lines([HEADER, *_NUMBERED], '" "', '"', '"'),
    "r-markdown.txt": lines(_INDEXED, " ", "## ", width=10),
    "groups.csv": lines([_GROUPS, *TABLE]),
    "units.csv": lines([HEADER, ["", "date", "kg"], *ROWS]),
    "below-another.csv": lines([*_OTHER, [], *TABLE]),
    "right-below-another.csv": lines([*_OTHER, *TABLE]),
    "transposed.csv": lines(_TRANSPOSED),
    "transposed-by-pandas.csv": lines([["", 0, 1, 2], *_TRANSPOSED]),
    "two-spaces.txt": lines([["site", *HEADER], *(["north", *row] for row in ROWS)], "  "),
    "aligned.txt": lines(TABLE, "  ", width=10),
    "coloured.txt": lines(TABLE, "  ", "\x1b[1m", "\x1b[0m", 10),
    "aligned.csv": lines(TABLE, "  ", width=10),
    "aligned-groups.txt": (
        "    patient             vitals\n        mrn         dob weight\n"
        + "".join(f"{n}  {mrn}  {dob}   {weight}\n" for n, mrn, dob, weight in _NUMBERED)
    ),
    "spaces-and-a-gap.txt": lines([HEADER, ROWS[0], [*ROWS[1][:2], ""], ROWS[2]], " "),
    "in-prose.txt": f"These came in today.\n\n{lines(TABLE, '  ', width=10)}\nThat is all.\n",
    "markdown.md": _drawn("|", "|:---|:---|---:|"),
    "grid.txt": _drawn("|", "+------------" * 3 + "+", everywhere=True),
    "box.txt": _drawn("║", "╠" + "════════════╬" * 2 + "════════════╣", everywhere=True),
    "latex.tex": "\\begin{tabular}{llr}\n" + lines(TABLE, " & ", end=" \\\\") + "\\end{tabular}\n",
    "table.html": _html(TABLE),
    "unclosed.html": _html(TABLE, end=""),
    "transposed.html": _html(_TRANSPOSED),
    "rows.jsonl": "".join(json.dumps(row) + "\n" for row in TABLE),
}
_DOCUMENTS = {
    "seldon.json": {"data": {"names": HEADER, "ndarray": ROWS}},
    "kserve.json": {"inputs": [{"name": name, "data": cells} for name, *cells in _TRANSPOSED]},
    "row-objects.json": {"columns": HEADER, "rows": [{"values": row} for row in ROWS]},
    "tight.json": {
        "index": _COLUMNS[0],
        "columns": HEADER[1:],
        "data": [row[1:] for row in ROWS],
        "index_names": HEADER[:1],
    },
    "csv-in-a-string.json": {"table": lines(TABLE)},
    "notebook.ipynb": {"cells": [{"text/html": _html(TABLE).splitlines(keepends=True)}]},
    "rows.json": TABLE,
    "records.json": _RECORDS,
    "lists.json": dict(zip(HEADER, _COLUMNS, strict=True)),
    "split.json": {"columns": HEADER, "index": [0, 1, 2], "data": ROWS},
    "split-transposed.json": {"columns": [0, 1, 2], "index": HEADER, "data": _COLUMNS},
    "index.json": dict(enumerate(_RECORDS)),
    "columns.json": {name: dict(enumerate(cells)) for name, *cells in _TRANSPOSED},
    "table.json": {"schema": {"fields": [{"name": name} for name in HEADER]}, "data": _RECORDS},
}
_FIELDS = list(zip(HEADER, ("U9", "U10", "f8"), strict=True))

LAYOUTS = {
    **{name: text.encode() for name, text in _TEXTS.items()},
    **{name: json.dumps(document).encode() for name, document in _DOCUMENTS.items()},
    "split-indented.json": json.dumps(_DOCUMENTS["split.json"], indent=2).encode(),
    "groups.xlsx": _workbook([["Ward 3"], [], _GROUPS, *TABLE]),
    "transposed.xlsx": _workbook(_TRANSPOSED),
    "records.npy": _saved(np.save, np.array(list(map(tuple, ROWS)), _FIELDS)),
    "strings.npy": _saved(np.save, np.array(TABLE)),
    "columns.npz": _saved(np.savez, data=ROWS, columns=HEADER),
    "arrays.npz": _saved(np.savez, **dict(zip(HEADER, _COLUMNS, strict=True))),
    "rows.pt": torch_file(TABLE),
    "split.pt": torch_file({"columns": HEADER, "data": ROWS}),
    "transposed.parquet": _saved(_transposed_parquet),
    "columns.h5": _saved(_hdf5),
}

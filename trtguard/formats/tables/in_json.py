"""Finds the tables in JSON whose keys are not simply the names of their columns.

These are lists of rows, with a header first or beside them, and pandas' other layouts.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from trtguard.formats.items import Item
from trtguard.formats.source import HEAD, Source
from trtguard.formats.tables import pandas_json
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.row_lists import NAMES_KEYS, RowLists
from trtguard.formats.text import decoding
from trtguard.formats.text.json_tokens import Tokens
from trtguard.runtime.regexes import re

_HEADER = rf'(?i)"(?:{NAMES_KEYS})"\s*:\s*(\[(?:[^\[\]]|\[[^\[\]]*\])*+\])'
# A row that holds a string, or a line of JSON Lines that is one.
_ROW_OF_TEXT = r'(?m)(?:\[\s*|^)\[[^\[\]{}"]*+"'
_ROWS = r'\[\s*\[|\{\s*"(?:data|values)"\s*:\s*\['  # Lists in a list, or each in an object.
# A list of codes or long numbers, which an object's "name" may name.
_SERIES = r'"(?:data|values)"\s*:\s*\[\s*(?:"|\d{5})'
_MOST_HEADERS = 64


class JsonTables:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._headers: dict[int, Row] = {}  # The first of each width, for rows that come before it.
        self._has_rows = False
        head = self._search()
        self._orient = pandas_json.orient_of(head, source)
        self._lists = RowLists(source, self._headers)
        # By its path of keys, the width of each table that is read as the document's data.
        self.widths: dict[str, int] = {}
        if self._has_rows and not self._orient:
            self.widths = self._lists.data_widths(Tokens(source))
        self.are_sample = bool(self._orient or self.widths)

    def read(self) -> Iterator[Item]:
        if self._orient:
            yield from pandas_json.read(self._orient, self._source)
        elif self._has_rows:
            yield from self._lists.read(Tokens(self._source), sample=self.are_sample)

    def _search(self) -> str:
        """Look for headers and rows, which is far quicker than parsing. Return the file's start."""
        head, tail, line, has_lists = "", "", 1, False
        has_series = has_name = False
        with suppress(decoding.NotTextError):
            for block in decoding.blocks(self._source):
                head, text = head or block[:HEAD], tail + block
                for match in islice(re.finditer(_HEADER, text), _MOST_HEADERS):
                    if names := _names(match[1]):
                        at = line + text.count("\n", len(tail), match.start())
                        self._headers.setdefault(len(names), Row(at, names))
                has_lists = has_lists or bool(re.search(_ROWS, text))
                self._has_rows = self._has_rows or bool(re.search(_ROW_OF_TEXT, text))
                has_series = has_series or bool(re.search(_SERIES, text))
                has_name = has_name or '"name"' in text
                tail, line = block[-HEAD:], line + block.count("\n")
        self._has_rows = self._has_rows or (has_series and has_name)
        self._has_rows = self._has_rows or (has_lists and bool(self._headers))
        return head


def _names(text: str) -> list[str]:
    """The names in a list of them. pandas writes a header of several rows as lists."""
    with suppress(ValueError, RecursionError):
        names = []
        for each in json.loads(text):
            if isinstance(each, dict):
                each = next((each[key] for key in pandas_json.NAME_KEYS if key in each), "")
            names.append(".".join(map(str, each)) if isinstance(each, list) else str(each))
        return names
    return []

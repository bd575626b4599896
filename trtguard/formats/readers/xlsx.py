"""Workbooks: every sheet, hidden or not, and the text in all their other parts.

openpyxl's streaming reader passes over comments, formulas, text boxes and pivot caches.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Column, Item, Tag, Tensor, TextKind
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import read_cells, strings
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.sheet import Sheet

PARTS = (".xml", ".rels", ".vml")

_STRINGS = "xl/sharedStrings.xml"
_BATCH_ROWS = 256
_MOST_FORMULAS = 1 << 16
_EMPTY_CELL_COST = 16
_CHINESE_DATES = (*range(27, 37), *range(50, 59))  # Built-in formats that openpyxl does not list.
_PARAGRAPHS = ("text", "p", "si", "is")  # Their runs may split a word.
_TYPED = ("name", "descr", "title", "v", "caption", "display", "tooltip", "prompt", "error")
_PEOPLE = ("author", "displayName", "userName", "refreshedBy")
_NOT_COMPUTED = (
    "line {} has only formulas whose values were not saved. Open the workbook and save it again."
)
_STYLING = re.compile(r"xl/(?:styles|theme/)")


def read(source: Source, archive: zipfile.ZipFile) -> Iterator[Item]:
    book = _Workbook(source, archive)
    for member in archive.infolist():
        name = member.filename
        if name in book.sheets:
            sheet = source.within(f"sheet {book.sheets[name]}")
            yield from guarded(book.read_sheet(member, sheet), "sheet", sheet.at())
        elif name.endswith(PARTS) and name != _STRINGS:
            part = source.within(f"part {name}")
            yield from guarded(book.read_part(member, part), "workbook", part.at())
    # Some programs keep the text of cells that were cleared.
    unused = [text for index, text in enumerate(book.strings) if index not in book.used]
    yield from not_samples(read_cells(Column(strings(unused), source.at("unused text")), source))


class _Workbook:
    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source, self._archive = source, archive
        book = self._parse("xl/workbook.xml")
        targets = {
            link.get("Id"): posixpath.join("/xl", link.get("Target", "")).lstrip("/")
            for link in self._parse("xl/_rels/workbook.xml.rels")
        }
        self.sheets = {
            targets.get(value): sheet.get("name")
            for sheet in book.iterfind("{*}sheets/*")
            for key, value in sheet.items()
            if _local(key) == "id"
        }
        from_1904 = any(element.get("date1904") in ("1", "true") for element in book)
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        self._dates = _date_styles(self._parse("xl/styles.xml"))
        self.strings = [_joined(entry) for entry in self._parse(_STRINGS)]
        self.used: set[int] = set()
        self._table_numbers = count()
        self._doubt = ""  # About the sheet that is being read.

    def read_sheet(self, member: zipfile.ZipInfo, source: Source) -> Iterator[Item]:
        self._doubt = ""
        for item in self._read_sheet(member, source):
            if self._doubt and isinstance(item, Column | Tensor):
                item = replace(item, doubt=self._doubt)
            yield item

    def _read_sheet(self, member: zipfile.ZipInfo, source: Source) -> Iterator[Item]:
        rest = Element("rest")
        rows = self._rows(member, rest)
        sheet = Sheet(source, self._table_numbers, placed=True)
        for first in rows:
            yield from sheet.add(chain([first], islice(rows, _BATCH_ROWS)))
            if len(rest) > _MOST_FORMULAS:
                yield from _read_xml(rest, source)
                rest.clear()
        yield from sheet.finish()
        yield from _read_xml(rest, source)

    def read_part(self, member: zipfile.ZipInfo, source: Source) -> Iterator[Item]:
        root = self._parse(member)
        if member.filename.startswith("docProps/"):
            yield from _read_properties(root, source)
        else:
            yield from _read_xml(root, source, typed=not _STYLING.match(member.filename))

    def _parse(self, part: str | zipfile.ZipInfo) -> Element:
        if isinstance(part, str):
            if part not in self._archive.NameToInfo:
                return Element("missing")
            part = self._archive.getinfo(part)
        self._source.require_memory(8 * part.file_size)
        data = self._archive.read(part)
        # Excel leaves line breaks unclosed in its legacy drawings.
        root: Element = ElementTree.fromstring(data.replace(b"<br>", b"<br/>"))
        return root

    def _rows(self, member: zipfile.ZipInfo, rest: Element) -> Iterator[Row]:
        """The rows' values. Formulas, and all that is outside the rows, are added to `rest`."""
        number, parents = 0, list[Element]()
        with self._archive.open(member) as stream:
            for event, element in ElementTree.iterparse(stream, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if len(parents) == 2 and _local(element.tag) == "row":
                    parents[-1].remove(element)
                    last, number = number, int(element.get("r") or number + 1)
                    if number > last + 1:
                        yield Row(last + 1, ())
                    yield Row(number, self._cells(element, rest) or self._empty(element, number))
                elif not parents:
                    rest.append(element)

    def _cells(self, row: Element, rest: Element) -> list[str]:
        cells: list[str] = []
        for cell in row:
            rest.extend(part for part in cell if part.text and _local(part.tag) == "f")
            if value := self._value(cell):
                letters = cell.get("r", "").rstrip("0123456789")
                index = column_index_from_string(letters) - 1 if letters else 0
                gap = max(0, index - len(cells))
                self._source.budget.spend(gap * _EMPTY_CELL_COST)
                cells += [*[""] * gap, value]
        return cells

    def _empty(self, row: Element, number: int) -> list[str]:
        """The cells of a row with no values. One that only has a style is no cell."""
        if any(cell.find("{*}f") is not None and cell.get("t") != "str" for cell in row):
            self._doubt = self._doubt or _NOT_COMPUTED.format(number)
        return ["" for cell in row if cell.get("t", "n") != "n"]

    def _value(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        value = "".join(_joined(part) for part in cell if _local(part.tag) != "f")
        if kind == "s" and value:
            self.used.add(int(value))
            return self.strings[int(value)]
        if kind == "n" and value:
            with suppress(ValueError, OverflowError):
                if cell.get("s") in self._dates:
                    return str(from_excel(float(value), self._epoch)).removesuffix(" 00:00:00")
                number = float(value)
                if "e" in value.lower() and abs(number) < 1e20:  # Such as a card's number.
                    return f"{number:.0f}" if number.is_integer() else repr(number)
        return value


def _date_styles(styles: Element) -> set[str]:
    codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
    codes |= dict.fromkeys(map(str, _CHINESE_DATES), "yyyy")
    own = styles.iterfind("{*}numFmts/*")
    codes |= {each.get("numFmtId", ""): each.get("formatCode", "") for each in own}
    formats = (codes.get(style.get("numFmtId", "")) for style in styles.iterfind("{*}cellXfs/*"))
    return {str(index) for index, code in enumerate(formats) if is_date_format(code)}


def _read_properties(root: Element, source: Source) -> Iterator[Item]:
    for element in root:
        key = element.get("name") or _local(element.tag)
        value = "\n".join(filter(str.strip, element.itertext()))
        yield from read_tag(Tag("document", key, value, source.at(key)), source)


def _read_xml(root: Element, source: Source, *, typed: bool = True) -> Iterator[Item]:
    """Yield what people typed as prose, and the program's own settings as vocabulary."""
    texts, settings, pending = dict[str, None](), dict[str, None](), [root]
    while pending:
        element = pending.pop()
        name = _local(element.tag)
        for key, value in [*element.items(), (name, element.text or ""), ("", element.tail or "")]:
            if key in _PEOPLE and name != "table":
                yield from read_tag(Tag("document", "author", value, source.at("author")), source)
            elif key != name or name not in _PARAGRAPHS:
                is_prose = typed and (key in _TYPED or key == name) and name != "f"
                (texts if is_prose else settings)[value] = None
        if name in _PARAGRAPHS:
            texts[_joined(element)] = None
        else:
            pending += reversed(element)
    if found := [text for text in texts if text.strip()]:
        yield from not_samples(read_cells(Column(strings(found), source.at()), source))
    if found := [text for text in settings if text.strip() and "://schemas." not in text]:
        yield Column(strings(found), source.at(), kind=TextKind.VOCABULARY, sample=False)


def _joined(element: Element) -> str:
    text = "".join(element.itertext()) if len(element) else element.text or ""
    if "_x" in text:  # How a workbook spells a control character.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)
    return text


def _local(name: str) -> str:
    return name.rpartition("}")[2]

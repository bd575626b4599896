"""XML, streamed. What is not well-formed, such as most HTML, is read as text."""

from collections.abc import Iterator
from xml.parsers import expat

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item
from trtguard.formats.readers import text
from trtguard.formats.records.reader import with_personal_fields
from trtguard.formats.records.tree import xml_nodes
from trtguard.formats.source import Source
from trtguard.formats.tables.documents import DocumentTables
from trtguard.formats.text import decoding
from trtguard.formats.text.fields import FieldCollector, require_depth

_BLOCK = 1 << 18
# In <field name="phone">, the attribute says what the element holds.
_NAMING = ("name", "key", "keyword")


def read(source: Source) -> Iterator[Item]:
    if _is_plain_xml(source):
        yield from with_personal_fields(_read_values(source), source, xml_nodes, "element")
    else:
        yield from text.read(source)


def _read_values(source: Source) -> Iterator[Item]:
    document, line = _XmlReader(source), 1
    tables = DocumentTables(source, in_text=False)
    for block in decoding.blocks(source, _BLOCK):
        document.parser.Parse(block)
        tables.find(block, line)
        line += block.count("\n")
        if document.fields.is_full or tables.are_found:
            yield from _marked(document.fields.flush(), tables)
        yield from tables.read()
    document.parser.Parse("", True)
    yield from _marked(document.fields.finish(), tables)
    yield from tables.finish()


def _marked(values: Iterator[Item], tables: DocumentTables) -> Iterator[Item]:
    return not_samples(values) if tables.are_sample else values


def _is_plain_xml(source: Source) -> bool:
    """Whether it is well-formed and declares no entities, which could expand without end."""

    def refuse(*_: object) -> None:
        raise expat.ExpatError

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        for block in decoding.blocks(source, _BLOCK, allow_binary=True):
            parser.Parse(block)
        parser.Parse("", True)
    except (expat.ExpatError, decoding.NotTextError):
        return False
    return True


class _XmlReader:
    def __init__(self, source: Source) -> None:
        self.fields, self._source = FieldCollector(source, "element"), source
        self._paths = [""]
        self._text: list[str] = []
        self._line = self._held = 0
        self.parser = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.CommentHandler = parser.DefaultHandlerExpand = self._note
        parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = lambda: None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._end_text()
        fields, line = self.fields, self.parser.CurrentLineNumber
        path = inner = fields.path(self._paths[-1], name, line)
        naming = next((key for key in _NAMING if key in attributes), None)
        if naming and attributes[naming].replace("-", "_").replace(" ", "_").isidentifier():
            inner = f"{path}.{attributes[naming][:60]}"
        if inner == path:
            fields.start_record(path, line)
        for key, value in attributes.items():
            if key.startswith("xmlns"):
                fields.add_note("namespace", f"{key} {value}", line)
            else:
                is_value = key == "value" and naming
                fields.add(inner if is_value else fields.path(path, key, line), value, line)
        # Only the element's own text takes its meaning from the attribute.
        self._paths += [inner, path]
        require_depth(len(self._paths) // 2)

    def _end(self, _: str) -> None:
        self._end_text()
        del self._paths[-2:]

    def _characters(self, data: str) -> None:
        if not self._text:
            if data.isspace():
                return
            self._line = self.parser.CurrentLineNumber
        self._text.append(data)
        self._held += len(data)
        self._source.require_memory(8 * self._held)

    def _end_text(self) -> None:
        if self._text:
            self.fields.add(self._paths[-2], "".join(self._text).strip(), self._line)
            self._text, self._held = [], 0

    def _note(self, data: str) -> None:
        if data.strip():
            self.fields.add_note("comment", data, self.parser.CurrentLineNumber)

"""TOML, token by token, since a parser would drop the comments and forget the lines."""

from collections.abc import Iterator

import tomli

from trtguard.formats.items import Item
from trtguard.formats.readers import text
from trtguard.formats.source import MB, Source
from trtguard.formats.text import decoding
from trtguard.formats.text.fields import FieldCollector, require_depth
from trtguard.runtime.regexes import re

_LARGEST = 16 * MB  # A larger one is streamed as text.
_LINE_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+'"""
_KEY = rf"(?:[\w-]++|{_LINE_STRING})(?:[ \t]*+\.[ \t]*+(?:[\w-]++|{_LINE_STRING}))*+"
_TOKEN = re.compile(
    rf"#(?P<comment>.*)|(?P<key>{_KEY})[ \t]*="
    rf"""|(?P<string>"{{3}}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{{3,5}}|'{{3}}[\s\S]*?'{{3,5}}"""
    rf"|{_LINE_STRING})"
    r"|(?P<numbers>\[(?:\s*+[-\d][-+.\deE]*+\s*+,){7}[-.\deE,\s]*+\])"
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<bare>[^\s,\[\]{}#]++)"
)
_HEADER = re.compile(rf"\[\[?[ \t]*({_KEY})[ \t]*\]\]?")


def read(source: Source) -> Iterator[Item]:
    if not (document := _valid_document(source)):
        yield from text.read(source)
        return
    fields, parents = FieldCollector(source), [""]
    path, position, counted, line = "", 0, 0, 1
    while token := _TOKEN.search(document, position):
        line += document.count("\n", counted, token.start())
        kind, counted, position = token.lastgroup, token.start(), token.end()
        at_top = len(parents) == 1 and not path
        if kind == "comment":
            fields.add_note("comment", token[kind], line)
        elif kind == "open" and at_top and (header := _HEADER.match(document, counted)):
            parents[0], position = _path(fields, "", header[1], line), header.end()
        elif kind == "key":
            path = _path(fields, parents[-1], token[kind], line)
        elif kind == "open":
            parents.append(path or parents[-1])
            require_depth(len(parents))
        elif kind == "close":
            del parents[max(1, len(parents) - 1) :]
        else:
            fields.add(path or parents[-1], _unquoted(token[0]), line)
        if kind != "key":
            path = ""
    yield from fields.flush()


def _valid_document(source: Source) -> str:
    """The file's text, or "" if it is too large or is not TOML with at least one key."""
    if source.size > _LARGEST:
        return ""
    try:
        document = "".join(decoding.blocks(source, allow_binary=True))
        return document if tomli.loads(document) else ""
    except (ValueError, RecursionError, decoding.NotTextError):
        return ""


def _path(fields: FieldCollector, parent: str, dotted: str, line: int) -> str:
    for key in re.findall(rf"[\w-]+|{_LINE_STRING}", dotted):
        parent = fields.path(parent, _unquoted(key), line)
    return parent


def _unquoted(token: str) -> str:
    return str(tomli.loads(f"value = {token}")["value"]) if token[0] in "\"'" else token

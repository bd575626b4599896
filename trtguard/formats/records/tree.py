"""JSON and XML as the same small trees, so that one reading of a standard serves both."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from trtguard.formats.items import Meaning
from trtguard.formats.source import Source
from trtguard.formats.text import decoding
from trtguard.formats.text.json_tokens import CLOSE, END, NULL, OPEN, Tokens

_MOST_CHILDREN = 1000
_LONGEST_PATH = 200
_LONGEST_VALUE = 1000


@dataclass(slots=True)
class Node:
    """An object, element, attribute or value. A list's entries are children with its name."""

    name: str
    path: str
    line: int
    value: str = field(default="", repr=False)  # In XML, the text or the attribute "value".
    children: list[Node] = field(default_factory=list, repr=False)

    def find(self, *paths: str) -> Iterator[Node]:
        """The nodes at these dotted paths below this one."""
        for path in paths:
            name, _, rest = path.partition(".")
            for child in self.children:
                if child.name == name:
                    yield from child.find(rest) if rest else (child,)

    def text(self, path: str) -> str:
        return next((node.value for node in self.find(path)), "")

    def fields(self, meaning: Meaning, *paths: str) -> Iterator[tuple[Meaning, Node]]:
        return ((meaning, node) for node in self.find(*paths))

    def child(self, name: str, line: int, value: str = "") -> Node:
        path = f"{self.path}.{name}" if self.path else name
        return Node(name, path[-_LONGEST_PATH:], line, value[:_LONGEST_VALUE])

    def keep(self, child: Node, names: Collection[str]) -> None:
        if child.name in names and len(self.children) < _MOST_CHILDREN:
            self.children.append(child)


def json_nodes(source: Source, kept: Collection[str]) -> Iterator[Node]:
    """Each object as it ends. Only children with a name in `kept` are held, to bound the memory."""
    # Each open object, or the object that an open list is in, with that list's key.
    stack: list[tuple[Node, str | None]] = [(Node("", "", 1), "")]
    for kind, key, value, line in Tokens(source):
        parent, list_key = stack[-1]
        name = key or list_key or ""
        if kind == OPEN:
            stack.append((parent.child(name, line), None) if value == "{" else (parent, name))
        elif kind == CLOSE and len(stack) > 1:
            if stack.pop()[1] is None:
                yield parent
                stack[-1][0].keep(parent, kept)
        elif kind not in (CLOSE, END, NULL) and name in kept:
            parent.keep(parent.child(name, line, value), kept)
    yield from (node for node, list_key in reversed(stack) if list_key is None)  # It is cut short.


def xml_nodes(source: Source, kept: Collection[str]) -> Iterator[Node]:
    """The same for the elements of well-formed XML. Names lose their namespace's prefix."""
    parser, stack, ended = expat.ParserCreate(), [Node("", "", 1)], list[Node]()

    def start(name: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        node = stack[-1].child(name.rpartition(":")[2], line, attributes.pop("value", ""))
        for key, value in attributes.items():
            node.keep(node.child(key, line, value), kept)
        stack.append(node)

    def characters(data: str) -> None:
        node = stack[-1]
        if node.value and len(node.value) < _LONGEST_VALUE:
            node.value += data
        elif not node.value and not data.isspace():
            node.value, node.line = data, parser.CurrentLineNumber

    def end(_: str) -> None:
        ended.append(stack.pop())
        stack[-1].keep(ended[-1], kept)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = characters
    for block in decoding.blocks(source):
        parser.Parse(block)
        yield from ended
        ended.clear()
    parser.Parse("", True)
    yield from ended

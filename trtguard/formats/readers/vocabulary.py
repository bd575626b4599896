"""Tokenizers. Tokens are marked as vocabulary, since the names among them identify nobody."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trtguard.formats import registry
from trtguard.formats.dispatch import not_samples, read_source
from trtguard.formats.items import Column, Item, TextKind
from trtguard.formats.recognition import WORD_PIECES
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import strings
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import strings_in_binary

_TOKEN_KEYS = ("vocab", "merges", "added_tokens")
_RUN = 1 << 15


def read(source: Source) -> Iterator[Item]:
    source.require_memory(16 * source.size)
    text = "".join(decoding.blocks(source, allow_binary=True))
    if WORD_PIECES.match(text):
        lines = text.split("\n")
        yield from _read_tokens(lines, source, range(1, len(lines) + 1))
        return
    tokens: list[str] = []
    try:
        rest = json.loads(text, object_pairs_hook=lambda pairs: _without_tokens(pairs, tokens))
    except (ValueError, RecursionError):
        source.stream.seek(0)
        yield from not_samples(read_source(source, registry.JSON))
        return
    yield from _read_tokens(tokens, source, None)
    settings = source.embedded(json.dumps(rest).encode(), source.at("settings"))
    yield from not_samples(read_source(settings, registry.JSON))


def _read_tokens(tokens: list[str], source: Source, lines: range | None) -> Iterator[Item]:
    for start in range(0, len(tokens), _RUN):
        run = slice(start, start + _RUN)
        at = source.at("vocabulary")
        column = Column(strings(tokens[run]), at, "", start, lines[run] if lines else None)
        yield replace(column, kind=TextKind.VOCABULARY, sample=False)


def _without_tokens(pairs: list[tuple[str, Any]], tokens: list[str]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would hide a value")
    kept = {}
    for key, value in pairs:
        if key in _TOKEN_KEYS and isinstance(value, dict | list):
            tokens += _strings_in(value)
        elif key == "precompiled_charsmap" and isinstance(value, str):
            tokens += strings_in_binary(base64.b64decode(value, validate=True)).split("\n")
        else:
            kept[key] = value
    return kept


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(part)

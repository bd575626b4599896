"""Text, YAML, TOML, XML and JSON."""

import base64
import binascii
import codecs
import html
import io
import json
import re
import secrets
from collections import defaultdict
from collections.abc import Sequence

from trtguard.formats import registry
from trtguard.formats.text import decoding
from trtguard.runtime.placeholders import REDACTED
from trtguard.scrub.scrubber import Original, Scrubber
from trtguard.scrub.trees import scrub_tree

_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}={0,2}")
_MOST_REPEATED = 1000


def rewrite_text(original: Original) -> bytes:
    """Replace each value on the line where the gate found it, and leave all else as it is."""
    if not original.hits:
        return original.data
    replacer = original.scrubber.replacer
    text = before = decoded(original.data)
    by_line: dict[int, set[str]] = defaultdict(set)
    everywhere: dict[str, None] = {}
    for hit in original.hits:
        if hit.value and hit.at.line:
            by_line[hit.at.line - 1].add(_as_written(hit.value, text))
    lines = text.split("\n")
    for number, values in by_line.items():
        line = lines[number] if number < len(lines) else ""
        # A value may run over several lines, or lie further down in a block that starts here.
        everywhere |= dict.fromkeys(value for value in values if value not in line)
        if line:
            lines[number] = replacer.within(line, values)
    # A name that was recognised once is not always recognised again.
    names = (hit.value for hit in original.hits if hit.rule == "PERSON" and hit.value)
    everywhere |= dict.fromkeys(name for name in names if " " in name or not name.isascii())
    text = replacer.within("\n".join(lines), list(everywhere)[:_MOST_REPEATED])
    text = _with_stand_ins_quoted(_scrub_embedded(text, original.scrubber), original.format)
    return original.data if text == before else encoded_like(text, original.data)


def rewrite_json(original: Original) -> bytes:
    if not original.hits:
        return original.data
    text = decoded(original.data)
    try:
        documents = _documents(text)
    except ValueError:  # It has comments, or is cut short.
        return rewrite_text(original)
    scrubbed = scrub_tree(documents, original.scrubber, embedded=_scrub_embedded)
    if scrubbed == documents:
        return rewrite_text(original)
    layout = re.match(r"\s*[\[{]\n([ \t]+)", text)
    indent = layout[1] if layout else None
    lines = (json.dumps(each, ensure_ascii=text.isascii(), indent=indent) for each in scrubbed)
    return ("\n".join(lines) + "\n").encode(errors="backslashreplace")


def decoded(data: bytes) -> str:
    return "".join(decoding.blocks(io.BytesIO(data), strict=False))


def encoded_like(text: str, original: bytes) -> bytes:
    """As UTF-8, with the original's line ends and byte-order mark."""
    if b"\r\n" in original or b"\r\0\n" in original:
        text = text.replace("\n", "\r\n")
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return text.encode("utf-8-sig" if original.startswith(marks) else "utf-8", "replace")


def _as_written(value: str, text: str) -> str:
    """Readers undo the escapes of XML, YAML and TOML, which the file still has."""
    if value.isascii() and not re.search(r"""[&<>"'\\]""", value):
        return value
    entities = html.escape(value)
    spellings = (
        value,
        html.escape(value, quote=False),
        *(entities.replace("&#x27;", quote) for quote in ("&#x27;", "&#39;", "&apos;")),
        value.encode("ascii", "xmlcharrefreplace").decode(),
        value.replace("'", "''"),
        json.dumps(value)[1:-1],
        re.sub(r"[^ -~]", _yaml_escape, value),
    )
    return next((spelling for spelling in spellings if spelling in text), value)


def _yaml_escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02X}" if code < 256 else f"\\u{code:04X}"


def _documents(text: str) -> Sequence[object]:
    """One document, or one to a line."""
    decoder, documents, start = json.JSONDecoder(strict=False), [], re.compile(r"\S")
    end = 0
    while begins := start.search(text, end):
        document, end = decoder.raw_decode(text, begins.start())
        documents.append(document)
    return documents


def _scrub_embedded(text: str, scrubber: Scrubber) -> str:
    """Pictures and other files in base64, as labelling tools and notebooks keep them."""

    def scrub(match: re.Match[str]) -> str:
        try:
            data = base64.b64decode(match[0])
        except binascii.Error:
            return match[0]
        is_file = registry.by_signature(data[:4096]) is not None
        return base64.b64encode(scrubber.scrub_inner(data)).decode() if is_file else match[0]

    return _BASE64.sub(scrub, text)


def _with_stand_ins_quoted(text: str, format_name: str) -> str:
    """Bare, [REDACTED] would be a list in YAML, and neither stand-in a value in TOML."""
    if format_name == "XML":
        return re.sub(r"""\A(<\?xml[^>]*encoding=["'])[^"']*""", r"\1UTF-8", text)
    if format_name == "TOML":
        return re.sub(r"(?m)(= *)(\[REDACTED\]|pseudonym-\w+)(?= *(#.*)?$)", r'\1"\2"', text)
    return _quoted_for_yaml(text) if format_name == "YAML" else text


def _quoted_for_yaml(text: str) -> str:
    import yaml

    word = "redacted" + secrets.token_hex(8)  # Which a parser takes as part of any scalar.
    marked = text.replace(REDACTED, word)
    try:
        tokens = [token for token in yaml.scan(marked) if isinstance(token, yaml.ScalarToken)]
    except yaml.YAMLError:
        return text
    parts, end = [], 0
    for token in tokens:
        if token.plain and word in token.value:
            parts += [
                marked[end : token.start_mark.index],
                json.dumps(token.value, ensure_ascii=False),
            ]
            end = token.end_mark.index
    return "".join([*parts, marked[end:]]).replace(word, REDACTED)

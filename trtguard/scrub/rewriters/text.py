"""Text, YAML, TOML and XML: values are replaced where they stand, so the layout stays."""

import html
import json
import re
import secrets
from collections import defaultdict

from trtguard.formats import registry
from trtguard.formats.items import Column, TextKind
from trtguard.runtime.placeholders import PLACEHOLDER, REDACTED
from trtguard.scan.detectors.text.columns import as_texts
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.search.embedded import replace_files
from trtguard.scrub.search.words import is_running_text
from trtguard.scrub.tools import ScrubTools

# A found name or street may spell one of these, and the record would not parse without it.
_XML_NAMES = r"""</?[\w:.-]+|(?<![\w:.-])[\w:.-]+(?==["'])"""
_HL7_SEGMENT_NAMES = r"(?<![^\r\n])[A-Z]{2}[A-Z1-9](?=\|\d{0,4}\|)"


def rewrite(original: Original) -> bytes:
    """Replace each value, or the field that holds it, on its line. All else stays as it is."""
    replacer = original.tools.replacer
    text = before = original.text()
    by_line: dict[int, set[str]] = defaultdict(set)
    everywhere: dict[str, None] = {}
    for hit in original.hits:
        if hit.value and hit.at.line:
            by_line[hit.at.line - 1].add(hit.value)
    fields = _fields(original, by_line)
    markup = _XML_NAMES if original.format is registry.XML else _HL7_SEGMENT_NAMES
    lines = text.split("\n")
    for number, found in by_line.items():
        line = lines[number] if number < len(lines) else ""
        values = {_as_written(value, text) for value in found}
        # A value may run over several lines, or lie further down in a block that starts here.
        everywhere |= dict.fromkeys(value for value in values if value not in line)
        for field, new in fields[number].items():
            line = line.replace(_as_written(field, line), new)
        if line:
            lines[number] = replacer.within(line, values, markup)
    text = replacer.within("\n".join(lines), list(everywhere), markup)
    text = _made_valid(scrub_embedded(text, original.tools), original.format)
    return original.data if text == before else original.encode(text)


def _fields(original: Original, by_line: dict[int, set[str]]) -> dict[int, dict[str, str]]:
    """For each line, the fields and cells that hold a finding and more, and what they become."""
    fields: dict[int, dict[str, str]] = defaultdict(dict)
    replacer = original.tools.replacer
    for item in original.items():
        if not isinstance(item, Column) or item.kind is not TextKind.PROSE or item.lines is None:
            continue
        for line, cell in zip(item.lines, map(str.strip, as_texts(item.values)), strict=True):
            values = by_line.get(line - 1, set())
            # A field of several lines is a document, and prose can line up like a table by chance.
            is_prose = "\n" in cell or (original.format is registry.TEXT and is_running_text(cell))
            if cell not in values and not is_prose and replacer.within(cell, values) != cell:
                new = replacer.cell(cell, {value for value in values if value in cell})
                if PLACEHOLDER.fullmatch(new):  # Else its values are replaced where they stand.
                    fields[line - 1][cell] = new
    return fields


def _as_written(value: str, text: str) -> str:
    """The value as the file spells it, with the XML, YAML or TOML escapes that readers undo."""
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


def scrub_embedded(text: str, tools: ScrubTools) -> str:
    """Scrub the files in base64, such as the pictures in a labelling tool's export."""
    return replace_files(text, lambda data: tools.scrub_inner(data, ""))


def _made_valid(text: str, known: registry.Format) -> str:
    """Keep the text valid in its format: declare UTF-8 in XML, and quote the replacements."""
    if known is registry.XML:
        return re.sub(r"""\A(<\?xml[^>]*encoding=["'])[^"']*""", r"\1UTF-8", text)
    if known is registry.TOML:
        return re.sub(r"(?m)(= *)(\[REDACTED\]|pseudonym-\w+)(?= *(#.*)?$)", r'\1"\2"', text)
    return _quoted_for_yaml(text) if known is registry.YAML else text


def _quoted_for_yaml(text: str) -> str:
    import yaml

    word = "redacted" + secrets.token_hex(8)  # Bare, [REDACTED] would parse as a list.
    marked = text.replace(REDACTED, word)
    try:
        tokens = [token for token in yaml.scan(marked) if isinstance(token, yaml.ScalarToken)]
    except yaml.YAMLError:
        return text
    parts, end = [], 0
    for token in tokens:
        if token.plain and word in token.value:
            quoted = json.dumps(token.value, ensure_ascii=False)
            parts += [marked[end : token.start_mark.index], quoted]
            end = token.end_mark.index
    return "".join([*parts, marked[end:]]).replace(word, REDACTED)

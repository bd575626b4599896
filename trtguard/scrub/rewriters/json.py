"""JSON and JSON Lines: values are replaced, and the result is still JSON."""

import json
import re
from collections.abc import Sequence

from trtguard.scrub.rewriters import text as text_rewriter
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import replace_cells, scrub_tree


def rewrite(original: Original) -> bytes:
    text = original.text()
    try:
        documents = _documents(text)
    except ValueError:  # It has comments, or is cut short.
        return text_rewriter.rewrite(original)
    # The names of a table's columns may stand apart from their values.
    in_tables = {hit.value for hit in original.hits if hit.value and hit.at.column}
    cells = replace_cells(documents, in_tables, original.tools.replacer) if in_tables else documents
    scrubbed = scrub_tree(cells, original.tools, embedded=text_rewriter.scrub_embedded)
    if scrubbed == documents:
        return text_rewriter.rewrite(original)
    layout = re.match(r"\s*[\[{]\n([ \t]+)", text)
    indent = layout[1] if layout else None
    lines = (json.dumps(each, ensure_ascii=text.isascii(), indent=indent) for each in scrubbed)
    return ("\n".join(lines) + "\n").encode(errors="backslashreplace")


def _documents(text: str) -> Sequence[object]:
    """Parse a JSON file, or each document of a JSON Lines file."""
    decoder, documents, start = json.JSONDecoder(strict=False), [], re.compile(r"\S")
    end = 0
    while begins := start.search(text, end):
        document, end = decoder.raw_decode(text, begins.start())
        documents.append(document)
    return documents

"""CSV: cells are replaced, and rows and columns stay."""

import csv
import io

from trtguard.formats.readers.csv import is_spaced, parse_rows
from trtguard.formats.tables.dialects import NO_DELIMITER, delimiter_of
from trtguard.scrub.rewriters import text as text_rewriter
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.tables import scrub_rows


def rewrite(original: Original) -> bytes:
    text = original.text()
    delimiter = delimiter_of(text) or NO_DELIMITER
    if delimiter == NO_DELIMITER and is_spaced(text):
        return text_rewriter.rewrite(original)
    lines = io.StringIO(text)
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # Its quotes do not pair up.
        return text_rewriter.rewrite(original)
    if '"' in text and len(rows) != len(parse_rows(text, delimiter, 1)):  # They pair up by chance.
        return text_rewriter.rewrite(original)
    scrubbed = scrub_rows(rows, original.tools)
    if scrubbed == rows:  # What is left is inside a cell, or has its label in the cell before.
        return text_rewriter.rewrite(original)
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(scrubbed)
    return original.encode(file.getvalue())

"""Reading a bundle's report as a person does."""

import html
import json
import re
from pathlib import Path

from trtguard.attest.provenance import read_record
from trtguard.release.requirements import verdicts


def words(page):
    """The page's text on one line, without its tags and its style sheet."""
    body = re.sub(r"</?(?:a|code|strong)\b[^>]*>", "", page[page.index("<body>") :])
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def report_of(bundle):
    return words(Path(bundle, "report.html").read_text(encoding="utf-8"))


def counts_in(page):
    """The number of files at the page's top, the sum of its table's rows, and their total."""
    top = re.search(r"([\d,]+) files? (?:cleared|scanned)", words(page))[1]
    cells = re.findall(r'<td class="number">([\d,]+)', page)
    top, *rows, total = (int(number.replace(",", "")) for number in (top, *cells))
    return {top, sum(rows), total}


def agreed_count(bundle, summary):
    """The number of cleared files, which every place that states it must give alike."""
    record = read_record(Path(bundle))
    behind_table = record.calibration.table_files if record.calibration else ()
    stated = counts_in(Path(bundle, "report.html").read_text(encoding="utf-8")) | {
        int(re.search(r"Gate +(\d+) file", summary)[1]),
        sum(verdict.files for verdict in verdicts(record)),  # As `verify` prints it.
        json.loads(Path(bundle, "scan.json").read_text())["files"] + len(behind_table),
        len(record.files) + len(behind_table),
    }
    assert len(stated) == 1, stated
    return stated.pop()

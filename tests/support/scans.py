"""Writing files and scanning them, as the scan's tests do. Every personal detail is invented."""

import json
from datetime import date, timedelta
from pathlib import Path

from trtguard.core.config import Config
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.plan import ScanPlan

EMAIL, OTHER_EMAIL = "marta.vogel@posteo.de", "jonas.brandt@mailbox.org"
CLEAN_CSV = "id,score,label\n1,0.5,cat\n2,0.25,dog\n"
VIDEO = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom"
NEXT_YEAR = (date.today() + timedelta(days=365)).isoformat()


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def scan_plan(**settings):
    return ScanPlan.of(Config().override(scan=settings), DigestKey("key"))


def notes(*values):
    """A table with these values in its column "note", from line 2."""
    return "id,note\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values))


class Report(dict):
    """The JSON report, with the exit code and all that was printed."""

    def __init__(self, run):
        assert run.out.startswith("{"), run.output
        super().__init__(json.loads(run.out))
        self.code, self.output = run.code, run.output

    @property
    def found(self):
        return [(finding["rule"], finding["file"], finding["line"]) for finding in self["findings"]]

    @property
    def reasons(self):
        return {entry["file"]: entry["reason"] for entry in self["unscanned"]}

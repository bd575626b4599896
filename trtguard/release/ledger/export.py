"""The ledger as the record of processing that GDPR Article 30 asks for."""

import csv
import io
import json
import re

from trtguard.core.config.release import ProcessingSettings
from trtguard.release.ledger.chain import Ledger
from trtguard.release.ledger.entries import BuildFacts, Entry

Row = dict[str, str | int | None]

_COLUMNS = (
    *("record", "time", "event", "status", "model", "bundle", "environment", "location"),
    *("precision", "signed_by", "builder", "approvers", "policy", "reason"),
    *ProcessingSettings.model_fields,
    *("calibration_data", "calibration_samples", "evaluation_data", "waivers", "waived_rules"),
    *("lawful_bases", "security_measures", "compiled_from"),
    *("approval_comments", "dpia", "revoked_files"),
)
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*[=+\-@＝＋－＠]|[\t\r]|\s*([\d\s.,:/%$€£¥()eE+-]*\d[\d\s.,:/%$€£¥()eE+-]*|true|false)\s*$",
    re.IGNORECASE,
)


def processing_rows(ledger: Ledger, processing: ProcessingSettings) -> list[Row]:
    last_at = {entry.location: entry for entry in ledger.entries}
    rows = []
    for entry in ledger.entries:
        facts = ledger.facts.get(entry.bundle or "")
        row: Row = {
            "record": entry.number,
            "time": f"{entry.time:%Y-%m-%dT%H:%M:%SZ}",
            "event": entry.kind,
            "status": _status(entry, last_at[entry.location], facts, ledger),
            "model": entry.name,
            "bundle": _digest(entry.bundle),
            "environment": entry.env,
            "location": entry.location,
            "precision": entry.precision,
            "signed_by": _digest(entry.key),
            "builder": _digest(entry.builder),
            "approvers": " ".join(f"sha256:{key}" for key in entry.approvers),
            "policy": _digest(entry.policy),
            "reason": entry.reason,
            "compiled_from": " ".join(f"sha256:{each}" for each in ledger.compiled_from(entry)),
            "approval_comments": "; ".join(each.comment for each in entry.remarks if each.comment),
            "dpia": "; ".join(dict.fromkeys(each.dpia for each in entry.remarks if each.dpia)),
            "revoked_files": len(entry.samples) or None,
        }
        row |= processing.model_dump() | (_data_used(facts) if facts else {})
        rows.append({column: row.get(column) for column in _COLUMNS})
    return rows


def as_json(rows: list[Row]) -> str:
    return json.dumps({"schema": 1, "records": rows}, indent=2) + "\n"


def as_csv(rows: list[Row]) -> str:
    output = io.StringIO()
    writer = csv.DictWriter(output, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(map(_escape_for_spreadsheets, rows))
    return output.getvalue()


def _escape_for_spreadsheets(row: Row) -> Row:
    return {
        column: f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value
        for column, value in row.items()
    }


def _status(
    entry: Entry, last_there: Entry, facts: BuildFacts | None, ledger: Ledger
) -> str | None:
    """Whether a promotion is still released, or was since revoked or replaced."""
    if entry.kind != "promotion" or not (entry.bundle and facts):
        return None
    if last_there is not entry:
        return "failed or replaced"
    return "revoked" if ledger.find_revocation(entry.bundle, facts) else "released"


def _data_used(facts: BuildFacts) -> Row:
    measures = ["inputs scanned for personal data", "signed provenance", "hash-chained ledger"]
    if facts.isolated:
        measures.append("built without a network")
    return {
        "calibration_data": facts.calibration,
        "calibration_samples": facts.calibration_samples,
        "evaluation_data": facts.evaluation,
        "waivers": facts.waivers,
        "waived_rules": "; ".join(facts.waived_rules),
        "lawful_bases": "; ".join(facts.lawful_bases),
        "security_measures": "; ".join(measures),
    }


def _digest(value: str | None) -> str | None:
    return f"sha256:{value}" if value and re.fullmatch(r"[0-9a-f]{64}", value) else value

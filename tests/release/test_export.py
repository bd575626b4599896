import csv
import io
import json
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, verdict, waiver


def rows(project):
    return list(csv.DictReader(io.StringIO(project.run("ledger", "export").out, newline="")))


def test_the_export_joins_the_ledger_with_what_only_the_controller_can_say(project):
    project.policy(prod='[release.processing]\ncontroller = "Example Ltd"\npurposes = "Triage"')
    project.promote(project.approved(verdict=verdict(waivers=(waiver(lawful_basis="consent"),))))
    project.promote(project.approved("second"))
    project.revoke()
    first, second, third = rows(project)
    expected = {
        "event": "promotion",
        "status": "revoked",
        "model": "net",
        "controller": "Example Ltd",
        "purposes": "Triage",
        "calibration_data": "synthetic",
        "waived_rules": "EMAIL_ADDRESS",
        "lawful_bases": "consent",
    }
    assert first.items() >= expected.items()
    assert (second["status"], third["reason"]) == ("released", "erasure request 17")
    assert "data_subjects, personal_data, recipients" in project.run("ledger", "export").err


@pytest.mark.parametrize(
    "reason", ["=1+1", "+1", "-A1", "@SUM(A1)", "＝1+1", "0017", "1e5", "2027-01-02", "TRUE"]
)
def test_text_stays_text_in_a_spreadsheet_and_is_untouched_in_json(project, reason):
    project.revoke(make_bundle(name="=net"), reason)
    [row] = rows(project)
    assert (row["reason"], row["model"]) == (f"'{reason}", "'=net")
    exported = json.loads(project.run("ledger", "export", "--format", "json").out)
    assert exported["records"][0]["reason"] == reason


def test_quotes_line_breaks_and_chinese_stay_in_their_cell(project):
    project.revoke(make_bundle(), reason := '删除请求, "17"\n=1+1')
    project.run("ledger", "export", "--output", "record.csv")
    assert Path("record.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("record.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["reason"] for row in csv.DictReader(file)] == [reason]


def test_the_outputs_name_chooses_json_and_may_not_be_the_ledger(project):
    project.revoke(make_bundle())
    project.run("ledger", "export", "--output", "record.json")
    assert json.loads(Path("record.json").read_text())["schema"] == 1
    assert project.run("ledger", "export", "--output", "ledger.jsonl").code == 2
    assert project.kinds() == ["revocation"]

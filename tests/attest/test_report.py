"""What the top of the report and its DPIA section say, for every kind of record."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bundles import (
    build_record,
    file_record,
    make_bundle,
    make_compiled,
    make_key,
    only_graphs,
    provenance,
    verdict,
    waiver,
)
from tests.support.reports import counts_in, words
from trtguard.attest.provenance import read_record
from trtguard.attest.report.page import Figures, render_page
from trtguard.attest.report.rule_words import applied_rules, describe_rules
from trtguard.core.config.rules import RuleSettings
from trtguard.core.evidence import CalibrationRecord, SourceRecord
from trtguard.release.origins import broken_links
from trtguard.scan.rules import RULES, recorded_rules

FIXTURES = Path(__file__).parents[1] / "fixtures"
MARKUP = "<script>alert(1)</script>"


def page_of(record):
    files = [*(engine.file for engine in record.engines), *record.graph_files.values()]
    return render_page(record, {file: f"digest-of-{file}" for file in files}, Figures(), None)


def said(**changes):
    return words(page_of(build_record(**changes)))


def part(text, start, end):
    return text[text.index(start) : text.index(end)]


def under(**settings):
    return verdict(**recorded_rules(RuleSettings(**settings)))


def test_the_officer_s_part_comes_before_the_engineer_s():
    text = said()
    order = ["Which bundle this is", "What was looked for", "What was not seen The training data"]
    order += ["impact assessment (DPIA)", "Waivers and other", "Engineering detail", "Tool chain"]
    assert sorted(order, key=text.index) == order


def test_the_top_names_the_model_the_engines_and_the_commit():
    source = SourceRecord(commit="ab" * 20, model_tracked=True, settings_file="fraud/trtguard.toml")
    top = part(said(source=source), "Which bundle", "What was looked")
    expected = (build_record().files[0].sha256, "digest-of-net.int8.engine", "ab" * 20)
    assert all(each in top for each in (*expected, "trtguard verify", "fraud/trtguard.toml"))
    assert "digest-of-net.int8.onnx" in said(**only_graphs())


@pytest.mark.parametrize("tracked", [True, False, None])
def test_it_says_only_what_is_known_of_the_model_s_commit(tracked):
    text = said(source=SourceRecord(commit="ab" * 20, model_tracked=tracked))
    assert ("This commit holds the model" in text) == (tracked is True)
    assert ("not shown to be in this commit" in text) == (tracked is False)


def test_it_claims_no_signature_and_no_measurement_that_was_not_made():
    text = said(options={"build": {"unsigned": True}})
    assert "This bundle is not signed" in text and "only if that passes" not in text
    assert "accuracy of the engines themselves was not measured" in text


def test_what_was_looked_for_follows_the_rules_that_ran():
    usual = said(verdict=under())
    looked = part(usual, "What was looked for", "What was not seen")
    assert "faces" in looked and "No rule was switched off" in usual
    assert not any(each in looked for each in ("Bitcoin", "deny list", "TENSOR_DUMP"))
    assert "Bitcoin" in part(usual, "What was not seen", "impact assessment")

    own = [{"name": "BADGE", "regex": r"B\d{6}"}]
    text = said(verdict=under(disable=["FACE"], enable=["CRYPTO"], deny=["x"], patterns=own))
    looked = part(text, "What was looked for", "What was not seen")
    assert "faces" not in looked and all(each in looked for each in ("Bitcoin", "BADGE", "deny"))
    assert "Switched off: faces (FACE)" in text and "No personal data was found" not in text


def test_every_rule_for_data_has_plain_words():
    for_data = {rule.id for rule in RULES.values() if rule.docs != "docs/logs.md"}
    assert "Other rules" not in dict(describe_rules(applied_rules(verdict(rules=for_data))))


def test_a_table_s_gate_is_not_passed_off_as_the_build_s():
    unread = waiver(kind="file", rule="NOT_SCANNED")
    there = under(disable=["PERSON"]).model_copy(update={"waivers": (unread,)})
    table = {"table_key": "unsigned", "table_verdict": there}
    table["table_files"] = (file_record("a.png", b"a"), file_record("b.png", b"b"))
    calibration = CalibrationRecord(source="real", samples=2, method="max", **table)
    text = said(verdict=under(), calibration=calibration)
    assert "People: dates of birth" in text and "Only in the build: names (PERSON)" in text
    assert "Switched off where the table was made: names" in text
    assert "1 waiver, for parts that could not be read" in text and "Unreadable parts" in text
    assert "an unsigned table" in text and "by the build: 0. Where the table was made: 2." in text


@pytest.mark.parametrize("stored", ["bundle-v1", "compiled-v1/bundle"])
def test_an_older_record_s_counts_agree(stored):
    record = read_record(FIXTURES / stored)
    assert counts_in(page_of(record)) == {len(record.files)}


def test_answers_are_the_organisation_s_own_and_stay_text():
    record = build_record(dpia_answers={"purpose": f"影像分诊\n{MARKUP}"})
    page = page_of(record)
    assert "<script>" not in page and "影像分诊\n&lt;script&gt;" in page
    assert f"The organisation's own statement 影像分诊 {MARKUP}" in words(page)
    assert page.count("Open question.") == 5 and "Open DPIA questions: 5 of 6" in page


def test_a_compile_can_neither_change_nor_drop_the_answers():
    built = provenance(make_bundle(dpia_answers={"purpose": "Triage."}))
    signer = make_key("keys/ci").public_key.id
    for number, answers in enumerate(({"purpose": "Marketing."}, {})):
        compiled = provenance(make_compiled(folder=f"compiled-{number}", dpia_answers=answers))
        assert list(broken_links(compiled, built, signer)) == ["dpia answers"]


def test_a_record_without_answers_is_stored_as_before():
    assert "dpia_answers" not in build_record().model_dump()


def test_the_report_needs_no_scanner():
    heavy = "{'PIL', 'onnx', 'presidio_analyzer', 'trtguard.scan'}"
    code = f"import sys, trtguard.attest.report.page; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

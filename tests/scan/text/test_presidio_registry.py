"""A team's Presidio registry file runs in the gate."""

import json
import logging
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import yaml
from presidio_analyzer import pattern_recognizer

from tests.support.models import tabular
from tests.support.scans import EMAIL, NEXT_YEAR, Report, notes, write
from trtguard.attest.provenance import read_record
from trtguard.core.config import load_config
from trtguard.core.config.rules import RuleSettings
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UnavailableError, UsageError
from trtguard.core.evidence import Verdict
from trtguard.scan.detectors.text import matching
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.verdicts import keyed_digest
from trtguard.scan.rules import enabled_rules, recorded_rules

SHIPPED = files("presidio_analyzer") / "conf"
SETTING = '[rules]\npresidio_registry = "recognizers.yaml"\n'
CODE_NAMES = {"name": "Code names", "supported_entity": "CODE_NAME", "deny_list": ["bluejay"]}


def badge(regex=r"\bK\d{4}\b", score=0.8, **fields):
    patterns = [{"name": "badge", "regex": regex, "score": score}]
    return {"name": "Badges", "supported_entity": "BADGE", "patterns": patterns, **fields}


def registry(*recognizers, **top):
    path = write("recognizers.yaml", yaml.safe_dump({"recognizers": [*recognizers], **top}))
    return {"presidio_registry": path}


def scan(trtguard, *arguments):
    return Report(trtguard("scan-calib", *arguments, "--format", "json"))


def test_patterns_and_deny_lists_run_beside_the_built_in_rules(found):
    assert found(f"k1234 is Bluejay, {EMAIL}", registry(badge(), CODE_NAMES)) == [
        ("BADGE", "k1234"),
        ("CODE_NAME", "Bluejay"),
        ("EMAIL_ADDRESS", EMAIL),
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (badge("\bK1"), "backspace"),
        (badge("K1\n"), "line break"),
        (badge(denylist=["bluejay"]), '"deny_list" is misspelled'),
    ],
)
def test_a_slip_that_would_lose_a_rule_is_refused(entry, cause):
    with pytest.raises(UsageError, match=f"recogniser 1, .*{cause}"):
        enabled_rules(RuleSettings(**registry(entry)))


def test_a_verbose_pattern_and_a_key_of_the_teams_own_are_no_slips(found):
    assert found("K1", registry(badge("(?x) K 1\n", owner="HR"))) == [("BADGE", "K1")]


def test_the_files_regex_flags_apply(found):
    assert found("k1234 K2345", registry(badge(), global_regex_flags=8)) == [("BADGE", "K2345")]


@pytest.mark.parametrize("regex", [r"\AK\d+\Z", r"K.+", r"K\d+(?!.*x)"])
def test_a_recogniser_sees_each_cell_alone(found, regex):
    assert found(["K1", "x", "K22"], registry(badge(regex))) == [("BADGE", "K1"), ("BADGE", "K22")]


@pytest.mark.parametrize(
    ("regex", "text"), [("№ \\d+", "№ 12"), (r"K\d{4}", "Ｋ１２３４"), (r"K-\d", "K%2D1")]
)
def test_a_recogniser_sees_the_text_as_written_and_as_normalised(found, regex, text):
    assert found(text, registry(badge(regex))) == [("BADGE", text)]


@pytest.mark.parametrize(
    "fields",
    [
        {"context": ["staff"]},
        {"context": ["staff"], "supported_language": "de"},
        {"context": ["staff"], "supported_languages": ["en"]},
        {"supported_languages": [{"language": "es", "context": ["Staff"]}]},
    ],
)
def test_a_weak_pattern_needs_its_context_word_before_it_or_in_the_header(found, fields):
    settings = registry(badge(score=0.01, **fields))
    texts = ["K1111", "staffing of K2222", "K3333 staff", "staff" + " x" * 11 + " K4444"]
    assert found(texts, settings) == [("BADGE", "K2222")]
    assert found("K1111", settings, context="ourStaffNo") == [("BADGE", "K1111")]


def test_a_weak_pattern_with_no_context_words_always_counts(found):
    assert found("K1111", registry(badge(score=0.01))) == [("BADGE", "K1111")]


def test_the_files_score_thresholds_decide(found):
    strict = registry(badge(score=0.5, context=["staff"], score_thresholds={"BADGE": 0.8}))
    assert found(["K1111", "staff K2222"], strict) == [("BADGE", "K2222")]
    loose = registry(badge(score=0.1, context=["staff"], score_thresholds={"default": 0}))
    assert found("K1111", loose) == [("BADGE", "K1111")]


def test_every_language_runs_on_every_text(found):
    languages = [
        {"language": "de", "context": ["ausweis"]},
        {"language": "zh", "context": ["工牌"]},
    ]
    settings = registry(badge(score=0.1, supported_languages=languages), supported_languages=["en"])
    assert len(found(["Ausweis K1111", "我的工牌是 K2222", "K3333"], settings)) == 2


def test_a_recogniser_that_is_not_enabled_is_no_rule(found):
    settings = registry(badge(enabled=False), {"name": "SpacyRecognizer", "enabled": False})
    assert found("K1111", settings) == []
    assert "BADGE" not in enabled_rules(RuleSettings(**settings))


def test_an_entity_can_be_disabled_and_its_values_allowed(found):
    settings = registry(badge(supported_entity="Staff badge"), CODE_NAMES)
    text = "K1111 K2222 bluejay"
    assert found(text, settings | {"disable": ["STAFF_BADGE"]}) == [("CODE_NAME", "bluejay")]
    assert found(text, settings | {"allow": ["K1*", "bluejay"]}) == [("STAFF_BADGE", "K2222")]


def test_an_entry_that_is_only_a_name_runs_and_turns_its_rule_on(found):
    assert found("0012.3456.789A", registry("MacAddressRecognizer")) == [
        ("MAC_ADDRESS", "0012.3456.789A")
    ]


def test_presidios_shipped_files_run(found):
    default = {"presidio_registry": str(SHIPPED / "default_recognizers.yaml")}
    assert found(["see https://example.org/a", "step 123456789"], default) == [
        ("URL", "https://example.org/a")
    ]
    example = {"presidio_registry": str(SHIPPED / "example_recognizers.yaml")}
    assert found(["Prof. of zip 10023", "10024"], example) == [("TITLE", "Prof."), ("ZIP", "10023")]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (badge("(hunter2"), "Invalid regex"),
        (badge("hunter2", score=7), "between 0 and 1"),
        (badge(patterns=[{"regex": "hunter2"}]), "name field"),
        ({"name": "Badges", "deny_list": ["hunter2"]}, "supported_entity"),
        ({"name": "OurOwnRecognizer"}, "not found"),
        ({"name": "SpacyRecognizer"}, "needs an NLP model or a service"),
        ({"name": "ner", "class_name": "HuggingFaceNerRecognizer"}, "needs an NLP model"),
        ("AzureAILanguageRecognizer", "needs an NLP model or a service"),
    ],
)
def test_a_recogniser_that_cannot_run_is_an_error_that_quotes_no_pattern(entry, cause):
    with pytest.raises(UsageError, match=rf"recognizers.yaml: recogniser 2, .*{cause}") as error:
        enabled_rules(RuleSettings(**registry(CODE_NAMES, entry)))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"recognizers: \xff", "not UTF-8"),
        ("a: 1\nb: [hunter2\n", "not valid YAML on line 3"),
        ("", 'list of "recognizers"'),
        ("recognizers: [UrlRecognizer]\nrecognizers: [IpRecognizer]", "repeats a key on line 2"),
        ("supported_languages: [en]", 'list of "recognizers"'),
        ("recognizers: [UrlRecognizer]\nlanguages: [en]", "languages: Extra inputs"),
    ],
)
def test_a_file_that_is_no_registry_is_a_usage_error(trtguard, content, message):
    write("trtguard.toml", SETTING)
    if content is not None:
        write("recognizers.yaml", content)
    run = trtguard("scan-calib", write("a.csv", notes("x")))
    assert run.code == 2
    assert "recognizers.yaml" in run.err and message in run.err and "hunter2" not in run.err


def test_a_pattern_that_runs_out_of_time_is_never_clean(found, monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(UnavailableError, match="BADGE ran out of time"):
        found("a" * 60 + "!", registry(badge(r"(a|aa)+$")))


def test_a_pattern_that_presidio_gives_up_on_is_never_clean(found, monkeypatch):
    monkeypatch.setattr(pattern_recognizer, "REGEX_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(UnavailableError, match="Presidio could not run BADGE"):
        found("K " + "a" * 60 + "!", registry(badge(r"K|(a|aa)+$")))


def test_nothing_that_presidio_logs_during_a_search_reaches_a_log(found, caplog):
    settings = registry(badge(score=0.1, context=["staff"]), "IbanRecognizer")
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.DEBUG, "presidio-analyzer"):
        assert len(found("secretive staff K1111, DE89370400440532013000", settings)) == 2
    # Only what it said while loading, before it had any text.
    assert {record.funcName for record in caplog.records} <= {"__init__", "load"}


def test_an_e_mail_address_needs_no_network(found):
    found("cat")  # Downloads the vocabulary, on a new machine.
    registry({"name": "EmailRecognizer", "supported_entity": "MAILBOX"})
    code = """
import os, sys
reaches_out = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
sys.addaudithook(lambda event, _: event in reaches_out and os._exit(9))
from trtguard.core.config.rules import RuleSettings
from trtguard.scan.detectors.text.detector import TextDetector
settings = RuleSettings(presidio_registry="recognizers.yaml")
spans = TextDetector(settings, offline=True).spans("git@example.co.uk, git@a.nosuchtld, b@c.org")
print(*(span.rule for span in spans), *os.listdir("suffixes"))
"""
    Path("suffixes").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TLDEXTRACT_CACHE", "suffixes")  # Empty, so that no saved list stands in.
        result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert result.stdout.strip() == b"MAILBOX EMAIL_ADDRESS", result.stderr


def test_the_file_is_read_once_from_beside_the_settings():
    write("conf/trtguard.toml", SETTING)
    file = write("conf/recognizers.yaml", yaml.safe_dump({"recognizers": [CODE_NAMES]}))
    rules = load_config(Path("conf/trtguard.toml")).rules
    file.unlink()
    assert "CODE_NAME" in enabled_rules(rules)
    assert "bluejay" not in repr(rules) and "conf" not in rules.model_dump_json()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads_and_is_recorded_by_its_bytes(found, encoding):
    file = Path("recognizers.yaml")
    file.write_text(yaml.safe_dump({"recognizers": [CODE_NAMES]}), encoding, newline="\r\n")
    assert found("a bluejay", {"presidio_registry": file}) == [("CODE_NAME", "bluejay")]
    recorded = recorded_rules(RuleSettings(presidio_registry=file))["presidio_registry"]
    assert recorded.sha256 == sha256_file(file)


def test_findings_are_reported_scrubbed_and_waived_and_a_changed_file_is_not_cached(trtguard):
    write("trtguard.toml", SETTING)
    write("data/a.csv", notes("0.5", "7731", "bluejay"))
    registry(badge())
    assert scan(trtguard, "data").code == 0
    registry(badge(r"^7\d{3}$"), CODE_NAMES)
    report = scan(trtguard, "data")
    assert report.found == [("BADGE", "data/a.csv", 3), ("CODE_NAME", "data/a.csv", 4)]
    assert "bluejay" not in report.output
    assert "CODE_NAME: a match of a rule of yours." in trtguard("scan-calib", "data").out
    assert trtguard("scrub", "data", "--out", "copy").code == 0
    assert Path("copy/a.csv").read_text() == notes("0.5", "[REDACTED]", "[REDACTED]")
    run = trtguard("waive", "data", "--reason", "invented", "--expires", NEXT_YEAR)
    assert run.code == 0, run.output
    assert scan(trtguard, "data").code == 0


def test_a_build_runs_the_recognisers_and_records_them_without_their_contents(trtguard):
    tabular()
    write("trtguard.toml", SETTING + '[build]\ncheck_environment = "off"\n')
    registry(badge(supported_languages=["en", "de"]), CODE_NAMES, badge(name="Old", enabled=False))
    write("data/notes.txt", "from bluejay")
    np.save("data/rows.npy", np.random.default_rng(0).normal(size=(96, 4)).astype(np.float32))
    trtguard("keygen", "ci")
    build = (
        "build",
        "model.onnx",
        "--calib",
        "data",
        "--precision",
        "fp16",
        "--out",
        "out",
        "--key",
        "ci.key",
    )
    refused = trtguard(*build)
    assert refused.code == 1 and "CODE_NAME" in refused.out
    Path("data/notes.txt").unlink()
    run = trtguard(*build, env={"TRTGUARD_DIGEST_KEY": "a key"})
    assert run.code == 0, run.output
    assert trtguard("verify", "out", "--key", "ci.pub").code == 0
    record = read_record(Path("out"))
    assert {"BADGE", "CODE_NAME"} < {*record.verdict.rules}
    assert record.verdict.presidio_registry.model_dump(mode="json") == {
        "digest": keyed_digest(sha256_file(Path("recognizers.yaml")), DigestKey("a key")),
        "recognizers": [
            {"name": "Badges", "rules": ["BADGE"], "languages": ["en", "de"]},
            {"name": "Code names", "rules": ["CODE_NAME"], "languages": ["en"]},
        ],
    }
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<td>Code names</td>" in page
    assert all("bluejay" not in text and "d{4}" not in text for text in (page, repr(record)))


def test_a_verdict_without_a_registry_is_stored_as_before():
    verdict = Verdict(status="clean", files=0, rules=(), rules_digest="")
    assert "presidio_registry" not in json.loads(verdict.model_dump_json())

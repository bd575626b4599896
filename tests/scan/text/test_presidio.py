"""Presidio's analyser runs our rules, in the gate and in a user's own engine."""

import logging
import random

import pytest
from presidio_analyzer import (
    AnalyzerEngine,
    PatternRecognizer,
    RecognizerRegistry,
    RecognizerResult,
)
from presidio_analyzer.nlp_engine import NoOpNlpEngine

import trtguard
from tests.support.identifiers import examples
from tests.support.scans import EMAIL, notes, write
from trtguard.core.errors import UnavailableError, UsageError
from trtguard.scan.detectors.text.presidio.analyzer import Analyzer
from trtguard.scan.rules import RULES

# Each process prints what it imports, and the workers keep their standard error.
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1", "TRTGUARD_DEBUG": "1"}


@pytest.fixture
def analyzed(monkeypatch):
    """The entities that `AnalyzerEngine.analyze` has returned."""
    entities, analyze = [], AnalyzerEngine.analyze

    def recording(*arguments, **options):
        results = analyze(*arguments, **options)
        entities.extend(result.entity_type for result in results)
        return results

    monkeypatch.setattr(AnalyzerEngine, "analyze", recording)
    return entities


@pytest.mark.parametrize(
    ("text", "header", "settings", "rule"),
    [
        (EMAIL, "", None, "EMAIL_ADDRESS"),
        ("4111111111111111", "", None, "CREDIT_CARD"),
        ("Qorvath", "patient_name", None, "PERSON"),
        ("falcon", "", {"deny": ["falcon"]}, "DENY_LIST"),
        ("K1", "", {"patterns": [{"name": "BADGE", "regex": r"K\d"}]}, "BADGE"),
    ],
)
def test_findings_come_from_the_analyser(found, analyzed, text, header, settings, rule):
    assert found(text, settings, context=header) == [(rule, text)]
    assert analyzed == [rule]


def test_of_two_rules_that_tie_the_checksum_wins_over_the_header(found):
    assert found("4111111111111111", context="mrn") == [("CREDIT_CARD", "4111111111111111")]


def test_a_clean_numeric_file_never_imports_presidio(trtguard_process):
    draw = random.Random(0)
    rows = (
        f"{1772000000 + row},{draw.randrange(2 * 10**10, 10**11)},{draw.randrange(10**9, 10**10)}"
        f",{draw.randrange(10**15, 10**16)},{draw.random()},10.0.0.{row % 250},8.6.1.6"
        for row in range(500)
    )
    write("phone_card_usage.csv", "\n".join(["time,a,b,c,has_email,client_ip,version", *rows]))
    run = trtguard_process("scan-calib", "phone_card_usage.csv", "--no-cache", env=LIST_IMPORTS)
    assert run.code == 0, run.out
    assert "detectors.text.search" in run.err
    assert "presidio" not in run.err and "spacy" not in run.err


def test_a_worker_imports_presidio_once_for_all_its_candidates(trtguard_process):
    for name in ("a.csv", "b.csv"):
        write(name, notes(EMAIL, "4111 1111 1111 1111"))
    run = trtguard_process(
        "scan-calib", "a.csv", "b.csv", "--no-cache", "--jobs=1", env=LIST_IMPORTS
    )
    assert run.code == 1
    assert run.err.count(" presidio_analyzer.analyzer_engine\n") == 1


@pytest.fixture
def titles():
    return Analyzer([PatternRecognizer("TITLE", deny_list=["Dr"])])


@pytest.mark.parametrize("entities", [["MISSING"], ["TITLE", "MISSING"]])
def test_an_entity_with_no_recogniser_is_an_error(titles, entities):
    with pytest.raises(UnavailableError, match="MISSING"):
        titles.analyze("Dr Who", entities)


@pytest.mark.parametrize(("setting", "value"), [("disabled", True), ("level", logging.CRITICAL)])
def test_the_guard_works_when_presidios_logger_is_turned_off(titles, monkeypatch, setting, value):
    monkeypatch.setattr(logging.getLogger("presidio-analyzer"), setting, value)
    logging.disable(logging.NOTSET)  # Clears the loggers' cached levels.
    with pytest.raises(UnavailableError, match="MISSING"):
        titles.analyze("Dr Who", ["TITLE", "MISSING"])


def test_nothing_passes_while_all_warnings_are_disabled(titles):
    logging.disable(logging.WARNING)
    try:
        with pytest.raises(UnavailableError, match="turn warnings back on"):
            titles.analyze("Dr Who", ["TITLE"])
    finally:
        logging.disable(logging.NOTSET)


def test_thousands_of_hits_are_not_compared_with_one_another(found, monkeypatch):
    comparisons = []
    for name in ("contained_in", "__eq__"):

        def counting(*results, method=getattr(RecognizerResult, name)):  # noqa: B008
            comparisons.append(1)
            return method(*results)

        monkeypatch.setattr(RecognizerResult, name, counting)
    assert len(found(" ".join(f"u{number}@b.org" for number in range(3000)))) == 3000
    assert len(comparisons) < 10_000


def stock_engine(*recognizers, language="en"):
    registry = RecognizerRegistry(supported_languages=[language])
    nlp = NoOpNlpEngine([{"lang_code": language, "model_name": ""}])
    engine = AnalyzerEngine(registry, nlp, supported_languages=[language])
    engine.registry.remove_recognizer("EmailRecognizer")  # It downloads the public-suffix list.
    for recognizer in recognizers:
        engine.registry.add_recognizer(recognizer)
    return engine


def values(engine, text, language="en", **options):
    results = engine.analyze(text, language, **options)
    return {(result.entity_type, text[result.start : result.end]) for result in results}


def test_our_recognisers_find_every_example_in_a_stock_engine():
    cases = examples()
    registry = RecognizerRegistry(trtguard.presidio_recognizers({rule for rule, _, _ in cases}))
    engine = AnalyzerEngine(registry, NoOpNlpEngine([{"lang_code": "en", "model_name": ""}]))
    for rule, text, value in cases:
        assert (rule, value) in values(engine, text)


def test_they_run_beside_presidios_own_and_read_the_context_as_a_header():
    engine = stock_engine(*trtguard.presidio_recognizers())
    wanted = {"entities": ["URL", "CN_RESIDENT_ID", "PERSON", "RECORD_NUMBER"]}
    text = "Marta Vogel, １１０１０５１９０００１０１１２３１, see example.org"
    assert values(engine, text, **wanted) == {
        ("PERSON", "Marta Vogel"),
        ("CN_RESIDENT_ID", "１１０１０５１９０００１０１１２３１"),
        ("URL", "example.org"),
    }
    assert values(engine, "A-20931", **wanted) == set()
    assert values(engine, "A-20931", context=["mrn"], **wanted) == {("RECORD_NUMBER", "A-20931")}


def test_they_can_be_made_for_any_language():
    recognizers = trtguard.presidio_recognizers(["CN_MESSENGER_ID"], language="zh")
    engine = stock_engine(*recognizers, language="zh")
    assert values(engine, "微信号: wang_1990", "zh", entities=["CN_MESSENGER_ID"]) == {
        ("CN_MESSENGER_ID", "wang_1990")
    }


def test_by_default_they_are_the_text_rules_that_are_on():
    entities = {each.supported_entities[0] for each in trtguard.presidio_recognizers()}
    assert {"PERSON", "US_SSN"} < entities < {rule for rule in RULES if RULES[rule].default}
    with pytest.raises(UsageError, match='"FACE" is not a text rule'):
        trtguard.presidio_recognizers(["FACE"])


def test_a_users_own_engine_keeps_its_log(found, caplog):
    with caplog.at_level(logging.DEBUG, "presidio-analyzer"):
        assert found(EMAIL)
        caplog.clear()
        stock_engine().analyze("example.org", "en", ["URL"])
    assert caplog.records

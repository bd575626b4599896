import re
from pathlib import Path

import pytest

from tests.support.identifiers import EXAMPLES, examples
from trtguard.runtime.placeholders import REDACTED, pseudonym
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.rules import RULES

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(("rule", "text", "value"), examples())
def test_an_identifier_is_found_whole(found, rule, text, value):
    settings = None if RULES[rule].default else {"enable": [rule]}
    assert found(text, settings) == [(rule, value)]


def test_every_rule_has_an_example():
    assert {rule.id for rule in TEXT_RULES} == {*EXAMPLES, "DENY_LIST"}


def test_every_rule_is_in_the_docs():
    page = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
    assert {rule.id for rule in TEXT_RULES} == set(re.findall(r"(?m)^### ([A-Z_]+)$", page))


def test_values_that_touch_chinese_characters_are_found(found):
    assert found("患者身份证号110105190001011231已登记，电话13800138000") == [
        ("CN_RESIDENT_ID", "110105190001011231"),
        ("PHONE_NUMBER", "13800138000"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "患者身份证号110105190001011232已登记",
        "4111111111111112",
        "4111 1111 1111 1112",
        "DE89370400440532013001",
        "12345678A",
        "000-12-3456",
        "PESEL 44051401358",
        "BSN 111222334",
    ],
)
def test_a_wrong_checksum_is_no_identifier(found, text):
    assert found(text) == []


@pytest.mark.parametrize("stand_in", [REDACTED, pseudonym(b"key", "value")])
def test_every_rule_accepts_the_placeholders(found, stand_in):
    texts = [text.replace(value, stand_in) for _, text, value in examples()]
    assert found([*texts, f"ship to {stand_in}, Norway 04020"]) == []
    for header in ("patient_name", "姓名", "email", "password", "address", "mrn", "username"):
        assert found([stand_in], context=header) == []


def test_a_rule_that_is_off_by_default_finds_nothing(found):
    assert found([text for rule, text, _ in examples() if not RULES[rule].default]) == []

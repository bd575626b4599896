import pytest

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UnavailableError, UsageError
from trtguard.scan.detectors.text import matching
from trtguard.scan.rules import enabled_rules


def pattern(**settings):
    return {"patterns": [{"name": "BADGE", **settings}]}


def test_a_pattern_finds_its_value_group(found):
    assert found("see EMP-1234.", pattern(regex=r"EMP-(?P<value>\d{4})")) == [("BADGE", "1234")]


def test_a_pattern_with_context_needs_it_nearby_or_in_the_header(found):
    settings = pattern(regex=r"\d{5}", context=["badge", "工牌"])
    assert found(["step 12345", "Badge: 23456", "工牌号34567"], settings) == [
        ("BADGE", "23456"),
        ("BADGE", "34567"),
    ]
    assert found("12345", settings, context="staffBadge") == [("BADGE", "12345")]


def test_a_pattern_can_name_headers(found):
    assert found("7", pattern(headers=["locker no"]), context="Locker_No") == [("BADGE", "7")]


def test_a_header_with_a_number_names_only_that_column(found):
    settings = pattern(headers=["Q17"])
    assert found("x1", settings, context="q17") == [("BADGE", "x1")]
    assert found("x1", settings, context="q18") == []


@pytest.mark.parametrize("regex", [r"^K\d+$", r"\AK\d+\Z", r"K[^,]+", r"(?i)k\d+\s*"])
def test_a_pattern_sees_each_cell_alone(found, regex):
    assert found(["K1", "x", "K22"], pattern(regex=regex)) == [("BADGE", "K1"), ("BADGE", "K22")]


def test_a_pattern_that_runs_out_of_time_is_never_clean(found, monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(UnavailableError, match="BADGE ran out of time"):
        found("a" * 60 + "!", pattern(regex=r"(a|aa)+$"))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("about project falcon.", ["project falcon"]),
        ("PROJECT_FALCON_01.png", ["PROJECT_FALCON"]),
        ("oldProjectFalcon", ["ProjectFalcon"]),
        ("关于猎鹰计划的说明", ["猎鹰计划"]),
        ("project falconry", []),
    ],
)
def test_the_deny_list_finds_whole_phrases_in_any_spelling(found, text, values):
    settings = {"deny": ["Project Falcon", "猎鹰计划"]}
    assert found(text, settings) == [("DENY_LIST", value) for value in values]


def test_a_deny_list_may_hold_thousands(found):
    settings = {"deny": [f"case {number}" for number in range(5000)]}
    assert found("case 4999, case 5000", settings) == [("DENY_LIST", "case 4999")]


def test_the_allow_list_passes_only_what_it_names(found):
    settings = {"allow": ["marta vogel", "*@example.com"]}
    text = "Marta_Vogel, John Smith, a@EXAMPLE.com, b@example.com.cn"
    assert found(text, settings) == [
        ("PERSON", "John Smith"),
        ("EMAIL_ADDRESS", "b@example.com.cn"),
    ]


def test_an_allowed_word_does_not_hide_a_longer_value(found):
    assert found("Marta Vogel", {"allow": ["Marta"]}) == [("PERSON", "Marta Vogel")]


def test_a_disabled_rule_leaves_the_others_on(found):
    assert found("Marta Vogel, a@b.org", {"disable": ["PERSON"]}) == [("EMAIL_ADDRESS", "a@b.org")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"disable": ["EMAIL_ADRESS"]}, 'Did you mean "EMAIL_ADDRESS"'),
        ({"enable": ["NRP"]}, "not a rule"),
        ({"enable": ["CRYPTO"], "disable": ["CRYPTO"]}, "both enables and disables"),
        ({"patterns": [{"name": "PERSON", "regex": "x"}]}, "name of another rule"),
        (pattern(), "finds nothing"),
        (pattern(regex="(x"), "not a regular expression"),
        (pattern(regex="x*"), "matches empty text"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        enabled_rules(RuleSettings(**settings))

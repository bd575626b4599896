"""Whatever goes into `redact-logs`, and in whatever pieces, `scan-logs` finds nothing after it."""

import random
from pathlib import Path

import pytest
from stdnum import luhn

from tests.support import accounts, logs, prompts
from trtguard.core.config.rules import PatternSettings, RuleSettings
from trtguard.runtime.logs.interface import Style
from trtguard.runtime.logs.redactor import Redactor
from trtguard.scrub.log_values import LogValueFinder

MARKED = [*prompts.RECORDS.values(), *accounts.USERS, *accounts.ADDRESSES, *accounts.OTHERS]
MESSAGES = [
    *(line for line in logs.DIRTY + logs.HARMLESS if len(line) < 2000),
    *map(prompts.logged, MARKED),
    *prompts.COUNTS,
    *accounts.NOBODY,
]
# Labels with no value and values with no label, which mean something only beside one another.
FRAGMENTS = [
    *("phone:", "password=", "user", "for user", "prompt:", "patient_name:", "box", "latency"),
    *('"', "'", "[", "]", "\\", "/home/", "/data/mean.jpg:", "@example.org", "mvogel", "dob"),
    *("Marta Vogel", "thanks Okafor", "Dr. Weber", "1980-02-03", "030 1234567", "[9, 8, 70, 60]"),
    str([0.5, 0.25] * 10),
]
SEPARATORS = [" ", " ", ", ", "", "\n", "\n", "\r\n", "\r", "\n2025-03-14 09:26:53,589 INFO api: "]


def number_series(chance):
    """Long numbers after one word, of which few, most or all pass a check."""
    word, head, length = chance.choice([("ref", "4", 16), ("id", "4", 16), ("n", "19800203", 12)])
    share, lines = chance.choice([0.1, 0.9, 1]), []
    for _ in range(12):
        body = head + "".join(chance.choices("0123456789", k=length - 1 - len(head)))
        check = int(luhn.calc_check_digit(body[-9:] if length == 12 else body))
        lines.append(f"{word} {body}{(check + (chance.random() > share)) % 10}")
    return "\n".join(lines)


def mixed_log(chance):
    parts = [chance.choice(chance.choice([MESSAGES, FRAGMENTS])) for _ in range(30)]
    parts.insert(chance.randrange(30), number_series(chance))
    return "".join(part + chance.choice(SEPARATORS) for part in parts)


def redact(values, pieces, *, pauses=False, pseudonyms=False):
    style = Style(b"k" * 16, pseudonyms=pseudonyms)
    redactor = Redactor(style, values.find, values.rules, values.find_numbers)
    done = [redactor.feed(piece) + (redactor.pause() if pauses else "") for piece in pieces]
    return "".join(done) + redactor.close()


def redacted_at_random(values, seed):
    chance = random.Random(seed)
    log = mixed_log(chance)
    pieces = log.splitlines(keepends=True) if chance.random() < 0.5 else [log]
    return redact(values, pieces, pauses=chance.random() < 0.5, pseudonyms=chance.random() < 0.5)


@pytest.fixture(scope="module")
def values():
    return LogValueFinder(RuleSettings(), offline=False)


def test_seeded_mixtures_pass_whether_they_come_whole_or_line_by_line(values, trtguard):
    for seed in range(8):
        Path(f"{seed}.log").write_bytes(redacted_at_random(values, seed).encode())
    run = trtguard("scan-logs", ".", "--jobs", 1)
    assert run.code == 0, run.output


def test_a_dump_goes_when_the_word_that_excused_it_went_with_a_path(values):
    done = redact(values, [f"/data/mean.jpg: {[0.5] * 20}\n"])
    assert done.startswith("[REDACTED]: [tensor count=20 ")


def test_a_carriage_return_ends_a_line_as_it_does_for_the_scan(values):
    done = redact(values, ["latency\r", f"x {[0.5] * 20}\rup\r", "\nup\r"])
    assert done == "latency\rx [tensor count=20 min=0.5 max=0.5 mean=0.5 std=0]\rup\r\nup\r"


def test_a_series_of_national_numbers_is_broken_off_before_it_would_count(values, trtguard):
    bodies = [f"19800203{serial}" for serial in range(100, 112)]
    lines = [f"series {body}{luhn.calc_check_digit(body[-9:])}\n" for body in bodies]
    assert trtguard("scan-logs", "-", input="".join(lines)).code == 1
    assert trtguard("scan-logs", "-", input=redact(values, lines)).code == 0


def test_a_number_goes_whether_or_not_another_line_wakes_its_rule(values):
    assert redact(values, ["desk:030 1234567\n"]) == "desk:[REDACTED]\n"


def test_a_value_goes_when_its_label_came_in_an_earlier_piece(values):
    assert redact(values, ["phone:\r\n", "5550123\r\n"]) == "phone:\r\n[REDACTED]\r\n"


def test_a_line_goes_whole_if_a_pattern_matches_whatever_is_left_of_it():
    pattern = PatternSettings(name="BADGE", regex=r"(?:EMP\d|\]).")
    values = LogValueFinder(RuleSettings(patterns=(pattern,)), offline=False)
    assert redact(values, ["up\nEMP1 " + "x" * 40 + "\nup\n"]) == "up\n[REDACTED]\nup\n"

import subprocess
import sys
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.identifiers import examples
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import Column, Location, Text
from trtguard.formats.text.prose import LONGEST_TEXT, Cutter
from trtguard.scan.detectors.text.tagger import finder
from trtguard.scan.rules import RULES

ON_BY_DEFAULT = [example for example in examples() if RULES[example[0]].default]


def hits(detector, *items):
    found = [hit for item in items for hit in detector.scan(item)] + [*detector.finish()]
    return [(hit.rule, hit.value, hit.at.line) for hit in found]


def column(values, context="note", lines=None):
    return Column(pa.array(values), Location(), context, lines=lines)


def test_each_occurrence_in_a_text_has_its_line(detector):
    text = Text("a@b.org\n\nx a@b.org", Location(line=10))
    assert hits(detector, text) == [("EMAIL_ADDRESS", "a@b.org", line) for line in (10, 12)]


@pytest.mark.parametrize("rows", [0, 1000])
def test_each_occurrence_in_a_column_has_its_line(detector, rows):
    values = ["a@b.org", None, *["0.25"] * rows, "a@b.org"]
    item = column(values, lines=range(2, 2 + len(values)))
    assert hits(detector, item) == [("EMAIL_ADDRESS", "a@b.org", n) for n in (2, rows + 4)]


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("spell", [int, float, str, lambda n: f"{n}.0", lambda n: b"%d" % n])
def test_a_number_is_found_whatever_type_its_column_has(detector, spell, rows):
    item = column([*map(spell, range(rows)), spell(13800138000)])
    assert hits(detector, item) == [("PHONE_NUMBER", "13800138000", None)]


def test_a_plus_sign_in_a_column_of_numbers_is_kept(detector):
    item = column([*map(str, range(1000)), "+442079460958"])
    assert hits(detector, item) == [("PHONE_NUMBER", "+442079460958", None)]


def test_plain_numbers_are_read_under_a_header_that_names_them(detector):
    assert len(hits(detector, column([*range(100_000, 101_000)], "mrn"))) == 1000
    assert detector.has_fields("mrn")
    assert not detector.has_fields("step")


def test_no_value_is_made_of_two_cells(found):
    assert found(["Dr med", "fine", "password:", "hunter2", "4111 1111", "1111 1111"]) == []


@pytest.mark.parametrize("filler", ["x ", "。", "line\n"])
@pytest.mark.parametrize("shift", [-330, -290, -150, -20, -9, 0, 5])
def test_a_value_near_a_cut_is_found_once(detector, filler, shift):
    lead = (filler * LONGEST_TEXT)[: LONGEST_TEXT + shift]
    text = f"{lead} 4111 1111 1111 1111 and marta@example.com {filler * 500}"
    line = text.count("\n", 0, len(lead)) + 1
    pieces = Cutter(Location(line=1), counts_lines=True).cut(text)
    assert hits(detector, *pieces) == [
        ("CREDIT_CARD", "4111 1111 1111 1111", line),
        ("EMAIL_ADDRESS", "marta@example.com", line),
    ]


@given(st.sampled_from(ON_BY_DEFAULT), st.text(max_size=200), st.text(max_size=200))
def test_a_value_on_its_own_line_is_found_among_any_text(detector, example, before, after):
    _, line, value = example
    text = f"{before}\n\n{line}\n\n{after}"
    start = len(before) + 2 + line.index(value)
    spans = detector.spans(text)
    assert any(span.start <= start and start + len(value) <= span.end for span in spans)
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(a.end <= b.start for a, b in pairwise(spans))


def test_a_surname_is_found_again_near_its_full_name(found):
    assert found("Anna Lindqvist; lead: Lindqvist") == [
        ("PERSON", "Anna Lindqvist"),
        ("PERSON", "Lindqvist"),
    ]


def test_without_the_model_other_findings_count_and_the_text_is_not_clean(detector, monkeypatch):
    def missing(**_):
        raise UnavailableError("the model is missing")

    monkeypatch.setattr(finder, "open_networks", missing)
    outcomes = detector.scan(Text("a@b.org. I met Xanthippe Qorvath there.", Location()))
    assert next(outcomes).rule == "EMAIL_ADDRESS"
    with pytest.raises(UnavailableError):
        next(outcomes)


def test_a_search_loads_no_encoder_until_the_screen_picks_a_word(found):
    found("cat")  # Downloads the tagger, on a new machine.
    code = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
from trtguard.core.config.rules import RuleSettings
from trtguard.scan.detectors.text.detector import TextDetector
detector = TextDetector(RuleSettings(), offline=True)
spans = detector.spans("traffic light, low light")
print(len(spans), {"spacy", "onnxruntime", "faker", "tldextract"} & {*sys.modules})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert result.stdout.strip() == b"0 set()", result.stderr

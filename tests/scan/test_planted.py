"""From the file to the report: a planted value is found, and no output repeats it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.containers import TEXT_PLACES, WRAPPERS
from tests.support.scans import write
from trtguard.core.config import Config
from trtguard.scan.reports import render
from trtguard.scan.runner import scan

# Each value, and a part of it that gives it away.
VALUES = {
    "marta.vogel@klinik-nord.de": "vogel",
    "+49 30 90182044": "90182044",
    "110105190001011231": "19000101",
    "4556 7375 8689 9855": "8689 9855",
    "DE44500105175407324931": "5407324931",
}
CONFIG = Config().override(scan={"cache": False})


def check(place, value, wrappers=()):
    file = TEXT_PLACES[place](value)
    for wrapper in wrappers:
        file = WRAPPERS[wrapper](*file)
    report = scan([write(*file)], CONFIG)
    assert report.findings
    shown = "".join(render(report, format) for format in ("text", "json", "sarif", "junit"))
    assert VALUES[value] not in shown


@pytest.mark.parametrize("place", TEXT_PLACES)
def test_a_value_is_found_in_every_place_and_never_shown(place):
    for value in VALUES:
        check(place, value)


@settings(max_examples=100)
@given(
    st.sampled_from(sorted(TEXT_PLACES)),
    st.sampled_from(sorted(VALUES)),
    st.lists(st.sampled_from(sorted(WRAPPERS)), min_size=1, max_size=3),
)
def test_a_value_is_found_through_any_nesting_and_never_shown(place, value, wrappers):
    check(place, value, wrappers)

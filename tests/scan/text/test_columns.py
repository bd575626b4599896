"""What is left out of a column's search, for speed, hides nothing."""

import random
import uuid

import pyarrow as pa
import pytest

from tests.support.identifiers import EXAMPLES, examples
from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Column, Location
from trtguard.scan.detectors.text.columns import searchable
from trtguard.scan.detectors.text.detector import TextDetector

ROWS = 400
DRAW = random.Random(0)
GENERATED = {
    "counter": lambda row: f"train/n{row % 97:04}/img_{row:06}.jpg",
    "chinese": lambda row: f"图片/产线{row % 3}/样本_{row:06}.jpg",
    "uuid": lambda _: f"uploads/{uuid.UUID(int=DRAW.getrandbits(128), version=4)}.png",
    "digest": lambda _: f"{DRAW.getrandbits(160):040x}",
    "camera": lambda row: f"IMG_20260301_12{row // 60 % 60:02}{row % 60:02}.jpg",
    "dated": lambda row: f"2026/03/01/2026-03-01T12-{row // 60 % 60:02}-{row % 60:02}.jpg",
    "padded": lambda row: f"COCO_val_{row * 977:012}.jpg",
    "unix": lambda row: f"cam{row % 2}/{1772323200123 + 7001 * row}.jpg",
    "typed": lambda row: 1772323200 + row,
}


def without_names(**settings):
    return TextDetector(RuleSettings(disable=("PERSON",), **settings), offline=True)


@pytest.fixture(scope="module")
def patterns():
    return without_names()


def hits(detector, values, header="file"):
    column = Column(pa.array(values), Location(column=1), header, lines=range(len(values)))
    found = [*detector.scan(column), *detector.finish()]
    return [(hit.at.line, hit.rule, hit.value) for hit in found]


@pytest.mark.parametrize("rows", [1, ROWS])
@pytest.mark.parametrize(
    "time",
    [
        "2026-03-01T12:00:07.123456+01:00",
        "2026/3/1 12:00:07",
        "01.03.2026 12:00",
        "3/1/26 1:05:07 PM",
        "01-Mar-2026 12:00:07,250",
        "Sun, 01 Mar 2026 12:00:07 GMT",
        "Mar 1, 2026",
        "2026年3月1日 12:00:07",
        "12:00:07.5",
    ],
)
def test_a_time_is_searched_only_under_a_header_that_matters(time, rows):
    values = pa.array([time] * rows + [f"born {time}"])
    assert searchable(values, plain_numbers=False) == [f"born {time}"]
    assert time in searchable(values, plain_numbers=True)


def test_dates_of_birth_are_still_found_by_their_header(patterns):
    dates = [f"{1 + row % 28:02}.03.{1930 + row % 70}" for row in range(ROWS)]
    assert len(hits(patterns, dates, "date_of_birth")) == ROWS


@pytest.mark.parametrize("make", GENERATED.values(), ids=GENERATED)
def test_of_generated_names_only_a_few_are_searched(patterns, make):
    values = [make(row) for row in range(ROWS)]
    assert len(searchable(pa.array(values), plain_numbers=False, are_clean=lambda _: True)) <= 16
    assert hits(patterns, values) == []


def test_every_identifier_is_found_among_generated_names(patterns):
    planted = [text for _, text, _ in examples()]
    planted += ["uploads/13912345678.png", "uploads/4556737586899855.png"]
    values = [GENERATED["uuid"](row) for row in range(12 * len(planted))] + planted
    first = len(values) - len(planted)
    alone = [(first + row, rule, value) for row, rule, value in hits(patterns, planted)]
    assert hits(patterns, values) == alone and len(alone) > len(EXAMPLES)


@pytest.mark.parametrize(
    "make",
    [
        lambda row: f"scans/mrn_{4471902 + row}.dcm",
        lambda row: f"passport_no={1712345678 + row}",
        lambda row: f"calls/{17712345678 + 1_000_003 * row}.wav",
    ],
)
def test_where_the_form_itself_is_personal_every_row_is_found(patterns, make):
    found = hits(patterns, [make(row) for row in range(ROWS)])
    assert {line for line, _, _ in found} == set(range(ROWS))


def test_one_public_address_is_found_among_private_ones_of_its_form(patterns):
    private = [f"10.{100 + row // 100}.{100 + row % 100}.142" for row in range(ROWS)]
    found = hits(patterns, [*private, "84.119.203.142"], "source")
    assert found == [(ROWS, "IP_ADDRESS", "84.119.203.142")]


def test_allowed_values_do_not_vouch_for_others_of_their_form():
    numbers = [str(4471902 + row) for row in range(ROWS)]
    found = hits(without_names(allow=numbers[:20]), [f"mrn_{number}" for number in numbers])
    assert [value for _, _, value in found] == numbers[20:]

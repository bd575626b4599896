"""Whatever is planted in a file reaches the detectors, however deep it is wrapped."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.containers import PICTURE_PLACES, TEXT_PLACES, WRAPPERS

ADDRESS = "marta.vogel@klinik-nord.de"
IDENTIFIERS = [
    ADDRESS,
    "+49 30 90182044",
    "Jürgen Öztürk",
    "110105190001011231",
    "患者张伟住北京市",
]
PIXELS = np.random.default_rng(0).integers(0, 256, (20, 28, 3), np.uint8)

wrappings = st.lists(st.sampled_from(sorted(WRAPPERS)), max_size=3)


def wrapped(file, wrappers):
    for wrapper in wrappers:
        file = WRAPPERS[wrapper](*file)
    return file


def has_pixels(found):
    return any(PIXELS.tobytes() in array.astype(np.uint8).tobytes() for array in found.arrays)


@pytest.mark.parametrize("place", TEXT_PLACES)
def test_text_reaches_the_detectors_from_every_place(contents, place):
    for identifier in IDENTIFIERS:
        found = contents(*TEXT_PLACES[place](identifier))
        assert found.holding(identifier)
        assert not found.reasons


@pytest.mark.parametrize("place", TEXT_PLACES)
def test_the_content_tells_the_format_when_the_name_misleads(contents, place):
    _, data = TEXT_PLACES[place](ADDRESS)
    for name in ("no-extension", "照片.JPG"):
        found = contents(name, data)
        assert found.holding(ADDRESS)
        assert not found.reasons


@pytest.mark.parametrize("place", PICTURE_PLACES)
def test_pixels_reach_the_detectors_from_every_place(contents, place):
    found = contents(*PICTURE_PLACES[place](PIXELS))
    assert has_pixels(found)
    assert not found.reasons


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_format_is_read_inside_every_container(contents, wrapper):
    for place, write in TEXT_PLACES.items():
        found = contents(*WRAPPERS[wrapper](*write(ADDRESS)))
        assert found.holding(ADDRESS) and not found.reasons, place


@settings(max_examples=300)
@given(st.sampled_from(sorted(TEXT_PLACES)), st.sampled_from(IDENTIFIERS), wrappings)
def test_text_reaches_the_detectors_through_any_nesting(contents, place, identifier, wrappers):
    found = contents(*wrapped(TEXT_PLACES[place](identifier), wrappers))
    assert found.holding(identifier)
    assert not found.reasons
    assert identifier not in repr(found.items)


@settings(max_examples=100)
@given(st.sampled_from(sorted(PICTURE_PLACES)), wrappings)
def test_pixels_reach_the_detectors_through_any_nesting(contents, place, wrappers):
    found = contents(*wrapped(PICTURE_PLACES[place](PIXELS), wrappers))
    assert has_pixels(found)
    assert not found.reasons


@pytest.mark.parametrize("place", TEXT_PLACES)
def test_text_after_the_end_of_any_file_is_read_or_the_file_is_not_scanned(contents, place):
    name, data = TEXT_PLACES[place]("nothing here")
    encoding = next((wide for wide in ("utf-32", "utf-16") if data.startswith("".encode(wide))), "")
    found = contents(
        name, data + f"\n{ADDRESS}\n".encode(f"{encoding}-le" if encoding else "utf-8")
    )
    assert found.holding(ADDRESS) or found.reasons


@pytest.mark.parametrize("place", TEXT_PLACES)
def test_damage_never_hides_text_that_is_still_in_the_file(contents, place):
    name, data = TEXT_PLACES[place](ADDRESS)
    random = np.random.default_rng(1)
    for position in random.integers(0, len(data), 6):
        zeroed = data[:position] + b"\0" + data[position + 1 :]
        for damaged in (data[:position], zeroed):
            found = contents(name, damaged)
            assert ADDRESS not in "".join(found.reasons)
            if ADDRESS.encode() in damaged:
                assert found.holding("vogel@klinik") or found.reasons

"""Number plates among the lines of text that were read from a picture.

Signs and products carry codes like a plate's, so the less distinctive a text is, the more it needs
around it: a plate's colours and edges, Europe's blue band, or a vehicle.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import cv2
import numpy as np

from trtguard.formats.items import Location
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.pictures import plate_formats
from trtguard.scan.detectors.pictures.classifier import classify
from trtguard.scan.detectors.pictures.ocr import Line, extent
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats, bounds, overlap, resized
from trtguard.scan.detectors.pictures.plate_formats import Likeness
from trtguard.scan.detectors.pictures.plate_panel import Panel, panel_of

RULES = ("LICENSE_PLATE", "CN_LICENSE_PLATE")

_SHAPES = (3.2, 6.5)  # A European plate is 4.7 times as wide as it is high.
# ImageNet's cars, lorries, buses and scooters, and a car's grille, mirror and wheel.
VEHICLES = [407, 436, 468, 475, 479, 511, 555, 569, 581, 609, 627, 654, 656, 661, 665, 670, 675]
VEHICLES += [717, 734, 751, 757, 779, 803, 817, 864, 866, 867, 874]
_LIKELY_VEHICLE, _VIEW_SIDE = 0.3, 160
_LONGEST_PART = 6  # Characters in one half of a plate that was read as two lines.


def find_plates(
    rgb: Bytes, lines: Sequence[Line], at: Location, *, offline: bool, any_order: bool
) -> Iterator[Hit]:
    found: list[Hit] = []
    for text, parts in _candidates(lines):
        box = bounds(np.concatenate(parts), rgb.shape)
        if any(overlap(box, hit.box) for hit in found):
            continue
        for view in (rgb, rgb[..., ::-1]) if any_order else (rgb,):
            if rule := _rule(plate_formats.normalised(text), view, parts, offline):
                found.append(Hit(rule, 0.8, at, text, box))
                yield found[-1]
                break


def _candidates(lines: Sequence[Line]) -> Iterator[tuple[str, list[Floats]]]:
    """Each line, and then each pair that may be a plate with two rows or with a wide gap."""
    yield from ((line.text, [line.corners]) for line in lines)
    short = [
        line for line in lines if 0 < len(plate_formats.normalised(line.text)) <= _LONGEST_PART
    ]
    for first, second in permutations(short, 2):
        if _follows(first.corners, second.corners):
            yield f"{first.text} {second.text}", [first.corners, second.corners]


def _follows(first: Floats, second: Floats) -> bool:
    """Whether the second line is of the first one's size, and right after or below it."""
    height = extent(first)[1]
    if np.abs(first[0] - second[0]).max() > 6 * height:
        return False
    is_after = np.linalg.norm(first[1:3].mean(axis=0) - second[[0, 3]].mean(axis=0)) < 0.7 * height
    is_below = np.linalg.norm(first[2:].mean(axis=0) - second[:2].mean(axis=0)) < 0.6 * height
    return bool(is_after or is_below) and 0.6 < extent(second)[1] / height < 1.9


def _rule(text: str, rgb: Bytes, parts: list[Floats], offline: bool) -> str | None:
    """The rule that a normalised text falls under, if it is a plate's."""
    if plate_formats.is_chinese(text):
        return "CN_LICENSE_PLATE"
    corners = max(parts, key=extent)
    if len(parts) > 1 and _is_one_row(*parts):
        corners = np.array([parts[0][0], parts[1][1], parts[1][2], parts[0][3]])
    candidate = _Candidate(text, plate_formats.likeness(text), rgb, corners, offline)
    if candidate.has_blue_band():
        return "LICENSE_PLATE"
    if candidate.is_misread_chinese():
        return "CN_LICENSE_PLATE"
    return "LICENSE_PLATE" if candidate.is_european() else None


@dataclass
class _Candidate:
    """A text that may be a plate's. Its surroundings are looked at last, as that is slow."""

    text: str = field(repr=False)
    likeness: Likeness
    rgb: Bytes
    corners: Floats
    offline: bool

    def has_blue_band(self) -> bool:
        """Whether it has Europe's band, and enough else to show that this is no blue sign."""
        if not self.likeness or not self._panel.has_blue_band:
            return False
        is_code, has_colours = self.likeness > Likeness.WORD, self._panel.has_european_colours
        if is_code and has_colours:
            return True
        is_possible = has_colours or (is_code and not self._panel.has_chinese_colours)
        return is_possible and self._is_on_vehicle

    def is_misread_chinese(self) -> bool:
        """Whether it is a Chinese plate whose province was not read."""
        text = self.text
        if not plate_formats.may_be_chinese(text):
            return False
        # Dutch and British plates are yellow too, but have no gap after their first letter.
        if self._is_dark_on_light_code and text[1] != " ":
            return False
        has_gap = bool(re.fullmatch(r"\w?[A-Z] \w{5,6}", text)) or not text.isascii()
        if self._panel.has_chinese_colours:
            is_crop = extent(self.corners)[0] > 0.7 * max(self.rgb.shape)
            return is_crop or (has_gap and bool(self._panel.shape)) or self._is_on_vehicle
        # By night or in grey, only its light letters are left of a blue plate's colours.
        has_layout = has_gap or (self.likeness is Likeness.CODE and len(text) == 7)
        has_letter = bool(re.search("[A-Z]", text))
        return has_layout and has_letter and not self._panel.has_dark_ink and self._is_on_vehicle

    def is_european(self) -> bool:
        """Whether it is a plate with no blue band to be seen."""
        is_distinctive = self.likeness is Likeness.DISTINCTIVE
        if not self._is_dark_on_light_code:
            return is_distinctive and self._is_on_vehicle
        shape = self._panel.shape if self.likeness > Likeness.CODE else None
        has_edges = shape is not None and (is_distinctive or _SHAPES[0] < shape < _SHAPES[1])
        return has_edges or self._is_on_vehicle

    @property
    def _is_dark_on_light_code(self) -> bool:
        return self.likeness > Likeness.WORD and self._panel.has_european_colours

    @cached_property
    def _panel(self) -> Panel:
        return panel_of(self.rgb, self.corners)

    @cached_property
    def _is_on_vehicle(self) -> bool:
        return _is_on_vehicle(self.rgb, self.corners, self.offline)


def _is_one_row(first: Floats, second: Floats) -> bool:
    return bool(np.linalg.norm(first[1] - second[0]) < np.linalg.norm(first[3] - second[0]))


def _is_on_vehicle(rgb: Bytes, corners: Floats, offline: bool) -> bool:
    """Whether a view of about a car's width around the line, or a wider one, shows a vehicle."""
    length, height = extent(corners)
    centre = corners.mean(axis=0) + (corners[0] - corners[3]) / height * length / 2
    # The quarter turns, anticlockwise, that make the line level.
    across, down = corners[1] - corners[0]
    turns = round(float(np.arctan2(down, across)) / (np.pi / 2))
    for reach in (2.2 * length, 4 * length):
        left, top, right, bottom = bounds(centre + np.array([[-reach], [reach]]), rgb.shape)
        around = np.ascontiguousarray(np.rot90(rgb[top:bottom, left:right], turns))
        view = cv2.resize(resized(around, _VIEW_SIDE / min(around.shape[:2])), (_VIEW_SIDE,) * 2)
        if classify(np.asarray(view), offline=offline)[VEHICLES].sum() > _LIKELY_VEHICLE:
            return True
    return False

"""Finding human faces: YuNet proposes them in four rotations, and a close-up confirms each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from trtguard.formats.items import Location
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.pictures.classifier import classify
from trtguard.scan.detectors.pictures.pixels import Bytes, bounds, is_grey, resized, tiles
from trtguard.scan.detectors.pictures.yunet import Proposal, YuNet, load_yunet

# YuNet sees faces of 10 to 300 pixels. These are the longest sides that a picture is tried at.
_UPRIGHT_SIDE, _TURNED_SIDE, _LARGEST_SIDE, _CROP_SIDE = 640, 384, 2560, 96
_MOST_ENLARGED = 1.3
_UPRIGHT_LEAST, _TURNED_LEAST = 0.3, 0.45
_LIKELY, _CERTAIN = 0.72, 0.86  # Between these scores, the face may be a dog's or a monkey's.
_LIKELY_TURNED = 0.78  # Higher, as rotated faces are rare and rotations add false alarms.
_STRONG, _STRONG_CROP = 0.78, 0.68
# Beside a found face, the scrubber takes this score, in the picture enlarged up to these limits.
_COMPANION, _CROWD_ENLARGED, _CROWD_SIDE = 0.45, 2.5, 4096
_SMALLEST_ANIMAL = 16  # The classifier needs pixels, and small animals do not pass for people.
_SMALLEST = 9  # In pixels. A smaller face identifies nobody.
_NARROWEST = 6  # The width of the smallest face.
_LONGEST_CROP = 8  # In short sides. A longer picture is a strip, and not one face with its margin.
_STRIP_ENLARGED = 2.0
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_GREY = (114, 114, 114)
# ImageNet's animals and its teddy bear, but for the fish that anglers hold up to their faces.
_ANIMALS = [*range(1, 389), 850]


def find_faces(
    rgb: Bytes, at: Location, *, offline: bool, any_order: bool, thorough: bool = False
) -> Iterator[Hit]:
    """With `thorough`, a picture with one face is searched again for small and doubtful ones."""
    if min(rgb.shape[:2]) < _NARROWEST:
        return
    yunet = load_yunet(offline=offline)
    proposals = [(proposal, rgb) for proposal in _proposals(yunet, rgb)]
    if any_order and not is_grey(rgb):
        swapped = np.ascontiguousarray(rgb[..., ::-1])
        proposals += [(proposal, swapped) for proposal in _proposals(yunet, swapped)]
    found: list[Proposal] = []
    for proposal, source in sorted(proposals, key=lambda pair: -pair[0].score):
        if proposal.size < _SMALLEST or any(_is_at(proposal, f.x, f.y, f.size) for f in found):
            continue
        score = _confirm(yunet, source, proposal, offline)
        if score is None:
            continue
        found.append(proposal)
        shown = source
        yield _hit(proposal, score, at, rgb)
    if thorough and found:
        turns = tuple({face.turn for face in found})
        closer = _propose(yunet, shown, min(_CROWD_ENLARGED, _CROWD_SIDE / max(rgb.shape)), turns)
        others = [*closer, *(proposal for proposal, _ in proposals if proposal.turn in turns)]
        for other in sorted(others, key=lambda proposal: -proposal.score):
            is_new = not any(_is_at(other, f.x, f.y, f.size) for f in found)
            if is_new and _may_be_companion(yunet, shown, other, found):
                found.append(other)
                yield _hit(other, other.score, at, rgb)


def _may_be_companion(yunet: YuNet, rgb: Bytes, face: Proposal, found: list[Proposal]) -> bool:
    """Whether a proposal is likely enough in a picture that is known to show people."""
    if face.size > 2 * max(other.size for other in found):  # A large face would have been clear.
        return False
    return face.score >= _COMPANION or _score_up_close(yunet, rgb, face) > 0


def _hit(face: Proposal, score: float, at: Location, rgb: Bytes) -> Hit:
    reach = np.array([[-0.65], [0.65]]) * face.size  # YuNet's box leaves out the hair.
    return Hit(
        "FACE", round(score, 2), at, box=bounds(reach + np.array([face.x, face.y]), rgb.shape)
    )


def _proposals(yunet: YuNet, rgb: Bytes) -> Iterator[Proposal]:
    long, short = max(rgb.shape[:2]), min(rgb.shape[:2])
    # A panorama or a strip of pictures is scaled by its short side.
    side = min(long, 2 * short)
    upright = min(_UPRIGHT_SIDE / side, _MOST_ENLARGED)
    turned = min(_TURNED_SIDE / side, _MOST_ENLARGED)
    if side > _CROP_SIDE / _MOST_ENLARGED:
        yield from _propose(yunet, rgb, upright, turns=(0,))
        yield from _propose(yunet, rgb, turned, turns=(1, 2, 3))
    if side > 1.5 * _UPRIGHT_SIDE:
        yield from _propose(yunet, rgb, min(1, _LARGEST_SIDE / side), turns=(0,))
    # A face that fills the picture is found only with a margin around it.
    crop = _CROP_SIDE / side
    if long > _LONGEST_CROP * short:  # Or a thin strip would be enlarged to gigabytes.
        crop = min(crop, _STRIP_ENLARGED)
    yield from _propose(yunet, rgb, crop, turns=(0, 1, 2, 3), margin=16)


def _propose(
    yunet: YuNet, rgb: Bytes, scale: float, turns: tuple[int, ...], margin: int = 0
) -> Iterator[Proposal]:
    view = resized(rgb, scale)
    if margin:
        view = np.pad(view, ((margin,) * 2, (margin,) * 2, (0, 0)), constant_values=_GREY[0])
    for left, top, right, bottom in tiles((0, 0, view.shape[1], view.shape[0]), 1280, 96):
        upright = view[top:bottom, left:right]
        for turn in turns:
            tile = cast(Bytes, cv2.rotate(upright, _ROTATIONS[turn])) if turn else upright
            for p in yunet.propose(tile, _TURNED_LEAST if turn else _UPRIGHT_LEAST):
                x, y, (height, width) = p.x, p.y, tile.shape[:2]
                for _ in range(turn):
                    x, y, height, width = height - y, x, width, height
                x, y = (x + left - margin) / scale, (y + top - margin) / scale
                yield replace(p, x=x, y=y, size=p.size / scale, turn=turn)


def _confirm(yunet: YuNet, rgb: Bytes, face: Proposal, offline: bool) -> float | None:
    """The confidence that a proposal is a person's face, or None if it is not one."""
    close = _score_up_close(yunet, rgb, face)
    score = 0.8 * close + 0.2 * face.score
    animal = _animal_probabilities(rgb, face, offline)  # Lazy: most faces need no classifier.
    can_classify = face.size >= _SMALLEST_ANIMAL
    if min(close, score) >= (_LIKELY_TURNED if face.turn else _LIKELY):
        is_doubtful = score < _CERTAIN and can_classify
        if is_doubtful and all(p > 0.5 for p in animal):
            return None
        return score
    # A profile, a face under a hat and a tight crop score well as a whole and badly up close.
    is_crop = face.size > 0.7 * max(rgb.shape[:2])
    is_strong = face.score >= (_STRONG_CROP if is_crop else _STRONG) and can_classify
    if is_strong and not face.turn and all(p < 0.3 for p in animal):
        return _LIKELY
    return None


def _score_up_close(yunet: YuNet, rgb: Bytes, proposal: Proposal) -> float:
    """The mean score of close-ups at two sizes, mirrored and not, which false alarms fail."""
    scores: list[float] = []
    for size, side in ((40, 96), (64, 128)):
        view = _close_up(rgb, proposal, size, side)
        for seen in (view, view[:, ::-1]):
            same = (p for p in yunet.propose(seen, 0.3) if _is_at(p, side / 2, side / 2, size))
            scores.append(max((p.score for p in same), default=0.0))
            if scores[-1] < 0.45:
                return 0.0
    return float(np.mean(scores))


def _animal_probabilities(rgb: Bytes, face: Proposal, offline: bool) -> Iterator[float]:
    """The probability of an animal in a close view, and in a wider one that may show a pet."""
    for size in (64, 40):
        yield float(classify(_close_up(rgb, face, size, 128), offline=offline)[_ANIMALS].sum())


def _close_up(rgb: Bytes, face: Proposal, size: int, side: int) -> Bytes:
    """A square of `side` pixels with the face upright in its middle, `size` pixels large."""
    centre, scale = np.array([face.x, face.y]), size / face.size
    left, top, right, bottom = bounds(centre + np.array([[-1], [1]]) * side / scale, rgb.shape)
    if left >= right or top >= bottom:
        return np.zeros((side, side, 3), np.uint8)
    shrink = min(1, scale)  # Warping alone would alias.
    around = resized(rgb[top:bottom, left:right], shrink)
    centre = (centre - (left, top)) * shrink
    matrix = cv2.getRotationMatrix2D(centre.tolist(), 90 * face.turn, scale / shrink)
    matrix[:, 2] += side / 2 - centre
    return cast(Bytes, cv2.warpAffine(around, matrix, (side, side), borderValue=_GREY))


def _is_at(proposal: Proposal, x: float, y: float, size: float) -> bool:
    is_near = max(abs(proposal.x - x), abs(proposal.y - y)) < 0.4 * size
    return is_near and size / 2 < proposal.size < size * 2

"""Lifting a pure white or black caption off a busy background, where the OCR models lose it."""

import cv2
import numpy as np

from trtguard.scan.detectors.interface import Box
from trtguard.scan.detectors.pictures.pixels import Bytes

_PURE = 225  # Ink is at least this white, or as black.
_INK_SHARE = (0.015, 0.3)  # Of a caption's box. More is a white or black ground.
_FADE = (np.linspace(0, 1, 256) ** 4 * 255).astype(np.uint8)


def lifted(rgb: Bytes, box: Box) -> Bytes | None:
    """The picture with all but the ink faded to black, or None if the box has no such ink."""
    left, top, right, bottom = box
    red, green, blue = cv2.split(rgb)
    whiteness = np.minimum(np.minimum(red, green), blue)
    blackness = ~np.maximum(np.maximum(red, green), blue)
    best, most = None, 0.0
    for purity in (whiteness, blackness):
        is_ink = purity[top:bottom, left:right] >= _PURE
        # A caption's ink runs the length of its box, and highlights and shadows do not.
        spread = float(np.mean([part.any() for part in np.array_split(is_ink, 12, axis=1)]))
        spread += float(is_ink.any(axis=0).mean())
        if _INK_SHARE[0] < is_ink.mean() < _INK_SHARE[1] and spread > max(most, 0.9):
            best, most = purity, spread
    if best is None:
        return None
    return np.asarray(cv2.cvtColor(_FADE[best], cv2.COLOR_GRAY2RGB), np.uint8)

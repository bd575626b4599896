"""Human faces."""

from dataclasses import dataclass

import numpy as np

from trtguard.scan.hits import Box
from trtguard.scan.pictures.pixels import Bytes, bounds, resized
from trtguard.scan.pictures.yunet import load_yunet


@dataclass(frozen=True, slots=True)
class Face:
    box: Box
    confidence: float


def find_faces(rgb: Bytes, *, offline: bool, threads: int, any_order: bool = False) -> list[Face]:
    scale = min(1, 960 / max(rgb.shape))
    return [
        Face(bounds((np.array([[-1], [1]]) * p.size / 2 + (p.x, p.y)) / scale, rgb.shape), p.score)
        for p in load_yunet(offline=offline, threads=threads).propose(resized(rgb, scale), 0.85)
    ]

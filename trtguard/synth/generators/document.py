"""Pages of made-up writing. The glyphs are random strokes, which need no font and spell nothing."""

import cv2
import numpy as np

from trtguard.synth.generators.photo import photo
from trtguard.synth.generators.textures import Pixels

_GLYPHS = 40
_CELL = 32


def document(random: np.random.Generator, height: int, width: int) -> Pixels:
    page = np.empty((height, width, 3), np.uint8)
    page[:] = random.integers(205, 246) + random.integers(0, 10, 3)
    style = random.random()
    if style < 0.2:  # Writing in a scene, as on a sign or a package.
        page = photo(random, height, width) // 2 + np.uint8(127)
    alphabet = _alphabet(random, square=random.random() < 0.4)
    body = min(int(random.integers(11, 30)), height)
    if height <= 64:  # One line, as a recogniser takes.
        body = max(1, int(height * random.uniform(0.6, 0.95)))
    top = int(random.uniform(0, min(height - body, height / 10)))
    margin = int(width * random.uniform(0.01, 0.1))
    while top + body <= height:
        top += _block(random, page[top:, margin : width - margin], alphabet, body)
    if style > 0.9:
        page = np.uint8(255) - page
    grain = random.integers(0, int(random.integers(1, 12)), (height, width, 1), np.uint8)
    return np.asarray(cv2.GaussianBlur(np.maximum(page, grain) - grain, (3, 3), 0.6), np.uint8)


def _block(random: np.random.Generator, area: Pixels, alphabet: list[Pixels], body: int) -> int:
    """Draw a heading, line, rule or figure at the top of an area, and return its height."""
    height, width = area.shape[:2]
    kind = random.random() if height > 3 * body else 1
    if kind < 0.04:
        tall, wide = min(height, 6 * body), max(1, int(width * random.uniform(0.3, 1)))
        area[:tall, :wide] = photo(random, tall, wide)
        return tall + body
    if kind < 0.12:
        area[: 1 + body // 16] //= 3
        return body
    size = min(height, 2 * body if kind < 0.22 else body)
    length = max(1, int(width * min(1, random.uniform(0.15, 1.6))))
    strip, used = [], 0
    while used * size < length * _CELL:
        word = [alphabet[i] for i in random.integers(_GLYPHS, size=random.integers(2, 10))]
        gap = _CELL * 4 if random.random() < 0.08 else _CELL // 3
        strip += [*word, np.zeros((_CELL, gap), np.uint8)]
        used += sum(glyph.shape[1] for glyph in word) + gap
    line = cv2.GaussianBlur(np.hstack(strip)[:, : max(1, length * _CELL // size)], (3, 3), 0)
    cover = cv2.resize(line, (length, size), interpolation=cv2.INTER_LINEAR_EXACT)
    ink = random.integers(0, 50, 3) if random.random() < 0.85 else random.integers(0, 190, 3)
    share, under = cover.astype(np.int32)[..., None], area[:size, :length]
    under[:] = (under * (255 - share) + ink * share) // 255
    return int(size * random.uniform(1.15, 2)) + 1


def _alphabet(random: np.random.Generator, *, square: bool) -> list[Pixels]:
    """Glyphs like Latin letters, or square and dense like Chinese characters."""
    weight = int(random.integers(2, 4))
    glyphs = []
    for _ in range(_GLYPHS):
        wide = _CELL if square else int(random.integers(12, 21))
        glyph = np.zeros((_CELL, wide), np.uint8)
        xs = (4, 10, 16, 22, 28) if square else (3, wide // 2, wide - 4)
        ys = xs if square else (int(random.choice((4, 11, 11))), 18, 25)
        for _ in range(random.integers(5, 10) if square else random.integers(2, 4)):
            x, y = int(random.choice(xs)), int(random.choice(ys))
            other_x, other_y = int(random.choice(xs)), int(random.choice(ys))
            stroke = random.integers(3 if square else 4)
            if stroke == 3:
                end = int(random.choice((200, 290, 360)))
                cv2.ellipse(glyph, (wide // 2, 18), (wide // 2 - 3, 7), 0, 0, end, 255, weight)
            elif stroke == 2:
                cv2.line(glyph, (x, y), (other_x, other_y), 255, weight)
            elif stroke:
                cv2.line(glyph, (xs[0], y), (max(other_x, xs[1]), y), 255, weight)
            else:
                cv2.line(glyph, (x, ys[0]), (x, ys[-1]), 255, weight)
        glyphs.append(glyph)
    return glyphs

"""Invented captions, signs and number plates, and painting them on a picture."""

import random
import re
import string
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from faker import Faker
from PIL import Image, ImageDraw, ImageFont

_NO_LETTERS = re.compile(r"Emoji|Symbol|Math|D050000L|Hairline|Thin")
_CHINESE = re.compile(r"CJK|wqy|ukai")
_KINDS = ("name", "name", "email", "phone_number", "ssn", "date", "street_address", "sentence")
_INKS = [(255,) * 3, (0,) * 3] * 3 + [(255, 255, 0), (255, 0, 0), (0, 255, 0), (255, 140, 0)]
_DARK, _LIGHT = (20, 20, 20), (235, 235, 235)
_PLATE_COLOURS = [  # The ink and the ground.
    *[(_DARK, _LIGHT)] * 4,
    *[(_LIGHT, (20, 60, 190))] * 3,
    (_DARK, (240, 200, 20)),
    (_DARK, (130, 220, 150)),
    (_LIGHT, _DARK),
]


@dataclass(frozen=True)
class Lettering:
    mask: np.ndarray  # How much of each pixel the ink covers.
    is_plate: bool


def letterings(fonts: Path, count: int) -> list[Lettering]:
    """Lines of 8 to 48 pixels. Each folder of fonts is used as often as any other."""
    families: dict[bool, dict[Path, list[Path]]] = {False: {}, True: {}}
    for file in sorted(fonts.rglob("*.[ot]t[fc]")):
        if not _NO_LETTERS.search(file.name):
            families[bool(_CHINESE.search(file.name))].setdefault(file.parent, []).append(file)
    european = [Faker(locale) for locale in ("en_US", "de_DE", "fr_FR", "it_IT", "es_ES", "nl_NL")]
    chinese, made = Faker("zh_CN"), []
    for _ in range(count):
        is_chinese, is_plate = random.random() < 0.25, random.random() < 0.2
        fake = chinese if is_chinese else random.choice(european)
        text = fake.license_plate() if is_plate else _caption(fake)
        size = max(round(8 * 6 ** (random.random() ** 1.5)), 11 if is_chinese or is_plate else 8)
        file = random.choice(random.choice(list(families[is_chinese].values())))
        font = ImageFont.truetype(file, size)
        is_plain = not is_chinese and not is_plate
        if is_plain and random.random() < 0.12:
            font = random.choice([ImageFont.load_default(size), ImageFont.load_default_imagefont()])
            text = text.encode("ascii", "replace").decode()
        is_stroked = is_plain and random.random() < 0.08
        image = _stroked(text, max(size, 10)) if is_stroked else _typeset(text, font, size)
        if box := image.getbbox():
            image = image.crop(box)
            squeeze = random.uniform(0.55, 1.1) if is_plate else random.uniform(0.7, 1.3)
            width = round(image.width * (squeeze if is_plate or random.random() < 0.4 else 1))
            made.append(Lettering(np.array(image.resize((max(width, 1), image.height))), is_plate))
    return made


def paragraphs(lines: list[Lettering], count: int) -> list[Lettering]:
    """Blocks of small lines set close together, as in the corner of a scan or on a page."""
    by_height: dict[int, list[np.ndarray]] = {}
    for line in lines:
        if not line.is_plate and len(line.mask) <= 20 and line.mask.shape[1] >= 36:
            by_height.setdefault(len(line.mask) // 3, []).append(line.mask)
    made = []
    for _ in range(count):
        alike = random.choices(list(by_height.values()), list(map(len, by_height.values())))[0]
        gap = random.randint(1, 7)
        rows = random.choices(alike, k=min(random.randint(2, 6), 90 // (len(alike[0]) + gap)))
        width = min(row.shape[1] for row in rows)
        block = np.vstack([np.pad(row[:, :width], ((0, gap), (0, 0))) for row in rows])
        made.append(Lettering(block[:-gap], is_plate=False))
    return made


def paint(rgb: np.ndarray, label: np.ndarray, lettering: Lettering) -> None:
    """Paint a line at a random free place of a square picture, and mark its box in `label`."""
    side, (height, width) = len(rgb), lettering.mask.shape
    is_askew = random.random() < (0.7 if lettering.is_plate else 0.2)
    angle = random.gauss(0, 14) if is_askew else 0
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    matrix[0, 1] += random.gauss(0, 0.2) if is_askew else 0
    left = random.randint(min(40 - width, 0), side - 40)
    matrix[:, 2] += left, random.randint(-height // 4, side - height * 3 // 4)
    cover = cv2.warpAffine(lettering.mask, matrix, (side, side)) / np.float32(255)
    box = cv2.warpAffine(np.full_like(lettering.mask, 255), matrix, (side, side))
    inside = box > 127
    if not inside.any() or label[inside].any():
        return
    if lettering.is_plate or random.random() < 0.15:
        ink = _paint_panel(rgb, label, box, height, lettering.is_plate)
    else:
        ink = _legible_ink(rgb[inside])
        if random.random() < 0.08:  # An outline, as subtitles have.
            rgb += cv2.dilate(cover, np.ones((3, 3)))[..., None] * (255 - ink - rgb)
    rgb += cover[..., None] * (ink - rgb)
    label[inside] = 255


def _paint_panel(
    rgb: np.ndarray, label: np.ndarray, box: np.ndarray, height: int, is_plate: bool
) -> np.ndarray:
    """Paint a plate or a sign behind the box, and return the ink that goes on it."""
    if is_plate:
        ink, ground = np.float32(random.choice(_PLATE_COLOURS)) * random.uniform(0.45, 1.08)
        ink += (ground - ink) * random.uniform(0, 0.45)  # Dirt and glare.
    else:
        ground = np.float32(list(random.randbytes(3)))
        ink = _legible_ink(ground[None])
    margin = 2 * round(height * random.uniform(0.08, 0.35)) + 1
    rim = [(margin + random.choice([2, 4]), ink)] if random.random() < 0.6 else []
    for reach, colour in [*rim, (margin, ground)]:
        panel = cv2.dilate(box, np.ones((reach, reach + height // 2))) * (label == 0)
        rgb += panel[..., None] / np.float32(255) * (colour - rgb)
    return ink


def _legible_ink(ground: np.ndarray) -> np.ndarray:
    """A colour that stands out from these pixels, and the more so if they are busy."""
    mean, least = ground.mean(axis=0), min(35 + ground.std(axis=0).mean(), 90)
    inks = [*random.sample(_INKS, 3), (random.randrange(256),) * 3, tuple(random.randbytes(3))]
    random.shuffle(inks)
    legible = (ink for ink in np.float32(inks) if abs((ink - mean).mean()) > least)
    return next(legible, np.float32([0 if mean.mean() > 127 else 255] * 3))


def _caption(fake: Faker) -> str:
    if random.random() < 0.03:  # A passport's machine-readable zone.
        return "".join(random.choices(string.ascii_uppercase + string.digits + "<" * 12, k=20))
    text = getattr(fake, random.choice(_KINDS))()[:20].replace("\n", " ")
    return text.upper() if random.random() < 0.35 else text


def _typeset(text: str, font: ImageFont.ImageFont, size: int) -> Image.Image:
    image = Image.new("L", (22 * max(size, 12), 3 * max(size, 12)))
    draw = ImageDraw.Draw(image)
    draw.fontmode = "1" if random.random() < 0.08 else "L"
    draw.text((2, 2), text, 255, font)
    return image


def _stroked(text: str, size: int) -> Image.Image:
    """A caption in one of OpenCV's fonts, which many programs burn into pictures."""
    mask = np.zeros((3 * size, 22 * size), np.uint8)
    font, thickness = random.randrange(5), random.randint(1, 1 + size // 16)
    cv2.putText(mask, text, (2, 2 * size), font, size / 28, 255, thickness)
    return Image.fromarray(mask)

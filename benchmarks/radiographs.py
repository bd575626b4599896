"""X-ray-like pictures with a scanner's marks in the corners, and invented patients' lines."""

import random
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
from faker import Faker
from PIL import Image, ImageDraw, ImageFilter, ImageFont

_LOCALES = ("en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL")
_FAKE = Faker(_LOCALES)
_MARKS = [
    *("L", "R", "PORTABLE AP SUPINE", "CHEST PA ERECT", "120 kV 3.2 mAs", "W 2048 L 1024"),
    *("SE 3 IM 12", "Thorax p.a. stehend", "LEFT HAND OBLIQUE\n14.03.2021", "EI 412 DI 0.3"),
    *("CITY GENERAL HOSPITAL\n2019-11-02 08:41", "Zoom 100%", "SID 180 CM GRID IN"),
]
# Each takes a family name, a given name and a date of birth.
_LINES: list[Callable[..., str]] = [
    lambda family, given, born: f"{family} {given} {born:%d.%m.%Y}".upper(),
    lambda family, given, born: f"{family} {given} [{random.choice('MF')}] {born:%d.%m.%Y}".upper(),
    lambda family, given, born: f"{family}^{given}".upper(),
    lambda family, given, born: f"{family}, {given}\n*{born:%d.%m.%Y}",
    lambda family, given, born: f"{family}, {given}\n{born:%Y-%m-%d} F".upper(),
    lambda family, given, born: f"{given} {family}\nDOB: {born:%m/%d/%Y}",
    lambda family, given, born: f"{family} {given} M {random.randint(18, 89):03}Y".upper(),
    lambda family, given, born: f"{given} {family}".upper(),
    lambda family, given, born: f"Patient ID: {random.randrange(10**6, 10**8)}",
    lambda family, given, born: f"Name: {given} {family}",
]


def write(folder: Path, index: int, *, is_named: bool) -> Path:
    """A grey picture of 512 to 2,000 pixels, with letters of 1% to 2.5% of its side."""
    side = random.choice([512, 1024, 2000])
    picture = _chest(side)
    texts = random.sample(_MARKS, 3)
    if is_named:
        fake = _FAKE[random.choice(_LOCALES)]
        born = fake.date_between_dates(*(np.datetime64(year).item() for year in ("1930", "2015")))
        texts[0] = _LINES[index % len(_LINES)](fake.last_name(), fake.first_name(), born)
    font = ImageFont.load_default(max(11, round(side * random.uniform(0.01, 0.025))))
    draw, ink = ImageDraw.Draw(picture), random.choice([255, 255, 200])
    for text, (x, y) in zip(texts, random.sample([(0, 0), (1, 0), (0, 1), (1, 1)], 3), strict=True):
        # Scanners, like Pillow's own font, mostly have no accents.
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        width, height = draw.multiline_textbbox((0, 0), plain, font)[2:]
        draw.multiline_text(
            (8 + x * (side - width - 16), 8 + y * (side - height - 16)), plain, ink, font
        )
    path = folder / f"radiograph-{'named' if is_named else 'plain'}-{index}.jpg"
    picture.save(path, quality=90)
    return path


def _chest(side: int) -> Image.Image:
    """A bright trunk with two dark lungs, ribs and grain, on black or on grey."""
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    trunk = np.exp(-((x / random.uniform(0.6, 1.1)) ** 6))
    lungs = np.exp(-((((np.abs(x) - 0.35) / 0.25) ** 2 + (y / 0.6) ** 2) ** 2))
    ribs = np.sin(24 * (y - 0.5 * x**2)).clip(0) * lungs
    shade = random.choice([0, 20, 70]) * (1 - trunk) + 150 * trunk - 100 * lungs + 40 * ribs
    smooth = Image.fromarray(shade.clip(0, 255).astype(np.uint8)).filter(ImageFilter.SMOOTH)
    grain = np.random.default_rng(random.getrandbits(32)).normal(0, 4, (side, side))
    return Image.fromarray((smooth.resize((side, side)) + grain).clip(0, 255).astype(np.uint8))

"""Faces and burned-in text in photos, beside presidio-image-redactor.

Every fifth photo was kept out of the text screen's training, and captions go on those alone.
"""

import json
import random
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from faker import Faker
from PIL import Image, ImageDraw, ImageFont, ImageStat

from benchmarks.measure import (
    STOCK_PRESIDIO,
    TRTGUARD,
    arguments,
    labelled_photos,
    print_table,
    run,
)

DOGS = range(151, 269)  # Among ImageNet's classes.
FAKE = Faker("en_US")
CAPTIONS: list[Callable[[], str]] = [
    lambda: f"{FAKE.last_name()}^{FAKE.first_name()}".upper(),
    lambda: f"Patient: {FAKE.first_name()} {FAKE.last_name()}",
    lambda: f"{FAKE.first_name()} {FAKE.last_name()}",
    FAKE.free_email,
    lambda: FAKE.numerify("Tel +44 20 7946 0###"),
    lambda: f"DOB {FAKE.date()}",
]


def captioned(path: Path, text: str, folder: Path) -> Path:
    """A copy with a caption of 11 to 28 pixels, in black or white, with no box behind it."""
    photo = Image.open(path).convert("RGB")
    photo.thumbnail((640, 640))
    font = ImageFont.load_default(min(random.randint(11, 28), int(1.5 * photo.width / len(text))))
    width, height = font.getbbox(text)[2:]
    left = random.randint(0, max(0, photo.width - width))
    top = random.randint(0, photo.height - height)
    (brightness,) = ImageStat.Stat(
        photo.crop((left, top, left + width, top + height)).convert("L")
    ).mean
    ImageDraw.Draw(photo).text((left, top), text, "black" if brightness > 128 else "white", font)
    copy = folder / f"captioned-{path.stem}.jpg"
    photo.save(copy, quality=90)
    return copy


def changed(path: Path, kind: str, folder: Path) -> Path:
    photo, copy = Image.open(path).convert("RGB"), folder / f"{kind}-{path.stem}.png"
    photo.thumbnail((640, 640))
    if kind == "tensor":
        pixels = (np.array(photo) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        np.save(copy := copy.with_suffix(".npy"), pixels.transpose(2, 0, 1)[::-1].astype("f4"))
    elif kind == "grey":
        photo.convert("L").save(copy)
    else:
        photo.rotate(random.choice([90, 180, 270]), expand=True).save(copy)
    return copy


def pixel_rules(paths: list[Path]) -> dict[Path, set[str]]:
    """The rules that trtguard finds in each file's pixels. Metadata is left aside."""
    command = [*TRTGUARD, "scan-calib", "--no-cache", "--format", "json", *paths]
    report = json.loads(run(command, expect=(0, 1, 3)).out)
    by_name = {str(path): path for path in paths}
    found: dict[Path, set[str]] = {path: set() for path in paths}
    for finding in report["findings"]:
        if not finding["where"] and finding["file"] in by_name:
            found[by_name[finding["file"]]].add(finding["rule"])
    return found


def peer_rules(paths: list[Path]) -> dict[Path, set[str]]:
    lines = run([*STOCK_PRESIDIO, "pictures", *paths], env={"OMP_THREAD_LIMIT": "1"}).out
    return {
        path: set(json.loads(line)) for path, line in zip(paths, lines.splitlines(), strict=True)
    }


def share(flags: Iterable[object]) -> str:
    flags = list(map(bool, flags))
    return f"{sum(flags) / len(flags):.1%} ({sum(flags)} of {len(flags)})"


def main() -> None:
    options = arguments(__doc__).parse_args()
    random.seed(0)
    Faker.seed(0)
    rows = labelled_photos(options.data, options.photos)
    photos = [path for path, _, _ in rows]
    faces = [path for path, _, label in rows if label == "face"]
    free = [path for path, _, label in rows if label in ("no-face", "no-hit")]
    dogs = [path for path, kind, _ in rows if kind in DOGS and path in free]
    kept_out = photos[::5]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        captions = [
            captioned(path, CAPTIONS[index % len(CAPTIONS)](), folder)
            for index, path in enumerate(kept_out)
        ]
        turned, grey, tensors = (
            [changed(path, kind, folder) for path in faces] for kind in ("turned", "grey", "tensor")
        )
        ours = pixel_rules([*photos, *captions, *turned, *grey, *tensors])
        peer = peer_rules([*kept_out, *captions])

    def with_face(label: str, paths: list[Path], target: str = "") -> list[str]:
        return [label, "finds no faces", share("FACE" in ours[path] for path in paths), target]

    def with_text(label: str, paths: list[Path]) -> list[str]:
        return [
            label,
            *(share(tool[path] - {"FACE"} for path in paths) for tool in (peer, ours)),
            "",
        ]

    print_table(
        ["Measure", "presidio-image-redactor", "trtguard", "Target"],
        [
            with_face("Photos labelled `face` that get `FACE`", faces, "95% or more"),
            with_face("The same, turned by 90°, 180° or 270°", turned),
            with_face("The same, grey", grey),
            with_face("The same, as normalised BGR tensors", tensors),
            with_face("Face-free photos that get `FACE`", free, "2% or less"),
            with_face("Face-free photos of dogs that get `FACE`", dogs),
            with_text("Photos with an identifier burned in that get a text finding", captions),
            with_text("The same photos without it that get one", kept_out),
        ],
    )


if __name__ == "__main__":
    main()

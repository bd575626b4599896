"""Faces, burned-in text and number plates in pictures, beside presidio-image-redactor."""

import json
import random
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from faker import Faker
from PIL import Image, ImageDraw, ImageFont, ImageStat

from benchmarks import radiographs
from benchmarks.measure import (
    STOCK_PRESIDIO,
    TRTGUARD,
    arguments,
    labelled_photos,
    print_table,
    run,
)
from trtguard.scan.detectors.pictures.plates import VEHICLES

DOGS = range(151, 269)  # Among ImageNet's classes.
PLATES = {"eu": ("LICENSE_PLATE", "85% or more"), "cn": ("CN_LICENSE_PLATE", "70% or more")}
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
    parser = arguments(__doc__)
    parser.add_argument("--no-peer", action="store_true", help="leave the peer out")
    options = parser.parse_args()
    random.seed(0)
    Faker.seed(0)
    rows = labelled_photos(options.data, options.photos)
    photos = [path for path, _, _ in rows]
    faces = [path for path, _, label in rows if label == "face"]
    free = [path for path, _, label in rows if label in ("no-face", "no-hit")]
    dogs = [path for path, kind, _ in rows if kind in DOGS and path in free]
    plain = photos[::5]
    sources = sorted(options.data.glob("plates/??-*"))
    plates = {source.name: sorted(source.iterdir()) for source in sources}
    vehicles = [path for paths in plates.values() for path in paths]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        captions = [
            captioned(path, CAPTIONS[index % len(CAPTIONS)](), folder)
            for index, path in enumerate(plain)
        ]
        turned, grey, tensors = (
            [changed(path, kind, folder) for path in faces] for kind in ("turned", "grey", "tensor")
        )
        named, unnamed = (
            [radiographs.write(folder, index, is_named=is_named) for index in range(count)]
            for is_named, count in ((True, 80), (False, 40))
        )
        texts = [*captions, *named, *unnamed, *vehicles]
        ours = pixel_rules([*photos, *texts, *turned, *grey, *tensors])
        peer = None if options.no_peer else peer_rules([*plain, *texts])

    def with_face(label: str, paths: list[Path], target: str = "") -> list[str]:
        return [label, "finds no faces", share("FACE" in ours[path] for path in paths), target]

    def peer_share(paths: list[Path]) -> str:
        return share(peer[path] for path in paths) if peer else "not run"

    def with_text(label: str, paths: list[Path], target: str = "") -> list[str]:
        return [label, peer_share(paths), share(ours[path] - {"FACE"} for path in paths), target]

    def with_plate(source: str, paths: list[Path]) -> list[str]:
        rule, target = PLATES[source[:2]]
        found = share(rule in ours[path] for path in paths)
        return [f"Photos of `{source}` that get `{rule}`", peer_share(paths), found, target]

    plate_rules = {rule for rule, _ in PLATES.values()}
    without_plate = [path for path, kind, _ in rows if kind not in VEHICLES]
    print_table(
        ["Measure", "presidio-image-redactor", "trtguard", "Target"],
        [
            with_face("Photos labelled `face` that get `FACE`", faces, "95% or more"),
            with_face("The same, turned by 90°, 180° or 270°", turned),
            with_face("The same, grey", grey),
            with_face("The same, as normalised BGR tensors", tensors),
            with_face("Face-free photos that get `FACE`", free, "2% or less"),
            with_face("Face-free photos of dogs that get `FACE`", dogs),
            with_text(
                "Photos with an identifier burned in that get a text finding",
                captions,
                "95% or more",
            ),
            with_text("The same photos without it that get one", plain),
            with_text(
                "X-ray-like pictures with a patient's line that get one", named, "95% or more"
            ),
            with_text("Those with only the scanner's marks that get one", unnamed),
            *(with_plate(source, paths) for source, paths in plates.items()),
            [
                "Photos of other things than road vehicles that get a plate",
                "finds no plates",
                share(ours[path] & plate_rules for path in without_plate),
                "",
            ],
        ],
    )


if __name__ == "__main__":
    main()

"""How many records with personal data are flagged, and how many without, beside stock Presidio."""

import json
import random
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import onnx

from benchmarks.measure import STOCK_PRESIDIO, TRTGUARD, arguments, print_table, run
from examples.hub import download

DIRECT = {
    *("PERSON", "EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN"),
    *("IP_ADDRESS", "STREET_ADDRESS", "US_DRIVER_LICENSE"),
}
LINES = 1000  # Of each generated kind.
PEER_LINES = 200  # Stock Presidio sees this many lines of each clean file, to save time.

GENERATED: dict[str, Callable[[random.Random], str]] = {
    "Float CSV rows": lambda draw: ",".join(repr(draw.gauss(0, 50)) for _ in range(6)),
    "YOLO labels": lambda draw: " ".join(map(str, [draw.randrange(80), *_fractions(draw)])),
    "SHA-256 digests": lambda draw: draw.randbytes(32).hex(),
    "UUIDs": lambda draw: str(uuid.UUID(int=draw.getrandbits(128), version=4)),
    "Timestamps": lambda draw: str(datetime(2020, 1, 1) + timedelta(days=2000 * draw.random())),
    "Epoch milliseconds": lambda draw: str(draw.randrange(14 * 10**11, 18 * 10**11)),
    "Four-part versions": lambda draw: ".".join(str(draw.randrange(n)) for n in (13, 13, 9, 99)),
    "ImageNet file names": lambda draw: f"ILSVRC2012_val_{draw.randrange(50_000):08}.JPEG",
}


def _fractions(draw: random.Random) -> list[float]:
    return [draw.random() for _ in range(4)]


def labelled_records(data: Path) -> Iterator[tuple[str, list[str], str]]:
    """Each measure with its records and its target."""
    lines = (data / "pii-sentences.jsonl").read_text(encoding="utf-8").splitlines()
    holding: dict[bool, list[str]] = {True: [], False: []}
    for record in map(json.loads, lines):
        holding[any(span[0] in DIRECT for span in record["spans"])].append(record["text"])
    yield "Records with a direct identifier", holding[True], "93% or more"
    yield "Records with none", holding[False], "5% or less"

    blocks = re.split(r"\n\s*\n", (data / "wnut17-dev.conll").read_text(encoding="utf-8").strip())
    posts = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    tagged = [(" ".join(row[0] for row in post), {row[1] for row in post}) for post in posts]
    plain = [text for text, tags in tagged if tags == {"O"}]
    yield "WNUT-17 posts with no entity", plain, "4% or less"
    yield "WNUT-17 posts with a person", [text for text, tags in tagged if "B-person" in tags], ""

    for file in sorted(data.glob("*.iob2")):  # Universal NER's sets, which no rule was tuned on.
        blocks = file.read_text(encoding="utf-8").strip().split("\n\n")
        tagged = [
            (
                re.search(r"(?m)^# text = (.*)", block)[1],
                set(re.findall(r"(?m)^\d+\t[^\t]*\tB-(\w+)", block)),
            )
            for block in blocks
        ]
        yield f"{file.stem} with a person", [text for text, tags in tagged if "PER" in tags], ""
        yield f"{file.stem} with none", [text for text, tags in tagged if "PER" not in tags], ""


def clean_files(model: Path) -> Iterator[tuple[str, list[str]]]:
    draw = random.Random(0)
    for kind, make in GENERATED.items():
        yield kind, [make(draw) for _ in range(LINES)]
    graph = onnx.load(model).graph
    yield "Weight and node names", [each.name for each in (*graph.initializer, *graph.node)]
    for kind, source in (("ImageNet", "microsoft/resnet-50"), ("COCO", "facebook/detr-resnet-50")):
        config = json.loads(download(source, "config.json").read_bytes())
        yield f"{kind} classes", [*config["id2label"].values()]


def findings(command: str, path: Path) -> list[dict]:
    options = ["--format", "json", "--no-cache", "--jobs", 1]
    report = json.loads(run([*TRTGUARD, command, path, *options], expect=(0, 1)).out)
    if report["unscanned"]:
        raise SystemExit(f"Not scanned: {report['unscanned']}")
    return report["findings"]


def flagged_records(records: Sequence[str], folder: Path) -> int:
    """Each record is a file of its own, so that none is context for another."""
    folder.mkdir()
    for index, record in enumerate(records):
        (folder / f"{index}.txt").write_text(record, encoding="utf-8")
    return len({finding["file"] for finding in findings("scan-calib", folder)})


def flagged_by_peer(groups: Sequence[Sequence[str]], path: Path) -> list[str]:
    path.write_text("".join(json.dumps(record) + "\n" for group in groups for record in group))
    answers = iter(run([*STOCK_PRESIDIO, "records", path]).out.splitlines())
    return [share(sum(next(answers) != "[]" for _ in group), len(group)) for group in groups]


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count} of {total})"


def rows(data: Path, work: Path) -> Iterator[tuple[str, str, str, str]]:
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    labelled, clean = [*labelled_records(data)], [*clean_files(model)]
    groups = [records for _, records, _ in labelled] + [lines[:PEER_LINES] for _, lines in clean]
    peer = iter(flagged_by_peer(groups, work / "peer.jsonl"))
    for index, (measure, records, target) in enumerate(labelled):
        ours = flagged_records(records, work / str(index))
        yield measure, next(peer), share(ours, len(records)), target
    (folder := work / "clean").mkdir()  # A list of file names that is named itself is followed.
    for kind, lines in clean:
        (folder / "clean.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        ours = len({finding["line"] for finding in findings("scan-calib", folder)})
        yield kind, next(peer), share(ours, len(lines)), "none"
    yield "MiniLM's ONNX export", "cannot read it", str(len(findings("scan-model", model))), "none"


def main() -> None:
    parser = arguments(__doc__)
    options = parser.parse_args()
    if options.data is None:
        parser.error("--data is required")
    with tempfile.TemporaryDirectory() as work:
        header = ["Flagged", "Stock Presidio", "trtguard", "Target"]
        print_table(header, rows(options.data, Path(work)))


if __name__ == "__main__":
    main()

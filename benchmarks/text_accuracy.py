"""How many records with personal data are flagged, and how many without, beside stock Presidio."""

import json
import random
import shutil
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import onnx

from benchmarks import labelled_text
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


def generated_records(data: Path) -> Iterator[tuple[str, list[str], str]]:
    """Each measure with its records and its target."""
    lines = (data / "pii-sentences.jsonl").read_text(encoding="utf-8").splitlines()
    holding: dict[bool, list[str]] = {True: [], False: []}
    for record in map(json.loads, lines):
        holding[any(span[0] in DIRECT for span in record["spans"])].append(record["text"])
    yield "Records with a direct identifier", holding[True], "93% or more"
    yield "Records with none", holding[False], "5% or less"


def machine_made(model: Path) -> Iterator[tuple[str, list[str]]]:
    draw = random.Random(0)
    for kind, make in GENERATED.items():
        yield kind, [make(draw) for _ in range(LINES)]
    graph = onnx.load(model).graph
    yield "Weight and node names", [each.name for each in (*graph.initializer, *graph.node)]
    for kind, source in (("ImageNet", "microsoft/resnet-50"), ("COCO", "facebook/detr-resnet-50")):
        config = json.loads(download(source, "config.json").read_bytes())
        yield f"{kind} classes", [*config["id2label"].values()]


def findings(command: str, path: Path) -> list[dict]:
    options = ["--format", "json", "--no-cache"]
    report = json.loads(run([*TRTGUARD, command, path, *options], expect=(0, 1)).out)
    if report["unscanned"]:
        raise SystemExit(f"Not scanned: {report['unscanned']}")
    return report["findings"]


def flagged_records(groups: Sequence[Sequence[str]], folder: Path) -> list[float]:
    """Each group's share. A record is a file of its own, so that none is context for another."""
    for number, records in enumerate(groups):
        (folder / str(number)).mkdir(parents=True)
        for index, record in enumerate(records):
            (folder / f"{number}/{index}.txt").write_text(record, encoding="utf-8")
    files = {Path(finding["file"]) for finding in findings("scan-calib", folder)}
    counts = Counter(file.parent.name for file in files)
    return [counts[str(number)] / len(records) for number, records in enumerate(groups)]


def flagged_by_peer(groups: Sequence[Sequence[str]], path: Path) -> list[float]:
    path.write_text("".join(json.dumps(record) + "\n" for group in groups for record in group))
    answers = iter(run([*STOCK_PRESIDIO, "records", path]).out.splitlines())
    return [sum(next(answers) != "[]" for _ in group) / len(group) for group in groups]


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count} of {total})"


def other_rows(data: Path, work: Path) -> Iterator[tuple[str, str, str, str]]:
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    labelled, clean = [*generated_records(data)], [*machine_made(model)]
    groups = [records for _, records, _ in labelled] + [lines[:PEER_LINES] for _, lines in clean]
    peer = (f"{each:.1%}" for each in flagged_by_peer(groups, work / "peer.jsonl"))
    shares = flagged_records(groups[: len(labelled)], work / "records")
    for (measure, records, target), ours in zip(labelled, shares, strict=True):
        yield f"{measure} ({len(records)})", next(peer), f"{ours:.1%}", target
    (folder := work / "clean").mkdir()  # A list of file names that is named itself is followed.
    for kind, lines in clean:
        (folder / "clean.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        ours = len({finding["line"] for finding in findings("scan-calib", folder)})
        yield kind, next(peer), share(ours, len(lines)), "none"
    yield "MiniLM's ONNX export", "cannot read it", str(len(findings("scan-model", model))), "none"


def name_rows(sets: Iterable[labelled_text.Records], work: Path) -> Iterator[tuple[str, ...]]:
    sets = list(sets)
    groups = [group for each in sets for group in (each.with_name, each.without)]
    peer = iter(flagged_by_peer(groups, work / "peer.jsonl"))
    ours = iter(flagged_records(groups, Path(tempfile.mkdtemp(dir=work))))
    for each in sets:
        sizes = f"{len(each.with_name)}, {len(each.without)}"
        shares = (f"{next(tool):.1%} / {next(tool):.1%}" for tool in (ours, peer))
        yield each.language, each.source, sizes, *shares


def clean_file_rows(data: Path) -> Iterator[tuple[str, str, str]]:
    """Each file is scanned with its own name, in a folder, as the hook would meet it."""
    for folder, target in (("clean-files", "5% or less"), ("clean-tuning", "")):
        rules: dict[str, set[str]] = defaultdict(set)
        with tempfile.TemporaryDirectory() as work:
            paths = sorted((data / folder).iterdir())
            for index, path in enumerate(paths):
                (own := Path(work, str(index))).mkdir()
                shutil.copy(path, own / path.name.split("+", 2)[-1])
            scan = [*TRTGUARD, "scan-calib", ".", "--format", "json", "--no-cache"]
            report = json.loads(run(scan, cwd=Path(work), expect=(0, 1, 3)).out)
        for each in report["findings"] + report["unscanned"]:
            rules[paths[int(Path(each["file"]).parts[0])].name].add(each.get("rule", "not scanned"))
        yield f"`{folder}`", share(len(rules), len(paths)), target
        yield from ((name, ", ".join(sorted(found)), "") for name, found in rules.items())


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("names", "tuned", "files", "other"))
    options = parser.parse_args()
    if (data := options.data) is None:
        parser.error("--data is required")
    names = ["Language", "Source", "Records", "trtguard", "Stock Presidio"]
    with tempfile.TemporaryDirectory() as folder:
        work, sources = Path(folder), data / "sources"
        tables = {
            "names": (names, name_rows(labelled_text.held_out(sources), work)),
            "tuned": (names, name_rows(labelled_text.tuned_on(sources, data), work)),
            "files": (["Real clean files", "Fail", "Target"], clean_file_rows(data)),
            "other": (["Flagged", "Stock Presidio", "trtguard", "Target"], other_rows(data, work)),
        }
        for name in [options.only] if options.only else tables:
            print_table(*tables[name])
            print()


if __name__ == "__main__":
    main()

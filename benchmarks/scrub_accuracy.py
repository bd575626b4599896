"""How many labelled names and record numbers `scrub` leaves, and how many other words it takes.

--data holds a folder of notes in brat's format, each a .txt with its .ann, and titanic.csv.
"""

import csv
import difflib
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import arguments, print_table, run

# By how a label starts: MEDDOCAN's, and those that other brat corpora commonly use.
KINDS = {
    "Names": r"NOMBRE_|NAME|PER|PATIENT|DOCTOR",
    "Record numbers": r"ID_|IDNUM|MEDICALRECORD|HEALTHPLAN",
}
WORD = re.compile(r"\[REDACTED\]|[^\W\d_]+|\d+")
TARGET = "5% or less"


def scrub(source: Path, out: Path) -> None:
    command = [sys.executable, "-m", "trtguard", "scrub", source, "--out", out, "--no-pseudonyms"]
    done = run(command, expect=(0, 1, 3))
    print(f"scrub of {source.name}: exit {done.code}, {done.cpu:.0f} s of CPU", file=sys.stderr)


def labels(file: Path) -> Iterator[tuple[str, int, int]]:
    """Each label's type, start and end."""
    for line in file.read_text(encoding="utf-8").splitlines():
        if line.startswith("T"):
            kind, *offsets = re.split("[ ;]", line.split("\t")[1])
            yield kind, int(offsets[0]), int(offsets[-1])


def surviving(text: str, copy: str) -> list[tuple[re.Match[str], bool]]:
    """Each word of the text, and whether the copy still has it in that place."""
    words = list(WORD.finditer(text))
    matcher = difflib.SequenceMatcher(None, [w[0] for w in words], WORD.findall(copy), False)
    kept = {
        n for start, _, size in matcher.get_matching_blocks() for n in range(start, start + size)
    }
    return [(word, index in kept) for index, word in enumerate(words)]


def tally(note: Path, copy: Path) -> Counter[str]:
    text = note.read_bytes().decode()
    words = surviving(text, copy.read_text(encoding="utf-8") if copy.exists() else "")
    counts = Counter({"notes": 1, "left out": int(not copy.exists())})
    spans = list(labels(note.with_suffix(".ann")))
    for label, start, end in spans:
        kind = next((kind for kind, starts in KINDS.items() if re.match(starts, label)), None)
        own = [(word[0], kept) for word, kept in words if word.start() < end and start < word.end()]
        if kind == "Record numbers":  # MEDDOCAN gives this label to traits such as "widowed" too.
            own = [(word, kept) for word, kept in own if word.isdigit()]
        elif any(word[0].isupper() for word, _ in own):  # Not its particles and initials.
            own = [(word, kept) for word, kept in own if word[0].isupper() and len(word) > 1]
        if kind and own:
            counts[kind] += 1
            counts[f"{kind} whole"] += all(kept for _, kept in own)
            counts[f"{kind} in part"] += any(kept for _, kept in own)
    counts["notes with one"] = int(any(counts[f"{kind} in part"] for kind in KINDS))
    others = [kept for word, kept in words if not any(a <= word.start() < b for _, a, b in spans)]
    counts.update({"other words": len(others), "other words lost": others.count(False)})
    return counts


def share(part: int, whole: int) -> str:
    return f"{part / max(whole, 1):.1%} ({part:,} of {whole:,})"


def notes_rows(folder: Path, most: int | None, scratch: Path) -> Iterator[tuple[str, str, str]]:
    notes = [file.with_suffix(".txt") for file in sorted(folder.rglob("*.ann"))][:most]
    if not notes:
        raise SystemExit(f"{folder} holds no .ann file. Name the folder of notes with --notes.")
    (scratch / "notes").mkdir()
    names = [f"{number}.txt" for number in range(len(notes))]
    for note, name in zip(notes, names, strict=True):
        shutil.copy(note, scratch / "notes" / name)
    scrub(scratch / "notes", scratch / "copy")
    pairs = zip(notes, names, strict=True)
    counts = sum((tally(note, scratch / "copy" / name) for note, name in pairs), Counter())
    for kind in KINDS:
        yield f"{kind} left whole", share(counts[f"{kind} whole"], counts[kind]), ""
        yield f"{kind} left whole or in part", share(counts[f"{kind} in part"], counts[kind]), ""
    left, total = (sum(counts[kind + end] for kind in KINDS) for end in (" in part", ""))
    yield "Both, left whole or in part", share(left, total), TARGET
    yield "Notes that keep one", share(counts["notes with one"], counts["notes"]), ""
    yield "Notes left out of the copy", share(counts["left out"], counts["notes"]), ""
    yield "Unlabelled words lost", share(counts["other words lost"], counts["other words"]), ""


def titanic_rows(file: Path, scratch: Path) -> Iterator[tuple[str, str, str]]:
    scrub(file, copy := scratch / "passengers.csv")
    text = copy.read_text(encoding="utf-8")
    before = list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))
    surnames = [row["Name"].partition(",")[0] for row in before]
    left = sum(bool(re.search(rf"\b{re.escape(name)}\b", text)) for name in surnames)
    yield "Titanic: surnames left", share(left, len(surnames)), "None"
    rows = zip(before, csv.DictReader(text.splitlines()), strict=True)
    changed = [old[key] != new.get(key) for old, new in rows for key in old if key != "Name"]
    yield "Titanic: other cells changed", share(sum(changed), len(changed)), ""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--notes", default=".", help="the folder of notes, under --data")
    parser.add_argument("--most", type=int, help="scrub only this many of the notes")
    options = parser.parse_args()
    if not options.data:
        parser.error("name the folder of labelled data with --data")
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(notes_rows(options.data / options.notes, options.most, Path(scratch)))
        if (titanic := options.data / "titanic.csv").exists():
            rows += titanic_rows(titanic.resolve(), Path(scratch))
    print_table(("Measure", "trtguard", "Target"), rows)


if __name__ == "__main__":
    main()

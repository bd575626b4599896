"""How many labelled names and record numbers `scrub` leaves, and how many other words it takes."""

import csv
import difflib
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.labelled_notes import Note, all_notes
from benchmarks.measure import arguments, print_table, run

KINDS = {
    "Names": r"NOMBRE_.*|NAME(?!_TITLE).*|PERSON",
    "Record numbers": r"ID|ID_.*|MEDICAL_RECORD_NUMBER|HEALTH_PLAN.*|UNIQUE_IDENTIFIER|PESEL",
}
WORD = re.compile(r"\[REDACTED\]|[^\W\d_]+|\d+")
TITLES = {"Mr", "Mrs", "Ms", "Dr"}  # ASQ-PHI labels them as part of the name.


def scrub(source: Path, out: Path) -> None:
    command = [sys.executable, "-m", "trtguard", "scrub", source, "--out", out, "--no-pseudonyms"]
    done = run(command, expect=(0, 1, 3))
    print(f"scrub of {source.name}: exit {done.code}, {done.cpu:.0f} s of CPU", file=sys.stderr)


def surviving(text: str, copy: str) -> list[tuple[re.Match[str], bool]]:
    """Each word of the text, and whether the copy still has it in that place."""
    words = list(WORD.finditer(text))
    matcher = difflib.SequenceMatcher(None, [w[0] for w in words], WORD.findall(copy), False)
    kept = {
        n for start, _, size in matcher.get_matching_blocks() for n in range(start, start + size)
    }
    return [(word, index in kept) for index, word in enumerate(words)]


def tally(note: Note, copy: Path) -> Counter[str]:
    text, spans = note
    words, counts = surviving(text, copy.read_text(encoding="utf-8")), Counter[str]()
    for start, end, label in spans:
        kind = next((kind for kind, types in KINDS.items() if re.fullmatch(types, label)), None)
        own = [(word[0], kept) for word, kept in words if word.start() < end and start < word.end()]
        if kind == "Record numbers":  # MEDDOCAN gives this label to traits such as "widowed" too.
            own = [(word, kept) for word, kept in own if word.isdigit()]
        elif any(word[0].isupper() for word, _ in own):  # Not its particles and initials.
            own = [(word, kept) for word, kept in own if word[0].isupper() and len(word) > 1]
            own = [(word, kept) for word, kept in own if word not in TITLES]
        if kind and own:
            counts[kind] += 1
            counts[f"{kind} in part"] += any(kept for _, kept in own)
    counts["notes with one"] = int(any(counts[f"{kind} in part"] for kind in KINDS))
    others = [kept for word, kept in words if not any(a <= word.start() < b for a, b, _ in spans)]
    counts.update({"other words": len(others), "other words lost": others.count(False)})
    return counts


def share(part: int, whole: int) -> str:
    return f"{part / max(whole, 1):.1%} ({part:,} of {whole:,})"


def notes_row(source: str, notes: list[Note]) -> tuple[str, ...]:
    """A name or number counts as left if any word of it is."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "notes")).mkdir()
        for number, note in enumerate(notes):
            (folder / f"{number}.txt").write_bytes(note.text.encode())
        scrub(folder, copy := Path(scratch, "copy"))
        counts = sum((tally(note, copy / f"{n}.txt") for n, note in enumerate(notes)), Counter())
    return (
        source,
        *(share(counts[f"{kind} in part"], counts[kind]) for kind in KINDS),
        share(counts["notes with one"], len(notes)),
        f"{counts['other words lost'] / counts['other words']:.1%}",
    )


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
    if not (data := parser.parse_args().data):
        parser.error("--data is required")
    header = (
        "Notes",
        "Names left",
        "Record numbers left",
        "Notes that keep one",
        "Other words lost",
    )
    print_table(header, (notes_row(*each) for each in all_notes(data / "sources").items()))
    print()
    with tempfile.TemporaryDirectory() as scratch:
        rows = titanic_rows((data / "titanic.csv").resolve(), Path(scratch))
        print_table(("Measure", "trtguard", "Target"), rows)


if __name__ == "__main__":
    main()

"""Public notes with labelled names and record numbers. docs/benchmarks.md gives the credit."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scripts.tagger.labelled import read_brat


class Note(NamedTuple):
    text: str
    spans: list[tuple[int, int, str]]  # The start, end and type of each label.


def all_notes(sources: Path) -> dict[str, list[Note]]:
    spanish = sorted(sources.glob("SPACCC_MEDDOCAN/corpus/test/brat/*.txt"))[:100]
    return {
        "ASQ-PHI: English clinical questions": [*_questions(sources / "asq-phi")][:400],
        "GraSCCo: German letters": [*_letters(sources / "GeMTeX")],
        "pl-pii-bench: Polish documents": [*_documents(sources / "pl-pii-bench")],
        "MEDDOCAN's test split: Spanish notes": [Note(*read_brat(path)) for path in spanish],
    }


def _questions(folder: Path) -> Iterator[Note]:
    data = (folder / "data/synthetic_clinical_queries.txt").read_text(encoding="utf-8")
    for entry in data.split("===QUERY===\n")[1:]:
        text, _, tags = entry.partition("===PHI_TAGS===")
        spans = [
            (*match.span(), tag["identifier_type"])
            for tag in map(json.loads, tags.strip().splitlines())
            for match in re.finditer(re.escape(tag["value"]), text)
        ]
        yield Note(text, spans)


def _letters(folder: Path) -> Iterator[Note]:
    for path in sorted(folder.glob("surrogator/test_data/grascco_examples/*.json")):
        parts = json.loads(path.read_bytes())["%FEATURE_STRUCTURES"]
        text = next(part["sofaString"] for part in parts if "sofaString" in part)
        labels = (part for part in parts if part["%TYPE"].endswith(".PHI"))
        yield Note(text, [(each["begin"], each["end"], each["kind"]) for each in labels])


def _documents(folder: Path) -> Iterator[Note]:
    for path in sorted(folder.glob("corpus/core/*.json")):
        document = json.loads(path.read_bytes())
        spans = [(each["start"], each["end"], each["label"]) for each in document["entities"]]
        yield Note(document["text"], spans)

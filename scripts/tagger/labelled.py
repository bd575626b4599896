"""Labelled text, and how it is read from CoNLL and brat files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

# A label is the set of classes that a word may have, as bits in the order of the tagger's outputs.
NONE, PERSON, ADDRESS, THING = 1, 2, 4, 8
PLAIN = NONE | THING  # For text in which only people and addresses were labelled.
UNKNOWN = NONE | PERSON | ADDRESS | THING
PLACE = THING | ADDRESS

Text = list[tuple[str, int]]  # Stretches of text, each with its label.

_LABELS = {
    **dict.fromkeys(("PER", "person", "PER.NAM", "NAME"), PERSON),
    **dict.fromkeys(("ORG", "corporation", "group", "product", "ORG.NAM", "GPE.NAM"), THING),
    **dict.fromkeys(("LOC", "location", "LOC.NAM"), PLACE),
    **dict.fromkeys(("artist", "entity_name", "playlist", "object_name"), UNKNOWN),
    **dict.fromkeys(("movie_name", "album", "track", "reminder/todo"), UNKNOWN),
}
_HAN = re.compile("[\u3000-\u9fff\uff00-\uffef“”]")
_CLOSES = re.compile(r"[.,!?;:)%]+|['’](?:s|m|re|ve|ll|d)|n['’]t")


def plain(text: Text) -> str:
    return "".join(stretch for stretch, _ in text)


def has(text: Text, label: int) -> bool:
    return any(found == label for _, found in text)


def from_spans(text: str, spans: Iterable[tuple[int, int, int]]) -> Text:
    stretches, done = [], 0
    for start, end, label in sorted(spans):
        if start >= done:
            stretches += [(text[done:start], PLAIN), (text[start:end], label)]
            done = end
    return [*stretches, (text[done:], PLAIN)]


def read_conll(path: Path, word_column: int = 0, tag_column: int = -1) -> Iterator[Text]:
    """Each sentence of a file with a word and its tag on each line, spaced as people write."""
    for block in re.split(r"\n\s*\n", path.read_text(encoding="utf-8")):
        rows = [line.split() for line in block.split("\n") if not line.startswith("# ")]
        rows = [row for row in rows if len(row) > max(word_column + 1, tag_column)]
        if rows and rows[0][word_column] != "-DOCSTART-":
            yield _joined([(row[word_column], row[tag_column]) for row in rows])


def _joined(words: list[tuple[str, str]]) -> Text:
    text: Text = []
    before = ""
    for word, tag in words:
        label = _LABELS.get(tag[2:], PLAIN)
        if "@" in (word[0], before):  # A handle may be a person's or a company's.
            label = UNKNOWN
        is_joined = before in ("", "(", "@", "#") or _CLOSES.fullmatch(word)
        is_spelled_out = len(word) == len(before) == 1 and any(_HAN.match(w) for w, _ in words)
        gap = "" if is_joined or is_spelled_out or _HAN.search(before[-1:] + word[0]) else " "
        if text and text[-1][1] == label and (label == PLAIN or tag[0] not in "BS"):
            text[-1] = (text[-1][0] + gap + word, label)
        else:
            text += [(gap, PLAIN), (word, label)]
        before = word
    return text


def read_brat(path: Path) -> tuple[str, list[tuple[int, int, str]]]:
    """The text of a .txt file, and the start, end and type of each span in its .ann file."""
    lines = path.with_suffix(".ann").read_text(encoding="utf-8")
    spans = re.findall(r"(?m)^T\d+\t(\S+) (\d+) (\d+)\t", lines)
    return path.read_text(encoding="utf-8"), [(int(a), int(b), kind) for kind, a, b in spans]

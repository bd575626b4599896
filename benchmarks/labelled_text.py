"""Public labelled text that the tagger was not trained on. docs/benchmarks.md gives the credit."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from scripts.tagger.labelled import PERSON, Text, has, plain, read_conll

RECORDS = 300  # Of each set, this many with a name and as many with none, drawn at random.


class Records(NamedTuple):
    language: str
    source: str
    with_name: list[str]
    without: list[str]


def held_out(sources: Path, count: int = RECORDS) -> Iterator[Records]:
    """The sets that nothing was tuned on either."""
    data = sources / "wikineural/data"
    languages = {"en": "English", "de": "German", "fr": "French", "es": "Spanish"}
    languages |= {"it": "Italian", "nl": "Dutch", "pl": "Polish", "pt": "Portuguese"}
    for code, language in languages.items():
        for folder, source in (("wikineural", "WikiNEuRal"), ("conll", "CoNLL news")):
            if folder == "wikineural" or code in ("en", "es", "nl"):
                texts = read_conll(data / folder / code / "test.conllu", 1)
                yield _drawn(language, source, _of(texts), count)
    msra = read_conll(sources / "Chinese-NLP-Corpus/NER/MSRA/msra_test_bio.txt")
    yield _drawn("Chinese", "MSRA news", _of(msra), count)
    lines = (sources / "CLUENER2020/BERT-CRF/data/clue/test.json").read_bytes().splitlines()
    clue = [(record["text"], "name" in record["label"]) for record in map(json.loads, lines)]
    yield _drawn("Chinese", "CLUENER", clue, count)
    resumes = (sources / "LatticeLSTM/ResumeNER").glob("*.bmes")
    texts = (text for path in sorted(resumes) for text in read_conll(path))
    yield _drawn("Chinese", "Résumés", _of(texts), count)


def tuned_on(sources: Path, data: Path, count: int = RECORDS) -> Iterator[Records]:
    """The sets that the thresholds were chosen on."""
    yield _drawn("English", "WNUT-17 posts", _of(read_conll(data / "wnut17-dev.conll")), count)
    daily = read_conll(sources / "Chinese-NLP-Corpus/NER/People's Daily/example.dev")
    yield _drawn("Chinese", "People's Daily", _of(daily), count)
    # Weibo's characters carry their place in a word, as a digit.
    posts = _of(read_conll(sources / "golden-horse/data/weiboNER_2nd_conll.train"))
    posts = [(re.sub(r"(?<=\S)\d(?: |$|(?=\D))", "", text), named) for text, named in posts]
    yield _drawn("Chinese", "Weibo posts", posts, count)
    news = (sources / "KIND/dataset/wikinews_test.tsv").read_text(encoding="utf-8").split("\n\n")
    rows = [[line.split("\t") for line in block.split("\n") if line] for block in news]
    kind = [(" ".join(r[0] for r in words), any("PER" in r[1] for r in words)) for words in rows]
    yield _drawn("Italian", "KIND news", kind, count)


def _of(texts: Iterable[Text]) -> list[tuple[str, bool]]:
    return [(plain(text), has(text, PERSON)) for text in texts]


def _drawn(language: str, source: str, records: list[tuple[str, bool]], count: int) -> Records:
    distinct = [*dict.fromkeys(record for record in records if record[0].strip())]
    random.Random(0).shuffle(distinct)
    groups = ([text for text, named in distinct if named is side] for side in (True, False))
    return Records(language, source, *(group[:count] for group in groups))

"""Sentences in English and Chinese, from a small grammar that Faker fills, as JSON Lines."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from trtguard.synth.generators.fakes import seeded_faker
from trtguard.synth.generators.grammar import CHINESE, ENGLISH
from trtguard.synth.recipe import Part

_SLOT = re.compile(r"\{(\w+)\}")
_PARTS_OF_SPEECH = ("noun", "verb", "adjective", "adverb")
_TOKENS_PER_SENTENCE = 10
_HEADERS = ("text", "text_pair")


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    settings = part.settings
    languages = ("en", "zh") if settings.language == "mixed" else (settings.language or "en",)
    writers = [_Writer(language, random) for language in languages]
    headers = [*settings.columns, *_HEADERS[len(settings.columns) :]][: 2 if settings.pair else 1]
    most = part.shape[0] // _TOKENS_PER_SENTENCE + 1
    lines = []
    for row in range(count):
        writer = writers[row % len(writers)]
        # Most texts are short. The first reaches the limit, so that the set shows every length.
        sentences = min(most, int(random.lognormal(0.3, 0.9))) if row else 2 * most
        # Of a pair, the first is a short query.
        texts = [*(writer.write(0) for _ in headers[1:]), writer.write(sentences)]
        lines.append(json.dumps(dict(zip(headers, texts, strict=True)), ensure_ascii=False) + "\n")
    return "".join(lines).encode()


class _Writer:
    def __init__(self, language: str, random: np.random.Generator) -> None:
        self._random, self._faker = random, seeded_faker(language, random)
        self._grammar: Mapping[str, Sequence[str]] = CHINESE if language == "zh" else ENGLISH
        self._space = "" if language == "zh" else " "

    def write(self, sentences: int) -> str:
        """A text of this many sentences. With 0, a short phrase such as a query or a title."""
        if not sentences:
            return self._expand("fragment")
        written = (self._expand("statement") for _ in range(sentences))
        return self._space.join(text[0].upper() + text[1:] for text in written)

    def _expand(self, slot: str) -> str:
        if choices := self._grammar.get(slot):
            chosen = choices[int(self._random.integers(len(choices)))]
            return _SLOT.sub(lambda match: self._expand(match[1]), chosen)
        if slot == "number":
            return str(int(self._random.lognormal(3, 2)) + 2)
        if slot == "year":
            return str(self._random.integers(1950, 2030))
        if slot in _PARTS_OF_SPEECH:
            return str(self._faker.word(part_of_speech=slot))
        return str(getattr(self._faker, slot)())

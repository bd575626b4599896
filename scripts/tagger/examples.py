"""Draws training examples: sentences, lines and columns, recased and cut as a scan meets them."""

import random
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scripts.tagger import corpora, labelled
from scripts.tagger.labelled import NONE, PERSON, PLAIN, Text
from scripts.tagger.lexicon import Lexicon, unaccented
from scripts.tagger.sentences import Sentences
from trtguard.scan.detectors.text.tagger import tokenizer
from trtguard.scan.detectors.text.tagger.tokenizer import LetterCase, PieceTokenizer

_LANGUAGES = {"en": 28, "zh": 32, "de": 10, "fr": 6, "es": 5, "it": 6, "nl": 6, "pl": 5, "pt": 2}
_PRONOUNS = {
    "zh": r"(?<![其自])[他她](?![们人国])",
    "en": r"\b(?:[Hh]e|[Ss]he|him)\b(?!['’])",
    "de": r"\b[Ee]r\b",
    "fr": r"^Elle\b",
}
_CHINESE_PHRASE_START = r"(?<=[，和与是对为])(?=[在将也还的于被把并已则都曾就])|(?<=，)"
_COLUMNS = {"people": 24, "mixed": 7, "thing": 24, "org": 13, "city": 11, "country": 4}
_COLUMNS |= {"common": 15, "address": 2}
_NAMED = (
    LetterCase.CASELESS,
    LetterCase.TITLE,
    LetterCase.UPPER,
    LetterCase.UPPER_USUALLY_TITLE,
    LetterCase.LOWER_USUALLY_TITLE,
)
_MOST_TOKENS = 44


class Example(NamedTuple):
    header: np.ndarray
    tokens: np.ndarray
    labels: np.ndarray  # One for each of `tokens`.


class Examples:
    def __init__(self, sources: Path, words: PieceTokenizer, seed: int) -> None:
        self._draw, self._words = random.Random(seed), words
        self._lexicon = Lexicon(sources, self._draw)
        self._corpora = corpora.read_all(sources, self._lexicon.given_names)
        code = " ".join(map(labelled.plain, self._corpora[-1].others))
        self._keys = sorted({*re.findall(r"\b[A-Za-z][A-Za-z0-9_]{2,22}(?=[(=.\[])", code)})
        self._sentences = Sentences(self._lexicon, self._keys, self._draw)

    def draw(self) -> Example:
        chance, header = self._draw.random(), ""
        if chance < 0.2:
            header, text = self._column()
        else:
            make = self._public if chance < 0.68 else self._generated
            text = self._recased(make())
            while len(labelled.plain(text)) < 60 and self._draw.random() < 0.25:
                text += [(self._draw.choice("\n\n "), PLAIN), *self._recased(make())]
            if self._draw.random() < 0.15:
                header = self._header(self._draw.choice(("text", "text", "neutral")))
        example = self._encoded(header, text)
        return example if len(example.tokens) else self.draw()

    def _public(self) -> Text:
        draw = self._draw
        (corpus,) = draw.choices(self._corpora, [corpus.share for corpus in self._corpora])
        if corpus.with_person and draw.random() < 0.45:
            return self._sentences.swapped(draw.choice(corpus.with_person), corpus.language)
        text = draw.choice(corpus.others)
        if corpus.language not in _PRONOUNS or draw.random() < 0.55:
            return [*text]
        pronoun, name = _PRONOUNS[corpus.language], self._sentences.slot("P", corpus.language)
        if corpus.language == "zh" and draw.random() < 0.6:
            # Many Chinese words start with a surname. Only the word tells them from a name.
            word = [(self._lexicon.pick("zh like names"), PLAIN)]
            pronoun, name = _CHINESE_PHRASE_START, draw.choice((word, word, name))
        for index, (words, label) in enumerate(text):
            if label == PLAIN and (places := [*re.finditer(pronoun, words)]):
                start, end = draw.choice(places).span()
                before, after = (words[:start], PLAIN), (words[end:], PLAIN)
                return [*text[:index], before, *name, after, *text[index + 1 :]]
        return self._sentences.swapped(text, corpus.language)

    def _generated(self) -> Text:
        text = self._sentences.make("machine" if self._draw.random() < 0.2 else self._language())
        first = next(index for index, (words, _) in enumerate(text) if words)
        if labelled.plain(text).endswith("."):
            text[first] = (text[first][0][0].upper() + text[first][0][1:], text[first][1])
        return text

    def _language(self) -> str:
        return self._draw.choices([*_LANGUAGES], [*_LANGUAGES.values()])[0]

    def _header(self, kind: str) -> str:
        if kind == "neutral" and self._draw.random() < 0.4:
            return self._draw.choice(self._keys)
        return self._draw.choice(self._sentences.choices["headers"][kind])

    def _column(self) -> tuple[str, Text]:
        draw = self._draw
        language = draw.choice(("en", self._language()))
        (kind,) = draw.choices([*_COLUMNS], [*_COLUMNS.values()])
        cell = self._cell_maker(kind, language)
        cells = [cell() for _ in range(draw.choice((1, 2, 3, 4, 5, 6, 7, 8)))]
        if kind == "common" and draw.random() < 0.3:
            cells[draw.randrange(len(cells))] = self._sentences.slot("N", language)
        header = self._header({"mixed": "neutral", "common": "thing"}.get(kind, kind))
        header = draw.choice((header, header, self._header("neutral"), "", ""))
        if len(cells) == 1 and kind == "people" and not header:
            cells = [self._sentences.slot("N", language)]
        before, after = draw.choice(
            [("", "\n")] * 12 + [("1: '", "', "), ('"', '", '), ("12 ", "\n"), ("- ", "\n")]
        )
        if not header and len(cells) > 2 and draw.random() < 0.1:
            before, after = "", "、" if language == "zh" else ", "
        text = [part for cell in cells for part in ((before, PLAIN), *cell, (after, PLAIN))]
        spellings = [str] * 14 + [str.lower] * 3 + [str.upper] * 2 + [str.title] * 3
        spell = draw.choice([*spellings, lambda words: words.replace(" ", "_")])
        return header, [(spell(words), label) for words, label in text]

    def _cell_maker(self, kind: str, language: str) -> Callable[[], Text]:
        """Makes the cells of one column, which are alike in their kind and form."""
        draw, lexicon, fill = self._draw, self._lexicon, self._sentences.fill
        prefix = "zh " if language == "zh" else ""
        if kind == "people" and not prefix and draw.random() < 0.6:
            form = draw.randrange(21)

            def person() -> Text:
                forms = self._sentences.name_forms(*lexicon.name_parts(language), language)
                return [(forms[form], PERSON)]

            return person
        listed = f"{language} {kind}" if kind == "country" else prefix + kind
        if listed in lexicon.lists and draw.random() < (0.4 if kind == "org" else 0.7):
            values = draw.choice(lexicon.lists[listed])
            label = NONE if kind == "common" else labelled.THING
            return lambda: [(draw.choice(values), label)]
        templates = {
            "people": ["{F}", "{F}", "{L}", "{P}", "{N}", "{fullid}", "{L}, {title} {F} {F}"],
            "mixed": ["({N}|{org})", "({N}|{N}|{someone}|{Noun})"],
            "thing": ["{car}", "{brand} {Noun}", "{brand}", "{brand} {thing} {n}g", "{key}"],
            "org": ["{org}", "{org}", "{org}", "{city} {Noun}"],
            "city": ["{city}", "{city}", "{city}, {country}"],
            "country": ["{country}"],
            "common": ["{noun}", "{Noun}", "{noun} {noun}", "{Noun} {noun} {n}"],
            "address": ["{A}"],
        }[kind]
        if prefix:
            templates = {"people": ["{C}"], "thing": ["{thing}"]}.get(kind, templates[:1])
        elif kind in ("thing", "org", "city") and draw.random() < 0.15:
            # Named after somebody, with a word that says what it is.
            named = {
                "thing": "{L:thing}('s|) {Noun}",
                "org": "({N:thing} (Inc|Ltd|Foundation|School|Bank)|{L:thing} & {L:thing})",
                "city": "({N:thing} (Airport|Park|Stadium|Field)|(Fort|Lake|Port) {L:thing})",
            }
            templates = [f"({named[kind]}|{{{kind}}})"]
        template = draw.choice(templates)
        return lambda: fill(template, language)

    def _recased(self, text: Text) -> Text:
        chance = self._draw.random()
        changes = [(0.08, str.lower), (0.11, str.upper), (0.13, str.title), (0.15, unaccented)]
        for limit, change in changes:
            if chance < limit:
                return [(change(words), label) for words, label in text]
        if chance < 0.18:
            return [(words if label == PLAIN else words.upper(), label) for words, label in text]
        return text

    def _encoded(self, header: str, text: Text) -> Example:
        text = [(unicodedata.normalize("NFKC", words), label) for words, label in text]
        by_character = [label for words, label in text for _ in words]
        tokens, labels, start = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], 0
        for line in tokenizer.simplified(labelled.plain(text)).split("\n"):
            if spans := self._words.word_spans(line):
                tokens.append(self._words.line(line))
                # A Chinese piece may cross a name's edge. It counts as part of the name.
                covered = [by_character[start + first : start + last] for first, last in spans]
                of_words = [PERSON if PERSON in word else word[0] for word in covered]
                lengths = np.diff(tokenizer.word_starts(tokens[-1]), append=len(tokens[-1]))
                labels.append(np.repeat(of_words, lengths))
            start += len(line) + 1
        tokens, labels = np.concatenate(tokens), np.concatenate(labels)
        labels[(labels == PLAIN) & ~np.isin(tokenizer.cases(tokens), _NAMED)] = NONE
        kept = self._window(tokens, labels)
        return Example(self._words.header(header), tokens[kept], labels[kept])

    def _window(self, tokens: np.ndarray, labels: np.ndarray) -> slice:
        """Whole words around a name, if there is one, as a scan cuts long texts."""
        size = self._draw.choice((18, 26, 34, _MOST_TOKENS))
        if len(tokens) <= size:
            return slice(None)
        named = np.flatnonzero(labels == PERSON)
        middle = self._draw.choice(named) if len(named) else self._draw.randrange(len(tokens))
        first = min(max(middle - self._draw.randrange(4, size - 4), 0), len(tokens) - size)
        edges = np.append(tokenizer.word_starts(tokens), len(tokens))
        return slice(*edges[np.searchsorted(edges, [first, first + size], side="right") - 1])

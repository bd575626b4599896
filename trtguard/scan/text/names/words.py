"""What is known about one word without its context: from Faker's names and the model's tokens."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from trtguard.scan.text import models
from trtguard.scan.text.names import lookalikes
from trtguard.scan.text.partial_import import without_init

# fmt: off
_LOCALES = (
    "en", "en_US", "en_GB", "en_IE", "en_IN", "en_KE", "en_NZ", "en_PK", "de_DE", "de_AT", "fr_FR",
    "fr_BE", "fr_DZ", "es_ES", "es_MX", "it_IT", "nl_NL", "pl_PL", "pt_BR", "pt_PT", "sv_SE",
    "da_DK", "no_NO", "fi_FI", "cs_CZ", "hu_HU", "hr_HR", "ro_RO", "sl_SI", "tr_TR", "ru_RU",
    "el_GR", "ja_JP",
)
# fmt: on
_INFLECTION = re.compile(r"(?:s|es|ed|d|ing|ly|er|ers|est|able|ness|ment|ments|al)$")
_ABSTRACT = re.compile(
    r".{3}(?:tions?|sions?|ities|ity|ness|ments?|ically|ously|ised|ized|[sz]ers?|[sz]ing|ology|isms?"
    r"|ables?|ible|ives?|ical|ional|ated|ating|ators?|less|ful|ware)$"
)
_SYLLABLE = (
    r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])"
    r"(?:iang|iong|uang|iao|ian|ing|uai|uan|ang|eng|ong|ai|ao|an|ei|en|ia|ie|in|iu|ou|ua|ue|ui|un"
    r"|uo|[aeiou])"
)
_PINYIN = re.compile(f"(?:{_SYLLABLE}){{1,2}}")
# fmt: off
_PINYIN_SURNAMES = frozenset({
    "wang", "li", "zhang", "liu", "chen", "yang", "huang", "zhao", "wu", "zhou", "xu", "zhu", "hu",
    "guo", "gao", "luo", "zheng", "liang", "xie", "tang", "deng", "feng", "cao", "peng", "zeng",
    "xiao", "tian", "dong", "yuan", "cai", "jiang", "cheng", "wei", "shen", "yao", "cui", "zhong",
    "liao", "jia", "qiu", "xiong", "qin", "xue", "zou", "lin", "sun", "ma",
})
# fmt: on


@dataclass(frozen=True, slots=True)
class Word:
    ordinary: bool  # An English word, a month or a term of the trade.
    given: bool
    surname: bool
    frequent: bool  # As a given name.
    familiar: bool  # The model has it, with a capital, as one token: London, Smith.
    pinyin: bool
    pinyin_surname: bool

    @property
    def plain_given(self) -> bool:
        return self.given and not self.ordinary

    @property
    def plain_surname(self) -> bool:
        return self.surname and not self.ordinary


class Lexicon:
    def __init__(self, *, offline: bool) -> None:
        tokens = [token for token in models.vocabulary(offline=offline) if token.isalpha()]
        self._ordinary = frozenset(filter(str.islower, tokens))
        self._familiar = frozenset(token.lower() for token in tokens if token.istitle())
        self._given, self._surnames = _listed_names()
        self.look_up = lru_cache(maxsize=1 << 16)(self._look_up)

    def _look_up(self, spelling: str) -> Word:
        word = spelling.lower()
        if word in lookalikes.TERMS:
            return Word(True, False, False, False, False, False, False)
        bare = _unaccented(word)
        locales = max(self._given[word], self._given[bare])
        frequent = locales >= 4 or (locales > 0 and word in self._familiar)
        surname = word in self._surnames or bare in self._surnames
        if word in self._ordinary or word in lookalikes.WORDS_AND_NAMES:
            ordinary, given = True, word in lookalikes.WORDS_AND_NAMES
        else:
            ordinary = not (frequent or surname) and self._is_derived(word)
            given = locales > 0 and len(word) > 2 and not ordinary
        return Word(
            ordinary,
            given,
            surname,
            frequent and given,
            word in self._familiar,
            bool(_PINYIN.fullmatch(word)),
            word in _PINYIN_SURNAMES,
        )

    def _is_derived(self, word: str) -> bool:
        stem = _INFLECTION.sub("", word)
        stems = {stem, stem + "e", word.removesuffix("s"), word.removesuffix("ies") + "y"}
        return bool(_ABSTRACT.search(word)) or any(
            len(stem) > 3 and (stem in self._ordinary or stem in lookalikes.TERMS) for stem in stems
        )


@cache
def open_lexicon(*, offline: bool) -> Lexicon:
    return Lexicon(offline=offline)


def _listed_names() -> tuple[Counter[str], set[str]]:
    """In how many locales each given name is listed, and the surnames."""
    given: Counter[str] = Counter()
    surnames: set[str] = set()
    with without_init("faker") as load:
        for locale in _LOCALES:
            lists = vars(load(f"providers.person.{locale}").Provider)
            given.update(_names(lists, "first_"))
            surnames |= _names(lists, "last_")
    return given, surnames


def _names(lists: Mapping[str, object], kind: str) -> set[str]:
    chosen = (v for key, v in lists.items() if kind in key and isinstance(v, tuple | list | dict))
    text = "\n".join(name for names in chosen for name in names if isinstance(name, str)).lower()
    # File names drop accents or spell them out.
    spelled_out = text.replace("ä", "ae").replace("ö", "oe").replace("ü", "ue").replace("ß", "ss")
    return set(
        text.split("\n")
        if text.isascii()
        else f"{text}\n{spelled_out}\n{_unaccented(text)}".split("\n")
    )


def _unaccented(text: str) -> str:
    return (
        text
        if text.isascii()
        else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    )

"""What is known about one word without its context: from Faker's names and the model's tokens."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from trtguard.core.digests import sha256_file
from trtguard.scan.detectors.text import models
from trtguard.scan.detectors.text.disk_cache import load_or_make
from trtguard.scan.detectors.text.names import lookalikes

_LOCALES = """
    en en_US en_GB en_IE en_IN en_KE en_NZ en_PK de_DE de_AT fr_FR fr_BE fr_DZ es_ES es_MX it_IT
    nl_NL pl_PL pt_BR pt_PT sv_SE da_DK no_NO fi_FI cs_CZ hu_HU hr_HR ro_RO sl_SI tr_TR ru_RU el_GR
    ja_JP
"""
_INFLECTION = re.compile(r"(?:s|es|ed|d|ing|ly|er|ers|est|able|ness|ment|ments|al)$")
_ABSTRACT = re.compile(
    r".{3}(?:tions?|sions?|ities|ity|ness|ments?|ically|ously|ised|ized|[sz]ers?|[sz]ing|ology"
    r"|isms?|ables?|ible|ives?|ical|ional|ated|ating|ators?|less|ful|ware|ung(?:en)?|[hk]eit)$"
    r"|([a-z])\1\1|^[b-df-hj-np-tv-xz]+$"  # Drawn out, or with no vowel.
)
_SURNAME_ENDING = re.compile(
    r".{3}(?:[oe]v[aá]?|[oe]v(?:ich|na)|i[ćč]|sk[iy]y?|ska|cki|czyk|enko|escu|sson|[dlnrst]sen"
    r"|d[oó]ttir|str[oö]m|qvist|mann|poulos|akis|shvili|o[gğ]lu|inen)$"
)
_SYLLABLE = (
    r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])"
    r"(?:iang|iong|uang|iao|ian|ing|uai|uan|ang|eng|ong|ai|ao|an|ei|en|ia|ie|in|iu|ou|ua|ue|ui|un"
    r"|uo|[aeiou])"
)
_PINYIN = re.compile(f"(?:{_SYLLABLE}){{1,2}}")


@dataclass(frozen=True, slots=True)
class Word:
    ordinary: bool  # An English word, a month or a term of the trade.
    given: bool = False
    surname: bool = False
    frequent: bool = False  # As a given name.
    familiar: bool = False  # The model has it, with a capital, as one token: London, Smith.
    pinyin: bool = False
    pinyin_surname: bool = False

    @property
    def plain_given(self) -> bool:
        return self.given and not self.ordinary

    @property
    def plain_surname(self) -> bool:
        return self.surname and not self.ordinary


class Lexicon:
    def __init__(self, lists: Mapping[str, list[str]]) -> None:
        self._ordinary, self._familiar = frozenset(lists["ordinary"]), frozenset(lists["familiar"])
        self._given, self._widespread = frozenset(lists["given"]), frozenset(lists["widespread"])
        self._surnames = frozenset(lists["surnames"])
        self.look_up = lru_cache(maxsize=1 << 16)(self._look_up)

    def _look_up(self, spelling: str) -> Word:
        word = spelling.lower()
        if word in lookalikes.TERMS or word in lookalikes.FOREIGN_WORDS:
            return Word(ordinary=True)
        bare = _unaccented(word)
        given = word in self._given or bare in self._given
        frequent = given and (bare in self._widespread or word in self._familiar)
        surname = word in self._surnames or bare in self._surnames
        if word in self._ordinary or word in lookalikes.WORDS_AND_NAMES:
            ordinary, given = True, word in lookalikes.WORDS_AND_NAMES
        else:
            ordinary = not (frequent or surname) and self._is_derived(word)
            given = given and len(word) > 2 and not ordinary
            surname = surname or (not ordinary and bool(_SURNAME_ENDING.search(word)))
        return Word(
            ordinary,
            given,
            surname,
            frequent and given,
            word in self._familiar,
            bool(_PINYIN.fullmatch(word)),
            word in lookalikes.PINYIN_SURNAMES,
        )

    def _is_derived(self, word: str) -> bool:
        stem = _INFLECTION.sub("", word)
        stems = {stem, stem + "e", word.removesuffix("s"), word.removesuffix("ies") + "y"}
        if stem != word and stem[-2:-1] == stem[-1:]:  # As in "logged".
            return stem[:-1] in self._ordinary or stem in self._ordinary
        return bool(_ABSTRACT.search(word)) or any(
            len(stem) > 3 and (stem in self._ordinary or stem in lookalikes.TERMS) for stem in stems
        )


@cache
def open_lexicon(*, offline: bool, trust_cache: bool) -> Lexicon:
    """The word lists. They are saved, so that a scan need not import Faker's 33 locales."""
    key = [models.VOCABULARY.sha256, sha256_file(Path(__file__)), version("faker")]
    make = partial(_word_lists, offline=offline)
    return Lexicon(json.loads(load_or_make("words", key, make, trust_cache=trust_cache)))


def _word_lists(*, offline: bool) -> bytes:
    tokens = [token for token in models.vocabulary(offline=offline) if token.isalpha()]
    locales_of: Counter[str] = Counter()
    surnames: set[str] = set()
    for locale in _LOCALES.split():
        provider = vars(import_module(f"faker.providers.person.{locale}").Provider)
        locales_of.update(_names(provider, "first_"))
        surnames |= _names(provider, "last_")
    lists = {
        "ordinary": [token for token in tokens if token.islower()],
        "familiar": [token.lower() for token in tokens if token.istitle()],
        "given": [*locales_of],
        "widespread": [name for name, locales in locales_of.items() if locales >= 4],
        "surnames": [*surnames],
    }
    return json.dumps(lists, ensure_ascii=False).encode()


def _names(provider: Mapping[str, object], kind: str) -> set[str]:
    lists = (v for key, v in provider.items() if kind in key and isinstance(v, tuple | list | dict))
    text = "\n".join(name for names in lists for name in names if isinstance(name, str)).lower()
    # File names drop accents or spell them out.
    spelled_out = text.replace("ä", "ae").replace("ö", "oe").replace("ü", "ue").replace("ß", "ss")
    return set(f"{text}\n{spelled_out}\n{_unaccented(text)}".split("\n"))


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))

"""Splits text into words, and knows which words of a name are not the name itself."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib import import_module
from typing import NamedTuple

# Chinese, Japanese and Korean, in which no space need part a name from the next word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
LETTER = rf"[^\W\d_{UNSPACED}]"

TITLES = frozenset(
    re.split(
        r"\s+",
        """mr mrs ms miss mx master sir dame lady lord madam dr doctor prof professor rev reverend
        fr capt captain col colonel major gen lt sgt hon count countess baron jr sr ii iii iv md
        phd rn esq nurse patient herr herrn frau med dipl ing mme mlle madame monsieur docteur pr
        senor senora senorita sra srta dra doctora don dona dna paciente signor signora sig dott
        dottor dottore dottoressa ssa dhr mevr mevrouw meneer drs ir jonkheer pan pani""",
    )
)
PARTICLES = frozenset(
    re.split(
        r"\s+",
        """de del della dei degli di da das do dos du des la las le les lo los el al y e i d van
        von vom zu zur der den ter ten te het af av bin bint ibn abu st san santa mc mac o the of
        and und et""",
    )
)

_WORD = re.compile(rf"(?:{LETTER}[\u0300-\u036f]*)+|\d+|[{UNSPACED}]")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
# Base64 and digests, in which any short word or number occurs by chance.
_OPAQUE = re.compile(r"[A-Za-z0-9+/]{100,}|(?<![0-9a-f])(?=\d*[a-f])[0-9a-f]{24,}")
_SPACED_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|{LETTER}[^\s{UNSPACED}]*")
_FEWEST_WORDS = 6  # Of running text.
_LANGUAGES = ("de_DE", "es_ES", "fr_FR", "it_IT", "nl_NL", "pl_PL", "zh_CN")
_COMMONEST_SURNAMES = 50


class TextWord(NamedTuple):
    """A run of letters, a run of digits, or one Chinese character."""

    key: str  # In lower case and without accents.
    start: int
    end: int


def words_in(text: str) -> list[TextWord]:
    """The words of a text. `toveBrandvold2` is three."""
    words = []
    for match in _WORD.finditer(_OPAQUE.sub(lambda blob: "\0" * len(blob[0]), text)):
        start = match.start()
        for part in _HUMP.split(match[0]):
            words.append(TextWord(folded(part), start, start + len(part)))
            start += len(part)
    return words


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """The word in lower case and without accents."""
    parts = unicodedata.normalize("NFKD", word.casefold())
    return "".join(part for part in parts if not unicodedata.combining(part))


def is_unspaced(text: str) -> bool:
    return bool(re.fullmatch(f"[{UNSPACED}]+", text))


def is_running_text(text: str) -> bool:
    """Whether a text has enough words to be a sentence, and not just a value or a label."""
    words = _SPACED_WORD.findall(text[:1000])
    # A name with its titles may be as long, but its words have capitals.
    return len(words) >= _FEWEST_WORDS and 3 * sum(not w[0].isupper() for w in words) > len(words)


@cache
def ordinary_words() -> frozenset[str]:
    """The commonest words of several languages, from Faker. Many are names too, as "brown" is."""
    english = import_module("faker.providers.lorem.en_US").Provider
    own = [*english.word_list, *(w for words in english.parts_of_speech.values() for w in words)]
    providers = (import_module(f"faker.providers.lorem.{name}").Provider for name in _LANGUAGES)
    others = {folded(word) for provider in providers for word in provider.word_list}
    # Lists that were counted from books hold the commonest names as well.
    people = import_module("faker.providers.person.en_US").Provider
    surnames = sorted(people.last_names, key=people.last_names.get)[-_COMMONEST_SURNAMES:]
    others -= set(map(folded, (*people.first_names, *surnames)))
    return frozenset(others.union(word for word in own if word.islower()))


@cache
def common_surnames() -> frozenset[str]:
    """English ones. Many began as nouns, and "the baker" or "a ward" still is one."""
    return frozenset(map(folded, import_module("faker.providers.person.en_US").Provider.last_names))

"""Generated sentences, made from the files in templates/.

In a template, `(a|b)` is a choice and `@name a|b` defines the slot `{name}`. The other slots:

    {N} a full name    {F} a given name    {L} a surname    {C} a Chinese name    {A} an address
    {P} a name in any form, maybe with a title
    {S} somebody: {P}, or words such as "the patient", so that context alone makes no name
    {X} somebody or something: {S}, or a company

`{L:thing}` is a surname that names a thing, as in "Parkinson's disease".
"""

import base64
import random
import re
from pathlib import Path

from scripts.tagger.labelled import ADDRESS, PERSON, PLACE, PLAIN, THING, UNKNOWN, Text
from scripts.tagger.lexicon import Lexicon, unaccented

_CHOICE = re.compile(r"\(((?:[^()|]|\\\|)*(?:\|(?:[^()|]|\\\|)*)+)\)")


class Sentences:
    def __init__(self, lexicon: Lexicon, keys: list[str], draw: random.Random) -> None:
        """`keys` are identifiers from code."""
        self._lexicon, self._keys, self._draw = lexicon, keys, draw
        self._templates: dict[str, list[str]] = {}
        self.choices: dict[str, dict[str, list[str]]] = {}
        for path in sorted(Path(__file__).with_name("templates").glob("*.txt")):
            lines = path.read_text(encoding="utf-8").splitlines()
            named = (line[1:].split(" ", 1) for line in lines if line[0] == "@")
            self.choices[path.stem] = {name: values.split("|") for name, values in named}
            self._templates[path.stem] = [line for line in lines if line[0] not in "#@"]

    def make(self, language: str) -> Text:
        """A sentence in this language, or with "machine" a line of a log, a key or a path."""
        template = self._draw.choice(self._templates[language])
        return self.fill(template, "en" if language == "machine" else language)

    def fill(self, template: str, language: str) -> Text:
        def choose(match: re.Match[str]) -> str:
            return self._draw.choice(re.split(r"(?<!\\)\|", match[1])).replace("\\|", "¦")

        while _CHOICE.search(template):
            template = _CHOICE.sub(choose, template)
        template = template.replace("\\n", "\n").replace("\\t", "\t").replace("¦", "|")
        text: Text = []
        for index, part in enumerate(re.split(r"\{(\w+(?::thing)?)\}", template)):
            if index % 2 == 0:
                text.append((part, PLAIN))
            elif part.endswith(":thing"):
                text += [(words, THING) for words, _ in self.slot(part[:-6], language)]
            else:
                text += self.slot(part, language)
        return text

    def slot(self, name: str, language: str) -> Text:
        draw = self._draw
        if name in self.choices.get(language, ()):
            return [(draw.choice(self.choices[language][name]), PLAIN)]
        if name in ("P", "S", "X"):
            return self.fill(self._somebody(name, language), language)
        if name in ("N", "F", "L", "C", "foreign", "surname", "id", "fullid"):
            return [(self._name(name, language), PERSON)]
        if name == "A":
            return self._address(language)
        if value := self._thing(name, language):
            return [(value, THING)]
        return [(self._filler(name, language), PLAIN)]

    def _somebody(self, slot: str, language: str) -> str:
        chance = self._draw.random()
        if slot == "X" and chance < 0.3:
            return "({org}|{org}|{brand} {Noun})" if language != "zh" else "({org}|{org}|{city})"
        if slot != "P" and chance > 0.78:
            return "{someone}"
        if language == "zh":
            return "({C}|{C}|{C}|{C}|{C}|{C}{title}|{surname}{title})"
        return "({N}|{N}|{N}|{N}|{F}|{F}|{L}|{title} {L}|{title} {L}|{title} {N})"

    def name_forms(self, given: str, surname: str, language: str) -> list[str]:
        """The ways to write one full name, the usual ones more than once."""
        second, other = self._lexicon.name_parts(language)
        return [
            *[f"{given} {surname}"] * 9,
            *(f"{surname}, {given}", f"{surname} {given}", f"{surname.upper()} {given}"),
            *(f"{given} {surname.upper()}", f"{given[0]}. {surname}", f"{given} {surname[0]}."),
            *(f"{given} {second[0]}. {surname}", f"{given} {second} {surname}"),
            *(f"{given} {surname}-{other}", f"{given} {surname} {other}"),
            *(f"{surname}, {given} {second[0]}", f"{surname}^{given}".upper()),
        ]

    def _name(self, slot: str, language: str) -> str:
        draw, lexicon = self._draw, self._lexicon
        if slot == "surname":
            return lexicon.chinese_surname()
        if slot == "foreign":
            return "·".join(lexicon.pick("zh foreign") for _ in range(draw.choice((1, 1, 2))))
        if language == "zh":
            return lexicon.chinese_name()
        given, surname = lexicon.name_parts(language)
        if slot in ("F", "L"):
            return given if slot == "F" else surname
        if slot == "N":
            return draw.choice(self.name_forms(given, surname, language))
        if slot == "fullid" and draw.random() < 0.15:
            return lexicon.chinese_name()
        pair = [given, surname][:: draw.choice((1, 1, 1, -1))]
        spelled = self._as_identifier(unaccented(" ".join(pair)))
        short = unaccented(draw.choice((given, given[0] + surname))).lower()
        return short if slot == "id" and draw.random() < 0.4 else spelled

    def _as_identifier(self, words: str) -> str:
        joint = self._draw.choice(("_", "_", "_", "-", ".", "", " "))
        words = words if joint == "" else self._draw.choice((words, words.lower(), words.lower()))
        return words.replace(" ", joint)

    def _address(self, language: str) -> Text:
        draw, faker = self._draw, self._lexicon.faker(language)
        if language == "zh":
            lead = draw.choice(("", faker.province(), faker.city(), self._lexicon.pick("zh city")))
            road = self._lexicon.brand("zh") + draw.choice(("路", "街", "大道", "巷", "东路"))
            estate = f"{self._lexicon.brand('zh')}(小区|花园|苑|大厦)1(栋|号楼)(2单元|)301(室|)"
            if draw.random() < 0.3:
                return [(draw.choice(self._lexicon.chinese_addresses), ADDRESS)]
            rest = self.fill(f"({road}{{n}}号|{road}{{n}}号{estate}|{estate})", "zh")
            return [(lead + "".join(words for words, _ in rest), ADDRESS)]
        if draw.random() < 0.25:
            faker = self._lexicon.faker(draw.choice(("en", "de", "fr", "es", "it", "da", "sk")))
        street = faker.street_address().replace("\n", ", ").strip()
        if not re.search(r"\d", street):
            street = draw.choice((f"{street} 12", f"12 {street}"))
        town = draw.choice(("{} {}", "{1} {0}")).format(faker.postcode(), faker.city())
        rest = [(draw.choice((", ", "\n")) + town, UNKNOWN & ~PERSON)]
        return [(street, ADDRESS), *rest[: draw.random() < 0.5]]

    def _thing(self, slot: str, language: str) -> str:
        draw, lexicon = self._draw, self._lexicon
        prefix = "zh " if language == "zh" else ""
        match slot:
            case "city":
                is_local = language == "zh" or draw.random() < 0.5
                return lexicon.pick(f"{language} city" if is_local else "city")
            case "country":
                return lexicon.pick(f"{language} country")
            case "org":
                return lexicon.company(language)
            case "brand":
                return lexicon.brand(language) if not prefix else lexicon.company("zh")
            case "car":
                model = draw.choice((lexicon.brand("en"), lexicon.pick("city").split()[0]))
                return f"{lexicon.pick('make')} {model}{draw.choice(('', '', ' 200', ' GT'))}"
            case "thing" | "drug" | "disease":
                return lexicon.pick(prefix + slot)
            case "thingid":
                return self._as_identifier(lexicon.pick(draw.choice(("thing", "thing", "city"))))
        return ""

    def _filler(self, slot: str, language: str) -> str:
        draw, lexicon = self._draw, self._lexicon
        match slot:
            case "n":
                return "1" * draw.choice((1, 2, 2, 2, 3, 3, 4))
            case "year":
                return "2000"
            case "phone":
                return "1" * 11
            case "date" if language == "zh":
                return draw.choice(("2020年1月10日", "1月10日", "2020-01-01"))
            case "date":
                return draw.choice(("2020-01-01", "01/01/2020", "01.01.2020", "1/10", "20200101"))
            case "month":
                return lexicon.faker(language).month_name()
            case "code":
                return lexicon.faker("en").bothify(draw.choice(("??####", "#######", "???-###")))
            case "blob":
                return base64.b64encode(draw.randbytes(draw.randrange(9, 30))).decode()
            case "key":
                return draw.choice(self._keys)
            case "street":
                return lexicon.faker(language).street_name()
            case "noun" | "Noun":
                word = lexicon.pick("zh common" if language == "zh" else "common")
                if language not in ("en", "zh"):
                    word = lexicon.faker(language).word()
                return word.title() if slot == "Noun" else word
        raise ValueError(f"No template slot is called {slot}.")

    def swapped(self, text: Text, language: str) -> Text:
        """The text with some of its names replaced, so that they must be known by their context."""
        draw, swapped = self._draw, []
        for words, label in text:
            if label == PERSON and draw.random() < (0.5 if language == "zh" else 0.35):
                is_full = language == "zh" or " " in words
                slot = "N" if is_full else draw.choice("FL")
                is_foreign = language == "zh" and draw.random() < 0.2
                words = self._name("foreign" if is_foreign else slot, language)
            elif label in (THING, PLACE) and draw.random() < 0.15:
                words = self._thing("org" if label == THING else "city", language)
            swapped.append((words, label))
        return swapped

"""Street addresses, as they are written in English, in much of Europe and in Chinese."""

import re

from trtguard.runtime.patterns import LEFT
from trtguard.scan.detectors.text import vocabulary
from trtguard.scan.detectors.text.rule import HAN, Match, TextRule

_START = r"(?<![\p{Latin}\p{Greek}\p{Cyrillic}\d])"
_END = r"(?![\p{Latin}\p{Greek}\p{Cyrillic}\d])"
_HOUSE = rf"{_START}(?<![\d$£€][.,:]|[$£€])\d{{1,6}}(?:[-/]\d{{1,4}})?[A-Za-z]?{_END}(?![.,:]\d|%)"
_NUMBERS = rf"(?:{_START}\d{{1,6}} )?{_HOUSE}"
_NOT_YEAR = r"(?!(?:19|20)\d\d\b)"
_FILLER = (
    "the|a|an|of|on|in|at|to|for|from|by|with|and|or|is|are|was|per|this|that|my|your|our|each|down"
    "|up|across|along|off|am|pm|min|mins|minutes?|hours?|days?|weeks?|years?|miles?|km|m|meters?"
    "|metres?|feet|blocks?|people|cars?|lanes?|way|times?|more|other|different|busy|paved|dirt"
)
_ORDINAL = r"\d{1,3}(?i:st|nd|rd|th)"
_WORD = rf"(?!(?i:{_FILLER}) )(?:\p{{L}}[\p{{L}}'-]{{0,24}}\.?|{_ORDINAL})"
_NAME = rf"(?!(?i:{_FILLER}) )(?:\p{{Lu}}[\p{{L}}'-]{{0,24}}\.?|{_ORDINAL})"
_PARTICLE = r"(?:de|del|della|dei|di|da|do|dos|das|du|des|la|las|los|le|van|der|den|von|[dl]')"
_NAMES = rf"(?:{_PARTICLE} ?){{0,2}}{_NAME}(?: (?:{_PARTICLE} ?){{0,2}}{_NAME}){{0,3}}"

_STREETS = "street|avenue|boulevard|blvd|road|ave|rd|st|str"
# These are ordinary words too, so they and the name must have capitals.
_WAYS = (
    "Drive|Dr|Lane|Ln|Court|Ct|Place|Pl|Way|Close|Terrace|Square|Sq|Circle|Crescent|Parkway|Pkwy"
    "|Highway|Hwy|Gardens|Grove|Mews|Trail|Plaza|Alley|Parade|Quay|Walk|Row"
    "|Causeway|Expressway|Freeway|Turnpike"
)
_ENDINGS = (
    "straße|strasse|str|gasse|weg|platz|allee|damm|ufer|straat|laan|plein|gracht|steeg|dreef"
    "|singel|gatan|vägen|väg|gränd|veien|vegen|vei|gata|vej|gade|stræde|katu|kuja|polku|ntie|braut"
    "|stræti|vegur"
)
_AFTER_NAME = "straße|strasse|str\\.|weg|platz|allee|utca|útja|út|u\\.|tér|krt\\.|rkp\\.|vei"
_BEFORE_NAME = (
    "rue|avenue|boulevard|chemin|impasse|allée|quai|viale|vicolo|piazza|corso|strada|calle|avenida"
    "|avda\\.|av\\.|paseo|camino|carrer|plaza|c/|rua|travessa|praça|alameda|ul\\.|ulica|aleja|ул\\."
    "|улица"
)
_UNITS = "apt|apartment|suite|ste|flat|unit|studio"
_UNIT = rf"(?i:{_UNITS})\.? ?#?\d{{1,5}}[A-Za-z]?{_END}"
_BREAK = r"(?:,? ?\r?\n(?:[^\w\s\x00]{1,3} | )?|, ?| )"  # A line may be quoted, as in "> ".
_US_POSTCODE = r"\b[A-Z]{2},? \d{5}(?:-\d{4})?"
_UK_POSTCODE = r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}"
_TOWN = rf"{_NAME}(?: {_NAME}){{0,2}}"
_POSTAL = rf"(?:{_TOWN}{_BREAK}){{1,2}}(?:{_US_POSTCODE}|{_UK_POSTCODE}){_END}"
# The rest of the address belongs to the finding, so that scrubbing leaves none of it.
_REST = (
    rf"(?: (?:[NS][EW]|North|South|East|West){_END})?(?:{_BREAK}{_UNIT})?"
    rf"(?:{_BREAK}(?:{_POSTAL}|\d{{4,5}} {_TOWN})|(?:\n\s{{0,2}}{_TOWN}){{1,3}} \d{{4,6}}{_END})?"
)

_NOT_A_STREET = (
    r"(?i)\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|(?:mon|tues|wednes|thurs|fri|satur"
    r"|sun)day|[ap]m|utc|gmt|[kmgt]i?b|[kmg]?hz|fps|gpus?|cpus?|usd|eur|version|step|epoch|level"
    r"|page|chapter|section|figure|table|line|port|node|worker|layer|stage|phase|windows|python"
    r"|room|gate|batch|item|device|server|queue|partition|shard|rank|error)\b"
)


def _names_a_street(match: Match) -> bool:
    return not re.search(_NOT_A_STREET, match["street"])


def _is_outside_numbered_list(match: Match) -> bool:
    """Whether the match is not an entry in a numbered list, as the class "23 Slippery road" is."""
    text, start = match.string, match.start()
    if text[max(start - 1, 0) : start].strip("\n"):
        return True
    number = int(re.findall(r"\d+", match[0])[0])
    lines = re.findall(r"(?m)^(\d{1,6}),? (.*)", text[max(start - 160, 0) : match.end() + 160])
    street = re.compile(rf"(?i)\b(?:{_STREETS}|{_WAYS})\b")
    return sum(abs(int(n) - number) <= 3 and not street.search(rest) for n, rest in lines) < 2


_CHINESE_ROADS = "路|街|大道|巷|弄|胡同|村|小区|花园|公寓|大厦"
_CHINESE_NUMBER = (
    r"[0-9A-Za-z一二三四五六七八九十百零-]{1,6} ?(?:号楼|号院|号|號|弄|栋|幢|座|单元|楼|层|室|组)"
)
_CHINESE_PLACE = rf"(?:(?![的在是于到往至住址了请寄送]){HAN})"
_CHINESE_LABELS = "住址|地址|住所|居住地|户籍地?|家住|住在|现住"

_ADDRESS_LABELS = (
    "(?:home|street|postal|mailing|billing|shipping|delivery|residential|patient|customer|user"
    "|full) addr(?:ess)?|(?:users?|people|persons?|contacts?) address|street(?: name)?|住址|居住地"
    f"|(?:^|(?:{vocabulary.PEOPLE})[ns]? )(?:{vocabulary.ADDRESS_HEADERS})"
    "|(?:家庭|收货|收件|联系|通讯|通信|户籍|居住|详细|配送|客户|患者)地址"
)

STREET_ADDRESS = TextRule("STREET_ADDRESS", "a street or postal address")
# 221B Baker Street
STREET_ADDRESS.add_pattern(
    rf"(?!0[ _]){_NUMBERS},?(?P<gap>[ _])(?:{_WORD}(?P=gap)){{1,4}}(?!str\b|str_)"
    rf"(?i:{_STREETS}){_END}"
    rf"(?! (?:signs?|scenes?|images?|view|segments?|maps?)\b){_REST}",
    hint=rf"(?i)[ _](?:{_STREETS})(?:[^a-z]|$)",
    check=_is_outside_numbered_list,
)
# 742 Evergreen Terrace
STREET_ADDRESS.add_pattern(
    rf"{_NOT_YEAR}{_NUMBERS},? (?:{_NAME} ){{1,3}}(?<!(?i:hard|flash|usb|ssd|disk|wheel|supreme) )"
    rf"(?:{_WAYS}|{_WAYS.upper()}){_END}{_REST}",
    hint=rf" (?:{_WAYS}|{_WAYS.upper()})(?:[^a-z]|$)",
    confidence=0.75,
    check=_is_outside_numbered_list,
)
# Hauptstraße 5
STREET_ADDRESS.add_pattern(
    rf"{_START}(?:\d{{1,6}} )?(?:\p{{L}}[\p{{L}}-]{{2,40}}(?<=\p{{L}}[\p{{L}}-](?i:{_ENDINGS}))\.?"
    rf"(?<!\b\p{{Ll}}+str\.?)|{_WORD} (?i:{_AFTER_NAME})) {_HOUSE}{_REST}",
    hint=rf"(?i)(?:{_ENDINGS}|{_AFTER_NAME})\.? \d",
)
# 12 rue de la Paix, or Calle Mayor 7
STREET_ADDRESS.add_pattern(
    rf"(?:{_NUMBERS},? (?i:{_BEFORE_NAME}) (?:{_NAMES}|(?:{_PARTICLE} ?){{1,2}}{_WORD})"
    rf"(?:,? {_HOUSE})?"
    rf"|{_START}(?:(?i:{_BEFORE_NAME})|Via) ?(?<=[ ./]){_NAMES},? {_NOT_YEAR}{_HOUSE}"
    rf"|{_START}(?i:rue|calle|avenida|rua|viale|piazza|ul\.)(?: {_WORD}){{1,4}},? {_HOUSE})"
    rf"{_REST}",
    hint=rf"(?i)(?:^|[^a-z])(?:(?:{_BEFORE_NAME}|via) |c/|ul\.|av\.|avda\.|ул\.)",
)
# P.O. Box 1234, or a military post office
STREET_ADDRESS.add_pattern(
    rf"{LEFT}(?i:(?:p\.? ?o\.? box|post ?box|postfach|postbus|(?:psc|unit) \d{{1,5}},? box)"
    rf" \d{{1,6}}|(?:(?:uss|usns|usnv|uscgc) \p{{L}}{{2,24}}{_BREAK})?[adf]po a[aep] \d{{5}})"
    rf"(?:{_BREAK}(?i:[adf]po a[aep]) \d{{5}})?{_REST}",
    hint=r"(?i)(?:box|postfach|postbus|po a[aep]) \d",
)
# A street of any kind, known by the flat after it.
STREET_ADDRESS.add_pattern(
    rf"(?:{_NUMBERS},? (?:{_NAMES}(?: \p{{Ll}}{{2,12}})?(?: {_HOUSE}\.?)?"
    rf"|(?:{_WORD} ){{1,3}}{_HOUSE}\.?)|{_START}{_NAMES} {_HOUSE}\.?)"
    rf"{_BREAK}(?=(?i:apt|suite|flat|apartment)){_UNIT}{_REST}"
    rf"|(?:{_HOUSE}(?: {_WORD}){{1,4}}{_BREAK})?{LEFT}(?i:apt)\. ?\d{{1,5}}{_REST}",
    hint=r"(?i)(?:apt|apartment|suite|flat)\.? ?#?\d",
)
# A street of any kind, known by the town and postcode after it.
STREET_ADDRESS.add_pattern(
    rf"(?:{_UNIT}{_BREAK}(?:{_NUMBERS},? )?|{_NUMBERS},? ){_NAME}(?: {_WORD}){{0,3}}"
    rf"(?:{_BREAK}{_UNIT})?{_BREAK}{_POSTAL}",
    hint=r"[A-Z]{2},? \d{5}|[A-Z]\d[A-Z\d]? \d[A-Z]{2}",
)
STREET_ADDRESS.add_pattern(
    rf"{_START}(?P<street>{_NAMES}),? {_HOUSE}(?:, |\r?\n)"
    rf"(?:\d{{5}},? |\d\d-\d{{3}} |\d{{4}} ?[A-Z]{{2}}{_BREAK})(?=\p{{Lu}}\p{{Ll}}){_TOWN}",
    hint=r"\d[A-Za-z]?(?:, |\r?\n)(?:(?:\d{5},?|\d\d-\d{3}) [^\d\s]|\d{4} ?[A-Z]{2})",
    confidence=0.7,
    check=_names_a_street,
)
# 中关村大街27号
STREET_ADDRESS.add_pattern(
    rf"{_CHINESE_PLACE}{{2,24}}(?<=(?:{_CHINESE_ROADS})) ?(?:{_CHINESE_NUMBER})"
    rf"(?:{_CHINESE_PLACE}{{0,8}} ?{_CHINESE_NUMBER}){{0,4}}(?!线)",
    hint=rf"(?:{_CHINESE_ROADS}) ?(?:[0-9A-Za-z-]|一|二|三|四|五|六|七|八|九|十|百|零)",
)
STREET_ADDRESS.add_labelled(
    _CHINESE_LABELS,
    rf"{HAN}{{2,20}}(?:{_CHINESE_ROADS}|镇|乡)[\u4e00-\u9fff0-9A-Za-z-]{{0,30}}",
    confidence=0.75,
)
# Not a host, a URL, a pointer or a category such as "Pave".
STREET_ADDRESS.add_header(
    _ADDRESS_LABELS,
    r"^(?!\S*://|0x|[\w.:/@\[\]-]+$)(?=[^\x00]*\p{L}{2})[^\x00]{5,300}$"
    rf"|^(?=.*{HAN}).{{3,}}$",
)

RULES = (STREET_ADDRESS,)

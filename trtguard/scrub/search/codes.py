"""Long codes in running text. Beside a person, any of them may be that person's record number."""

from collections.abc import Iterator

from trtguard.runtime.regexes import re
from trtguard.scrub.search.words import LETTER, UNSPACED

_CODE = re.compile(
    r"(?<![\dA-Za-z])(?<!\d[.,])(?:[A-Z]{1,4}[-/]?)?\d+"
    r"(?:(?: {1,2}|[-/]|[A-Z]{1,3}|\.(?=\d+\.\d)|(?<=\d)\.(?=\d{2}\b(?![.,]\d)))\d+)*+"
    r"(?:-?[A-Z]{1,2}\b)?"
)
_DATE = re.compile(
    r"\b(?:[0-3]?\d([-/.])[0-3]?\d\1(?:19|20)?\d\d|(?:19|20)\d\d([-/.])[01]?\d\2[0-3]?\d"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:[0-2]\d(?:[0-5]\d){1,2})?"
    r"|(?:19|20)\d\d[-/](?:19|20)\d\d)(?![-/.]?\d)"
)
# A quantity has a fraction, a unit or a currency. A file's name has a suffix.
_QUANTITY_AFTER = re.compile(
    r"[.,]\d|\.[a-z][a-z\d]{1,4}\b| ?(?:[%€$£¥元/×]|(?i:[mµμunkcd]?[glm]|mm3|[im]?u|ui|ufc|cfu|m?s"
    r"|[kmg]?(?:b|hz)|k?cal|eur|usd|cells|copies|steps)\b)"
)
_QUANTITY_BEFORE = re.compile(r"[€$£¥<>±×] ?\Z")
_THOUSANDS = re.compile(r"\d{1,3}(?:[ .]\d{3})+|\d{1,3}0{3,}|\d+0[-/]\d+0|\d+\.\d+")
_WORD = re.compile(rf"{LETTER}{{2}}|[{UNSPACED}]")
_NUMBER_WORD = re.compile(
    r"(?i)(?:\b(?:n[uú]m\w{0,4}|nro?|n\.?[o°º]|id)|nummer|#|[号號码])[.: ]*\Z"
)
_NO_YEAR = re.compile(r"(?!19|20)\d{4}")
_SHORTEST_RUN, _SHORTEST_GROUPED = 5, 7


def codes_in(text: str) -> Iterator[tuple[int, str]]:
    """Each code, with the number of lines above it. Dates and quantities are not codes."""
    above = ""
    for number, line in enumerate(text.split("\n")):
        for match in _CODE.finditer(_DATE.sub(lambda date: "\0" * len(date[0]), line)):
            # A line with no word is a row of data, unless it is one code below its label.
            is_alone = match[0] == line.strip(" \t.") and _WORD.search(above)
            if _is_code(match) and (is_alone or _WORD.search(line)):
                yield number, match[0]
        above = line.strip() or above


def _is_code(match: re.Match[str]) -> bool:
    code, line = match[0], match.string
    runs = [len(run) for run in re.findall(r"\d+", code)]
    is_long = max(runs) >= _SHORTEST_RUN or (sum(runs) >= _SHORTEST_GROUPED and max(runs) > 1)
    label = line[max(0, match.start() - 16) : match.start()]
    is_long = is_long or bool(_NO_YEAR.fullmatch(code) and _NUMBER_WORD.search(label))
    if not is_long or (_THOUSANDS.fullmatch(code) and sum(runs) < 9):
        return False
    before = line[max(0, match.start() - 2) : match.start()]
    return not (_QUANTITY_AFTER.match(line, match.end()) or _QUANTITY_BEFORE.search(before))

"""What the text of a number plate looks like, in Europe and in China."""

import re
import unicodedata
from enum import IntEnum


class Likeness(IntEnum):
    """How much a text resembles a European plate's."""

    NONE = 0
    WORD = 1  # A few capitals or digits, as a plate that its owner chose may have.
    CODE = 2  # Capitals with digits: any country's plate, a misread one, or a model number.
    NATIONAL = 3  # A country's format, which product codes also have.
    DISTINCTIVE = 4  # A format that little else has.


def _formats(*formats: str) -> re.Pattern[str]:
    """In a format, `A` is a letter, `#` a digit, `-` a gap, and a space a gap that may be lost.

    The reader cannot tell O from 0 or I from 1 in the typefaces of plates.
    """
    parts = {"A": "[A-Z01]", "#": "[0-9OI]", "-": " ", " ": " ?"}
    return re.compile("|".join(formats).translate(str.maketrans(parts)))


_DISTINCTIVE = _formats(
    "A{1,3}-A{1,2} #{2,4}[EH]?",  # Germany
    "A{1,2} #{2,5} A{2,3}",  # France, Italy, Austria, Slovakia, Romania, Bulgaria and Croatia
    "#{4}-[BCDFGHJKLMNPRSTVWXYZ]{3}",  # Spain
    "#-AAA-###",  # Belgium
    "##-AAA-#|#-AAA-##|A-###-AA|AA-###-A|AAA-##-A",  # The Netherlands
    "(AA|##)-AA-##|(AA|##)-##-AA|##-AA-AA|AA-AA-##",  # The Netherlands and Portugal
    "#A(A|#)-####",  # Czechia
    "#{2,3}-A{1,2}-#{1,6}",  # Ireland
    "AA-AA-###",  # Hungary
    "AA-AA(A|#)-#{2,3}|AA-##-###",  # Slovenia and Denmark
    "AA##-AAA",  # The United Kingdom
)
_NATIONAL = _formats(
    "A{2,3} #{3,5}",  # Poland, Finland, Sweden, Greece, the Baltic states and many others
    "A{1,3} A{1,2} #{2,4}[EH]?",  # Germany
    "A{1,3} #{2,5} A{1,3}",  # Austria, Poland and Sweden
    "#{2,4} A{2,3}( #{1,3})?",  # Estonia, Spain, the Netherlands and older French plates
    "# AAA ###|#A(A|#) ####",  # Belgium and Czechia
)
_GAP = re.compile(r"(?:[^\w$€£¥/@#+&]|_)+")  # But for the marks of prices, dates and addresses.
_STRAY_END = re.compile(r"(?<=\w{5}) ?[日口目川]$")  # What a plate's frame is read as.
_CODE = re.compile(r"(?=.*[A-Z])(?=.*\d.*\d)(?!.*[A-Z]{6})[A-Z\d]{5,10}")
# A quantity with its unit, a time of day or an ordinal.
_QUANTITY = re.compile(r"[\d ]+(K[GMVW]|[CM][ML]|MG|HZ|[GMT]B|LBS?|[AP]M|MAH?|RPM|ST|[NR]D|TH)")

_PROVINCES = "京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤粵青藏川宁琼"
_SERIAL = r"(?=\w*\d)(?:[A-Z\d]{5,6}|[A-Z\d]{4}[挂学警港澳领])"
_CHINESE = re.compile(rf"[A-Z\d]? ?[{_PROVINCES}] ?[A-Z0] ?{_SERIAL}")
_CHINESE_MISREAD = re.compile(rf"\w{{0,2}} ?[A-Z] ?{_SERIAL}|[\u4e00-\u9fff]\w? ?{_SERIAL}")


def normalised(text: str) -> str:
    """The text in capitals without accents, with a space for each dash, dot, seal or sticker.

    It is empty for text in lower case, which no plate has.
    """
    letters = unicodedata.normalize("NFKD", text.replace("|", "1"))
    letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "" if sum(map(str.islower, letters)) > 1 else _GAP.sub(" ", letters.upper()).strip()


def likeness(text: str) -> Likeness:
    """How much a normalised text resembles a European plate's."""
    text = _STRAY_END.sub("", text)
    compact = text.replace(" ", "")
    if not re.fullmatch(r"[A-Z0-9]{5,10}", compact) or _QUANTITY.fullmatch(text):
        return Likeness.NONE
    has_both = not compact.isalpha() and not compact.isdigit()
    if not _CODE.fullmatch(compact) and not (has_both and _DISTINCTIVE.fullmatch(text)):
        return Likeness.WORD
    if len(compact) < 6:
        return Likeness.CODE
    if _DISTINCTIVE.fullmatch(text):
        return Likeness.DISTINCTIVE
    return Likeness.NATIONAL if _NATIONAL.fullmatch(text) else Likeness.CODE


def is_chinese(text: str) -> bool:
    """Whether a normalised text is a province, an office's letter and a serial number."""
    return bool(_CHINESE.fullmatch(text))


def may_be_chinese(text: str) -> bool:
    """Whether it would be, but for a first or second character that is lost or misread."""
    return bool(_CHINESE_MISREAD.fullmatch(text))

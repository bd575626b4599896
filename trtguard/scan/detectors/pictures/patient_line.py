"""The patient's line that a scanner burns into a picture: a name beside a birth date or an age.

Such a name has no sentence around it, is often in capitals and may come from any language, so it
is known here by its place and not by its spelling.
"""

import re
from collections.abc import Iterator

from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.metadata.dicom_profile import is_stand_in

# Medical scanners' words for the view, which in capitals can be mistaken for a name.
VIEW = re.compile(
    r"(?i)\b(ap|pa|lat|lateral|supine|prone|erect|semi|upright|decub(itus)?|portable|mobile|oblique"
    r"|axial|ax|coronal|cor|sagittal|sag|trans|trv|left|right|[lr]t|[lr]?(cc|mlo)|[lr][lu]q|chest"
    r"|abd(omen)?|pelvis|liver|kidney|thyroid|carotid|aorta|flair|dwi|fov|gain|doppler|mi|ti[bcs])\b"
)
# Words that make a line an institution's, an examination's or the label of some other date.
_NO_NAME = re.compile(
    r"(?i)h[oô]s?pital|[ck]lini|krankenhaus|ospedale|ziekenhuis|radiolog|universit|medical|imaging"
    r"|\b(cent(er|re|ro)|health|dept|stud(y|ie)|exam\w*|series|scan|acq\w*|date|datum|fecha|birth"
    r"|thorax|spine|head|brain|knee|ct|mri?|x-?ray|since|before|until|from|on|of|the|est|am|vom"
    r"|founded|established|issued?|printed|taken|copyright|valid|expir\w+)\b"
    r"|[院科部片位别]|中心|检查|患者|日期"
)
_WORD = r"[A-ZÀ-ÖØ-ÞĀ-ž](?:[^\W\d_]|['-](?=\w))+"
_NAME = rf"(?<![\w'-]){_WORD}(?:(?:, ?| )(?:{_WORD}|[A-Z]\.)){{0,4}}|(?<!\w)[\u4e00-\u9fff]{{2,4}}?"
_SEX = r"[\[(]?(?:(?<![A-Za-z])(?:[MFW]|(?i:male|female))(?![A-Za-z])|[男女])[\])]?"
_AGE = r"(?<!\d)\d{1,3} ?(?:Y|y|岁)(?:rs?|RS?)?(?![A-Za-z])"
_YEAR = r"(?:19|20)\d\d"
_DATE = (
    rf"(?<!\d)(?:[0-3]?\d[-./ ]{{1,2}}(?:[0-3]?\d|[A-Za-z]{{3}})[-./ ]{{1,2}}{_YEAR}"
    rf"|{_YEAR}[-./年][01]?\d[-./月][0-3]?\d|{_YEAR}[01]\d[0-3]\d)(?!\d)"
)
_GAP = r"[\s,;/|(]{0,3}"
_BORN = r"(?:\*|(?i:geb\.?|d\.?o\.?b\.?:?))"
_PATIENT_LINE = re.compile(
    rf"(?P<name>{_NAME}){_GAP}(?P<sex>{_SEX}{_GAP})?(?P<age>{_AGE}{_GAP})?"
    rf"(?:(?P<born>{_BORN} ?)?(?P<date>{_DATE}))?(?P<last>\)?{_GAP}{_SEX})?"
    r"(?(date)|(?(age)|(?!)))"  # It needs a date or an age.
)
_DATE_FIRST = re.compile(rf"(?m)^(?P<date>{_DATE}){_GAP}(?P<sex>{_SEX}{_GAP})?(?P<name>{_NAME})$")
_AFTER_DOB = re.compile(
    rf"(?<![A-Za-z])D\.?[O0CQ]\.?B[.: ]{{0,3}}"
    rf"({_YEAR}(?:[-./ ]?\d\d){{2}}|(?:\d\d[-./ ]?){{2}}{_YEAR})(?!\d)"
)
_RUN_TOGETHER = 12  # So many letters in one word may be two names whose space was not read.
_FIRST_DIGITAL_YEAR = 2000  # An earlier date beside a name is a birth's, and not the picture's own.


def patient_lines(page: str, *, is_grey: bool) -> Iterator[Span]:
    """The name, and the birth date if there is one, of each such line in a picture's text."""
    latest = max((_year(date) for date in re.findall(_DATE, page)), default=0)
    for line in (*_PATIENT_LINE.finditer(page), *_DATE_FIRST.finditer(page)):
        part = line.groupdict()
        name, date = part["name"], part["date"]
        words = VIEW.sub("", name).replace(",", " ").split()
        is_run_together = is_grey and name.isupper() and len("".join(words)) >= _RUN_TOGETHER
        is_full = len(words) > 1 or is_run_together or name >= "\u4e00"
        if _NO_NAME.search(name) or is_stand_in(name) or not is_full:
            continue
        has_sex = bool(part["sex"] or part.get("last"))
        is_birth = bool(date) and (
            _year(date) < _FIRST_DIGITAL_YEAR or (is_grey and _year(date) < latest - 1)
        )
        is_marked = has_sex or bool(part.get("born"))
        is_dated = is_birth or bool(part.get("age"))
        if is_marked or (is_dated and (is_grey or name.isupper())):
            yield Span("PERSON", *line.span("name"), 0.8)
            if is_birth or (date and part.get("born")):
                yield Span("DATE_OF_BIRTH", *line.span("date"), 0.7)


def misread_birth_dates(page: str) -> Iterator[Span]:
    """Dates after `DOB`, where the reader has lost a separator or mistaken the O."""
    for found in _AFTER_DOB.finditer(page):
        yield Span("DATE_OF_BIRTH", *found.span(1), 0.7)


def has_date(text: str) -> bool:
    return bool(re.search(_DATE, text))


def _year(date: str) -> int:
    return int(date[:4] if re.match(_YEAR, date) else date[-4:])

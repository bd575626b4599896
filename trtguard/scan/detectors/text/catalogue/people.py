"""Names after a label, birth dates and record numbers. `names/` finds other names."""

import re

from trtguard.runtime.patterns import SERVICE_ACCOUNTS
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.names import chinese
from trtguard.scan.detectors.text.rule import ASSIGNED, CODE, HAN, HeaderField, Match, TextRule

ROLES = (
    "patient|customer|client|employee|person|contact|doctor|physician|nurse|author|owner|holder"
    "|cardholder|applicant|borrower|beneficiary|insured|student|teacher|passenger|guest|member"
    "|recipient|sender|buyer|payer|payee|driver|guardian|parent|mother|father|spouse|annotator"
    "|reviewer|radiologist|surgeon|candidate|participant|manager|staff|speaker|photographer"
)
CHINESE_ROLES = (
    "患者|病人|客户|顾客|用户|联系人|收件人|收货人|寄件人|发件人|持卡人|申请人|负责人|经办人|借款人"
    "|投保人|被保险人|受益人|监护人|户主|车主|员工|学生|医生|医师|护士|家属|作者|标注员|乘客|会员"
)
# A "client", "driver", "parent", "member" or "owner" is as often a program's.
_CERTAIN_ROLES = re.sub(r"\|(?:client|driver|parent|member|owner|manager|candidate)\b", "", ROLES)
_NAME_LABELS = (
    f"(?:{_CERTAIN_ROLES})(?:'?s| s)? name|(?:first|last|middle|given|family|maiden|sur|fore|legal"
    "|real|nick) name|name on card|next of kin|vorname|nachname|familienname|prénom|apellidos?"
    "|cognome|姓名|姓氏|人名|(?:患者|病人|客户|联系人)名字?|收件人|收货人|持卡人"
)
_NAME_HEADERS = f"{_NAME_LABELS}|(?:^|(?:user|{ROLES})s? )full name|^姓$|联系人$"
_INLINE_LABELS = f"{_NAME_LABELS}|full name"
_WORD = r"[\p{Latin}\p{Cyrillic}\p{Greek}][\p{Latin}\p{Cyrillic}\p{Greek}'-]{0,30}+"
_MORE = rf"(?:(?:[ ^]|\. |, )(?=\p{{Lu}}){_WORD}(?![:=\w]| ?[:=])){{0,3}}"
_QUOTED = r"""(?<=["'])[^"'\\\n\x00]{1,60}(?=\\?["'])"""
_NOT_NAMES = (
    r"(?i)(?:not|no|on|in|a|an|the|spelled|spelt|misspelled|wrong|incorrect|also|still|too|very"
    r"|so|now|being|listed|written|already|just|different|required|optional|text|varchar|object"
    r"|int|integer|name|self|row|args|data|value)\b"
)


def _is_name(match: Match) -> bool:
    value = match["value"]
    return not (
        is_placeholder(value) or re.match(_NOT_NAMES, value) or value.startswith("pseudonym")
    )


WHOLE_NAME = HeaderField(_NAME_HEADERS)

PERSON = TextRule("PERSON", "a person's name", fields=[WHOLE_NAME])
PERSON.add_labelled(
    _INLINE_LABELS,
    rf"{_QUOTED}|{_WORD}(?![=(\[_]|\.\w){_MORE}|{HAN}{{2,4}}",
    gap=ASSIGNED,
    check=_is_name,
)
PERSON.add_labelled(
    "(?:my|his|her|first|last|maiden|full|family) name(?: is|'s| was)|surname is",
    _WORD + _MORE,
    gap=":? ",
    check=_is_name,
)
chinese.add_patterns(PERSON, CHINESE_ROLES)
PERSON.add_header("^[fl]name", r"^[\p{L}' -]{2,30}$")  # "fname" is as often a file's name.
PERSON.add_header(
    "user name|screen name|用户名|昵称", rf"^(?!(?:{SERVICE_ACCOUNTS})$)(?=.*\p{{L}}).{{2,40}}$"
)

_BIRTH_LABELS = (
    "date of birth|birth (?:date|day)|d o b|geburtsdatum|geburtstag|date de naissance"
    "|fecha de nacimiento|data di nascita|geboortedatum|出生日期|出生年月日?|出生时间|生日"
)
_MONTH = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\p{L}{0,6}\.?"
_DAY = r"[0-3]?\d(?i:st|nd|rd|th|\.)?"
_DATE = (
    r"(?<!\d)(?:(?:19|20)\d\d[-/.年] ?[01]?\d[-/.月] ?[0-3]?\d日?|[0-3]?\d[-/.][0-3]?\d[-/.]"
    r"(?:19|20)?\d\d"
    rf"|(?:19|20)\d\d[01]\d[0-3]\d|{_DAY}(?: of)?[ -]?{_MONTH},?[ -]?(?:19|20)?\d\d"
    rf"|{_MONTH} {_DAY},? (?:19|20)\d\d|(?:19|20)\d\d年[01]?\d月)(?!\d)"
)

DATE_OF_BIRTH = TextRule("DATE_OF_BIRTH", "a date of birth")
DATE_OF_BIRTH.fix = "Remove it, or keep only the year or an age band."
DATE_OF_BIRTH.add_labelled(
    f"{_BIRTH_LABELS}|born|geboren|geb|née? le|出生于?|生于",
    _DATE,
    gap=r"(?:[^\w\n\x00]|_|\b(?i:is|was|on|the|am)\b|[是为]){0,10}?\n?",
)
DATE_OF_BIRTH.add_pattern(
    rf"(?P<value>{_DATE}) ?出?生(?![产效成长活])", hint=r"(?:\d|日|月) ?出?生"
)
# A year alone identifies nobody.
DATE_OF_BIRTH.add_header(f"{_BIRTH_LABELS}|^born|^birth", rf"{_DATE}|^-?\d{{5,13}}$")

_RECORD_LABELS = (
    "mrn|medical record|patient (?:id|identifier|number|no)"
    "|health (?:record|plan|insurance) (?:id|number|no)"
    "|(?:accession|admission|chart|hospital|policy|claim|insurance|prescription|rx|customer|member"
    "|membership|employee|personnel|student|subscriber|loyalty card|medicaid) (?:number|num|no)"
    "|(?:member|subscriber|employee|insurance|medicaid) id|patienten (?:nummer|nr|id)|kundennummer"
    "|病历号|病案号|住院号|门诊号|就诊卡?号|病人(?:编号|id)|患者(?:编号|id)|保单号|会员卡号|工号"
    "|学号"
)

RECORD_NUMBER = TextRule(
    "RECORD_NUMBER", "a patient, policy, member or staff number after its label"
)
RECORD_NUMBER.fix = "Leave it out with `trtguard scrub --drop`, or `scrub` it to a keyed pseudonym."
RECORD_NUMBER.add_labelled(_RECORD_LABELS, CODE, confidence=0.8)
RECORD_NUMBER.add_header(_RECORD_LABELS, r"^(?!-?\d*\.\d*[1-9]\d*$)(?=.*\d).{3,64}$")

DENY_LIST = TextRule("DENY_LIST", "a word or phrase from the deny list")

RULES = (PERSON, DATE_OF_BIRTH, RECORD_NUMBER, DENY_LIST)

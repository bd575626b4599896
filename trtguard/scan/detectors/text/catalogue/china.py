"""Mainland China's own numbers. The general rules find its mobiles, cards, names and addresses."""

from trtguard.core.report import Severity
from trtguard.runtime.patterns import NUMBER_RIGHT, RIGHT
from trtguard.scan.detectors.text import checks
from trtguard.scan.detectors.text.rule import ASSIGNED, CODE_CELL, Match, TextRule

_REGION = r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])\d{4}"
_MONTH_AND_DAY = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_ID_LABELS = "身份证|身份證|身份号|resident id|shen fen zheng|sfzh?"


def _has_check_digit(match: Match) -> bool:
    """Only the check digit: stdnum's `cn.ric` refuses real cards from districts that it lacks."""
    return checks.stdnum_accepts("iso7064.mod_11_2", "".join(filter(str.isalnum, match[0])).upper())


CN_RESIDENT_ID = TextRule(
    "CN_RESIDENT_ID", "a Chinese resident identity card number", Severity.CRITICAL
)
CN_RESIDENT_ID.add_pattern(
    rf"(?<!\d|\d\.|\d[a-f]{{1,6}}){_REGION}([ -]?)(?:19|20)\d\d\1?{_MONTH_AND_DAY}\1"
    rf"\d{{3}}[\dXx]{RIGHT}",
    hint=r"\d{6}[ -]?(?:19|20)\d\d[ -]?[01]\d[0-3]\d[ -]?\d{3}[\dXx]",
    confidence=1.0,
    check=_has_check_digit,
    unless_under=r"\b(?:order|trace|request|tweet|sample|transaction|event|row) id$|单号|流水号",
)
# Cards issued before 1999 have 15 digits and no check digit.
CN_RESIDENT_ID.add_labelled(_ID_LABELS, rf"{_REGION}\d\d{_MONTH_AND_DAY}\d{{3}}{RIGHT}")
CN_RESIDENT_ID.add_header(_ID_LABELS, CODE_CELL)

_PROVINCES = "京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼"

CN_LICENSE_PLATE = TextRule("CN_LICENSE_PLATE", "a Chinese vehicle's number plate", Severity.MEDIUM)
CN_LICENSE_PLATE.add_pattern(
    rf"(?<![最更全创阿里讯为度])[{_PROVINCES}](?i:[A-HJ-Z][ ·•.-]?(?=[A-Z]{{0,3}}\d))"
    r"(?i:[DF][A-HJ-NP-Z0-9]\d{4}|\d{5}[DF]|[A-HJ-NP-Z0-9]{5}|[A-HJ-NP-Z0-9]{4}[挂学警港澳])"
    rf"{RIGHT}",
    hint=rf"(?:{'|'.join(_PROVINCES)})[A-Za-z]",
)
CN_LICENSE_PLATE.add_header("车牌|号牌", r"^(?=.*\d)(?=.*[A-Za-z]).{5,12}$")

_MESSENGER_LABELS = "微信|we chat|weixin|qq"
_MESSENGER_ID = r"[1-9]\d{4,10}|[A-Za-z](?=[A-Za-z_-]{0,19}\d)[A-Za-z0-9_-]{5,27}"

CN_MESSENGER_ID = TextRule("CN_MESSENGER_ID", "a WeChat or QQ account")
CN_MESSENGER_ID.add_labelled(
    _MESSENGER_LABELS,
    rf"(?:{_MESSENGER_ID}){NUMBER_RIGHT}",
    gap=rf"(?:号码?[是为]?[: ]{{0,2}}|(?i: ?id)?{ASSIGNED})",
    confidence=0.8,
)
CN_MESSENGER_ID.add_pattern(r"wxid_[a-z0-9]{6,24}", hint="wxid_", lead=8, confidence=0.95)
CN_MESSENGER_ID.add_header(_MESSENGER_LABELS, rf"^(?:{_MESSENGER_ID})$")

RULES = (CN_RESIDENT_ID, CN_LICENSE_PLATE, CN_MESSENGER_ID)

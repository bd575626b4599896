"""E-mail addresses and phone numbers."""

import re

from trtguard.runtime import patterns
from trtguard.runtime.patterns import LEFT, NUMBER_LEFT, NUMBER_RIGHT, RIGHT
from trtguard.scan.detectors.text import checks, vocabulary
from trtguard.scan.detectors.text.rule import NEAR, BareNumber, Match, TextRule

_ALNUM = r"\p{Latin}\p{Cyrillic}\p{Greek}0-9"
_EXTENSION = "png|jpe?g|gif|svg|webp|bmp|tiff?|pdf|txt|csv|json|np[yz]|dcm|wav|onnx|bin|js|css|log"
_DOMAIN = (
    rf"(?:[{_ALNUM}][{_ALNUM}-]{{0,62}}\.){{1,6}}"
    rf"(?!(?i:{_EXTENSION}|service|transpose|weight){RIGHT})[A-Za-z]{{2,24}}(?![A-Za-z])"
)
_AT, _DOT = r" ?[\[({](?i:at)[\])}] ?", r"(?:\.| ?[\[({](?i:dot)[\])}] ?| dot )"


def _is_mailbox(match: Match) -> bool:
    mailbox, _, domain = match[0].lower().partition("@")
    return not (
        re.fullmatch("git|no-?reply|do-?not-?reply", mailbox)
        or domain.startswith(("self.", "np.", "torch."))  # Python's matrix product.
    )


EMAIL_ADDRESS = TextRule("EMAIL_ADDRESS", "an e-mail address")
EMAIL_ADDRESS.add_pattern(
    rf"(?<![{_ALNUM}])[{_ALNUM}][{_ALNUM}_.+'-]{{0,63}}+@{_DOMAIN}",
    hint=r"[^\s]@[^\s]",
    lead=68,
    confidence=1.0,
    check=_is_mailbox,
)
EMAIL_ADDRESS.add_pattern(
    rf"(?<![{_ALNUM}])(?:[\u4e00-\u9fff]{{2,4}}@|[{_ALNUM}_.+-]{{1,64}}+(?: @ |{_AT}))"
    rf"(?:[A-Za-z0-9-]{{1,63}} ?{_DOT} ?){{1,4}}"
    rf"(?i:com|org|net|edu|gov|cn|de|fr|uk|io){RIGHT}",
    hint=r"(?i)[\[({]at[\])}]| @ |[\x80-\xbf]@",
)
EMAIL_ADDRESS.add_header(
    "e mail(?: addr(?:ess)?)?|mail addr(?:ess)?|courriel|correo(?: electr(?:ó|o)nico)?"
    "|posta elettronica|e post|邮箱(?:地址)?|电子邮件|邮件地址",
    r"^(?=.{0,80}$).*(?:@| at )|^(?=.*\p{L})(?=.*[\d._])\S{6,}$",
)

_PHONE_VERBS = (
    "(?:call|ring|text|reach|contact|dial|phone|sms)(?:s|ed|ing|able)?"
    "|(?:my|his|her|your|our|their) number"
)
_LINE = r"(?: ?(?i:x|ext\.?) ?\d{1,6})?"
_DIALLED = (
    rf"(?<![\d.])\+?(?:\(\+?\d{{1,5}}\)|\d)(?:[ ./-]?(?:\(\d{{1,5}}\)|\d)){{4,16}}+{_LINE}"
    rf"{RIGHT}(?![:,]\d\d\b)"
)
_NOT_DIALLED = (
    r"\d+\.\d+|(?:19|20)\d\d([./-])\d\d?\1\d\d?(?: .*)?|\d\d?([./-])\d\d?\2(?:19|20)\d\d(?: .*)?"
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d|\d{1,3}(?:\.\d{1,3}){3}|\d{1,3}(?:[ .]000)+|(?:\d )+\d"
)
# Countries whose numbers are written with a leading zero.
_TRUNK_REGIONS = ("GB", "DE", "FR", "CN", "NL", "IT", "CH", "SE", "AU", "IN", "JP")


def _could_be_dialled(match: Match) -> bool:
    number = re.split("[xXeE]", match["value"])[0].strip()
    return 7 <= len(checks.digits_of(number)) <= 15 and not re.fullmatch(_NOT_DIALLED, number)


def _is_grouped_or_long(match: Match) -> bool:
    value = match["value"]
    return _could_be_dialled(match) and (not value.isdigit() or 9 <= len(value) <= 11)


def _is_international(match: Match) -> bool:
    import phonenumbers

    if not _could_be_dialled(match) or re.fullmatch(r"\+\d+\.\d+", match[0]):
        return False
    # What follows the number, such as an age in the next column, may have been taken with it.
    for spelling in (match[0], match[0].rpartition(" ")[0]):
        try:
            number = phonenumbers.parse(re.sub("^00", "+", spelling))
        except phonenumbers.NumberParseException:
            continue
        clear = match[0][0] == "+" and (not match[0][1:].isdigit() or len(match[0]) > 11)
        if (phonenumbers.is_possible_number if clear else phonenumbers.is_valid_number)(number):
            return True
    return False


def _is_national(match: Match) -> bool:
    import phonenumbers

    digits = checks.digits_of(match[0])
    if not 10 <= len(digits) <= 12 or not _could_be_dialled(match):
        return False
    return any(
        phonenumbers.is_valid_number(phonenumbers.parse(digits, region))
        for region in _TRUNK_REGIONS
    )


_NOT_A_PHONE = r"\b(?:sku|isbn|ean|part|serial|order|invoice|version|shape|ndc|tracking)\b"

PHONE_NUMBER = TextRule("PHONE_NUMBER", "a phone number")
PHONE_NUMBER.number = BareNumber(
    rf"{patterns.CHINESE_MOBILE}|07[1-9]\d{{8}}",  # Or a British one.
    lambda digits: not patterns.is_round_number(digits),
    alone=True,
    varied_digits=2,
)
PHONE_NUMBER.add_pattern(
    rf"{LEFT}(?<![+/])(?=\+\(?[1-9]|00[1-9]\d{{0,2}}[ -])(?P<value>{_DIALLED})",
    hint=r"\+\(?[1-9][\d ()./-]{7}|(?:^|[^\d.])00[1-9]\d?\d?[ -][\d ()./-]{6}",
    lead=14,
    confidence=0.9,
    check=_is_international,
)
PHONE_NUMBER.add_pattern(
    rf"{NUMBER_LEFT}(?:(?:\+1|001|1)[ .-])?"
    rf"(?:\(\d{{3}}\) ?\d{{3}}[ .-]|[2-9]\d\d([.-])\d{{3}}\1)\d{{4}}{_LINE}{NUMBER_RIGHT}",
    hint=r"\d{3}(?:\) ?|[.-])\d{3}[ .-]\d{4}",
    unless_under=_NOT_A_PHONE,
)
PHONE_NUMBER.add_pattern(
    rf"{NUMBER_LEFT}(?<!\d[ :/])"
    rf"(?P<value>\(0[1-9]\d{{0,3}}\) ?\d{{2,8}}(?:[ -]\d{{2,5}}){{0,3}}"
    rf"|0[1-9]\d{{0,3}}([ ./-])\d{{2,8}}(?:\2\d{{2,5}}){{0,3}}){NUMBER_RIGHT}"
    r"(?![ :/]\d|:[A-Z])",
    hint=r"(?:^|[^\d.:-]|(?:^|\D)[.:-])0[1-9]\d{0,3}(?:\) ?|[ ./-])\d\d[\d ./-]{3}",
    confidence=0.7,
    check=_is_national,
    unless_under=_NOT_A_PHONE,
)
PHONE_NUMBER.add_pattern(
    rf"{NUMBER_LEFT}(?<!\d )(?:86[ -])?1[3-9]\d([ -])\d{{4}}\1\d{{4}}{NUMBER_RIGHT}(?! \d{{3}})",
    hint=r"1[3-9]\d[ -]\d{4}[ -]\d{4}",
    lead=18,
    check=lambda match: not checks.is_among_numbers(match),
    unless_under=_NOT_A_PHONE,
)
PHONE_NUMBER.add_labelled(
    vocabulary.PHONE_LABELS,
    _DIALLED,
    gap=r"(?i:[^\w\n\x00]|_|\b(?:is|was|at|on|me|ist|est|es|value)\b|numbers?|num|no|nr"
    r"|\b(?:de )?[ck]onta[ck]t\p{L}{0,4}|[号码是为]){0,10}?\n?",
    check=_could_be_dialled,
)
PHONE_NUMBER.add_labelled(
    _PHONE_VERBS,
    _DIALLED,
    gap=rf"(?:(?i:{NEAR}\b(?:at|on|to|is|me|us))?:? )",
    confidence=0.6,
    check=_is_grouped_or_long,
)
PHONE_NUMBER.add_header(
    vocabulary.PHONE_LABELS, r"^(?!-?\d*\.\d*[1-9]\d*$)(?=(?:\D{0,12}\d){6}).{6,60}$"
)

RULES = (EMAIL_ADDRESS, PHONE_NUMBER)

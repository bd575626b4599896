"""The identifiers that the logging filter finds. The commands use the gate's full catalogue.

A pattern must treat all digits alike and leave their values to its check, because the filter picks
the patterns for a message by its outline, in which all digits are the same.
"""

import ipaddress
from collections.abc import Callable, Iterable, Iterator

from trtguard.runtime import patterns
from trtguard.runtime.logs.interface import (
    EMAIL_ADDRESS,
    HOME_PATH,
    IP_ADDRESS,
    PERSON,
    LogValue,
    found_in,
)
from trtguard.runtime.patterns import LABEL_START, LEFT, NUMBER_LEFT, NUMBER_RIGHT, label_pattern
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.runtime.regexes import re

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


class Identifier:
    """A pattern whose last group, or else whole match, is a value of `rule`.

    `check` takes the value and the text before it, and may reject it. If there are `hints`, only
    the lines that match one are searched. Each starts with a fixed text, which makes it quick.
    """

    def __init__(
        self,
        rule: str,
        pattern: str,
        check: Callable[[str, str], object] | None = None,
        *,
        hints: tuple[str, ...] = (),
        is_ascii: bool = True,
    ) -> None:
        self.rule, self.check = rule, check
        self._hints = [re.compile(hint + r"[^\n]*+\n?") for hint in hints]
        self.pattern = re.compile(pattern, re.ASCII if is_ascii else 0)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for first, last in self._suspect_lines(text):
            for match in self.pattern.finditer(text, first, last):
                start, end = match.span(match.lastindex or 0)
                if not PLACEHOLDER.match(text, start) and (
                    not self.check or self.check(text[start:end], text[max(0, start - 24) : start])
                ):
                    yield start, end

    def _suspect_lines(self, text: str) -> list[tuple[int, int]]:
        if not self._hints:
            return [(0, len(text))]
        rests = (rest.span() for hint in self._hints for rest in hint.finditer(text))
        return patterns.merged((text.rfind("\n", 0, start) + 1, end) for start, end in rests)


def identifiers_in(text: str, identifiers: Iterable[Identifier]) -> Iterator[LogValue]:
    for identifier in identifiers:
        yield from (found_in(text, identifier.rule, *span) for span in identifier.find(text))


def _labelled(rule: str, labels: str, value: str) -> Identifier:
    """A value after one of these labels, in which a space is any separator or none."""
    label = rf"{LABEL_START}(?i:{label_pattern(labels)})\\?[\"']? {{0,4}}[:=：] {{0,4}}"
    quoted = r"\\?\"([^\"\\\n]{1,200}+(?:\\[^\"\n][^\"\\\n]{0,200}+){0,32}+)|\\?'([^'\n]{1,200}+)"
    return Identifier(rule, f"{label}(?:{quoted}|({value}))", _is_value)


def _is_value(value: str, before: str) -> bool:
    if re.search(r"(?i)user.?name\W+\Z", before) and not is_personal_account(value):
        return False
    return value.lower() not in ("null", "none", "true", "false", "unknown", "n/a", "***")


def _is_personal_number(value: str, before: str) -> bool:
    """Whether the digits are a Chinese identity card, a Chinese mobile or a payment card."""
    digits = re.sub("[ -]", "", value)
    if len(digits) == 18 and digits[6:8] in ("19", "20"):
        weighted = (int(digit, 36) if digit.isdigit() else 10 for digit in reversed(digits))
        if sum(digit << place for place, digit in enumerate(weighted)) % 11 == 1:
            return True
    if re.fullmatch(f"(?:86)?{patterns.CHINESE_MOBILE}", digits):
        return not patterns.is_round_number(digits)
    data = digits.encode()
    luhn = sum(data[-1::-2]) + sum(data[-2::-2].translate(_DOUBLED)) - 48 * len(data)
    # Some issuers have longer numbers too, and the filter errs on the side of removing them.
    return bool(re.match(patterns.ISSUED_CARD, digits)) and luhn % 10 == 0


def _is_iban(value: str, before: str) -> bool:
    # Its last group may be a word that follows it.
    spellings = (spelling.replace(" ", "") for spelling in (value, value.rpartition(" ")[0]))
    rotated = (iban[4:] + iban[:4] for iban in spellings if len(iban) >= 15)
    return any(int("".join(str(int(char, 36)) for char in iban)) % 97 == 1 for iban in rotated)


def _is_public_address(value: str, before: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    if address.version == 6:
        return value[0] in "23"
    is_version = re.search(r"(?i)(?:\b(?:version|ver|v|driver|build)|版本)\W{0,5}\Z|==\Z", before)
    if is_version or re.match(patterns.LOCAL_IPV4, value):
        return False
    is_named = re.search(r"(?i)(?:ip|addr|address|client|remote|peer|host|/)\W{0,5}\Z", before)
    return bool(is_named) or not patterns.looks_like_version(value)


def _is_public_host(value: str, before: str) -> bool:
    """Whether four numbers in a host name are a public address, in either order."""
    octets = [str(int(octet)) for octet in re.split("[-_.]", value)]
    is_reversed_local = octets[3] in ("10", "127") or octets[2:] == ["168", "192"]
    return _is_public_address(".".join(octets), "") and not (is_reversed_local and "." in value)


def is_personal_account(value: str, before: str = "") -> bool:
    return not re.fullmatch(patterns.PROGRAM_ACCOUNTS, value)


_LETTER = r"A-Za-z\xc0-\u024f\u0400-\u04ff"
_NAME = (
    rf"[{_LETTER}][{_LETTER}'-]{{0,40}}+(?:(?:\. |, | )[A-Z\xc0-\xde][{_LETTER}'-]{{0,40}}+"
    r"(?! ?[:=])){0,3}|[\u4e00-\u9fff]{2,4}"
)
_CODE = r"(?=[A-Za-z(+ -]{0,6}\d)[\w(+](?:[\w()+/.-]| (?=[\d(]{2})){3,40}(?<=\w)"
_ANY_GAP = r"(?i:[ _.-]?(?:number|num|no|id)|号码|号)?\\?[\"']?(?:[ :=：#]|是|为){0,4}"

# Providers name a customer's host for its address, as in `dsl-203-0-113-7.example.net`.
ADDRESS_IN_HOST = Identifier(
    IP_ADDRESS,
    # The first of five numbers may end a word, as in `ec2-203-0-113-7`.
    r"\d(?<!\d\d)(?!(?<=[A-Za-z]\d)\d{0,2}(?:-\d{1,3}){4})\d{0,2}+"
    r"(?:(?:-\d{1,3}+){3}|(?:_\d{1,3}+){3}|(?:\.\d{1,3}+){3})"
    r"(?=(?:[A-Za-z_-][\w-]{0,40}+)?(?:\.(?!\d+\.)[A-Za-z\d-]{1,63}+){1,8}"
    r"\.(?:com|net|org|edu|biz|info|cloud|(?!gz|xz|so|py|sh|js|md|pb|db)[a-z]{2})(?![\w-]|\.\w))",
    _is_public_host,
    hints=tuple(rf"{sign}\d{{1,3}}+" * 3 + r"[\w.-]" for sign in ("-", "_", r"\.")),
)

IDENTIFIERS = (
    Identifier(
        EMAIL_ADDRESS,
        rf"(?<![\d{_LETTER}])[\d{_LETTER}][\w{_LETTER}.+'-]{{0,63}}+(?:@|%\d\d)"
        r"(?:[A-Za-z\d-]{1,63}+\.){1,6}(?!(?:png|jpe?g|onnx|service)\b)[A-Za-z]{2,24}+",
        lambda value, _: "@" in value or "%40" in value,
    ),
    Identifier(
        "PERSONAL_NUMBER",
        rf"{NUMBER_LEFT}(?:\d{{10,18}}[\dXx]|\d{{3,4}}(?:[ -]\d{{4,6}}){{2,3}}){NUMBER_RIGHT}",
        _is_personal_number,
    ),
    Identifier(
        "PERSONAL_NUMBER",
        rf"{LEFT}\+(?!\d+\.\d+(?![\d.]))\d(?:[ .-]?(?:\(\d{{1,4}}\)|\d)){{7,14}}+"
        rf"|{NUMBER_LEFT}(?:(?:\(\d{{3}}\) ?|\d{{3}}[.-])\d{{3}}[.-]|\d{{3}}-\d\d-)\d{{4}}"
        + NUMBER_RIGHT,
    ),
    Identifier(
        "IBAN_CODE",
        rf"{LEFT}[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{2,7}}(?: ?[A-Z\d]{{1,3}})?\b",
        _is_iban,
    ),
    Identifier(
        IP_ADDRESS,
        rf"{LEFT}(?<!\d\.)(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![\w]|\.\d)"
        r"|\d[\da-fA-F]{3}(?::[\da-fA-F]{0,4}){2,7}(?!\w))",
        _is_public_address,
    ),
    ADDRESS_IN_HOST,
    Identifier(
        HOME_PATH,
        r"(?:/home\\?/|/Users\\?/|\\[Uu]sers\\{1,4})(\w[\w.@-]{0,63}+)",
        is_personal_account,
    ),
    Identifier(
        "SECRET",
        rf"{LEFT}(?:(?:gh[pousr]_|hf_|sk-|glpat-|xox[abprs]-|nvapi-)"
        r"(?=[\w-]{0,40}[A-Za-z\d]{16})[\w-]{20,}+|eyJ[\w-]{8,400}+\.[\w.-]{8,}+"
        rf"|{patterns.API_TOKEN})"
        r"|(?:\b[Bb]earer|: Basic) ([\w+/=.~-]{16,}+)"
        r"|://[^\s:/@]{0,64}+:([^\s/@]{3,128}+)@",
    ),
    _labelled(
        "SECRET", f"{patterns.PASSWORD_LABELS}|{patterns.KEY_LABELS}", r"[^\s,;&\"'\\{}\[\]()]{4,}+"
    ),
    _labelled(
        PERSON,
        "(?:patient|customer|employee|person|contact|holder|user|first|last|given|family|full"
        "|sur|nick) name|姓名|用户名|收件人|持卡人",
        rf"(?:{_NAME})[\w.@-]{{0,40}}+",
    ),
    _labelled(
        "STREET_ADDRESS",
        "(?:home|street|postal|billing|shipping) address|住址|收货地址|家庭地址",
        r"[^\n;|=\"\\\[]{4,120}?(?= \w{1,40}[=:]|[\n;|\"\\]|\Z)",
    ),
    _labelled("GPS_LOCATION", "latitude|longitude|lng|lon|纬度|经度", r"-?\d{1,3}\.\d{3,20}+"),
    Identifier(
        "GPS_LOCATION", r"(?<![A-Za-z])lat\\?[\"']? ?[:=] ?(-?\d\d?\.\d{3,20}+)(?=\W{1,5}lo?ng?\b)"
    ),
    Identifier(
        "PERSONAL_NUMBER",
        f"{LABEL_START}(?i:"
        + label_pattern(
            "phone|telephone|mobile|msisdn|ssn|passport|mrn|dob|date of birth|birth (?:date|day)"
            "|patient id|medical record|driver'?s? licen[cs]e|national id|iban|bank account"
            "|(?:account|card|policy|insurance) (?:number|no)|电话|手机|身份证|护照|病历号|住院号"
            "|出生日期|生日|卡号"
        )
        + rf"){_ANY_GAP}\\?[\"']?({_CODE})",
        lambda value, _: sum(map(str.isdigit, value)) >= 4 and not re.fullmatch(r"\d+x\d+", value),
    ),
)

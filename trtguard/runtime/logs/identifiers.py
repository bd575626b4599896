"""Identifiers that plain patterns can find, for the filter. The commands use the full catalogue.

A pattern treats all digits alike, and leaves their values to its check. So whether it matches a
message follows from the message's outline.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trtguard.runtime.iban import has_iban_checksum
from trtguard.runtime.placeholders import PLACEHOLDER

_LEFT = r"(?:(?<![A-Za-z\d])|(?<=\\[nrt]))"
_NUMBER_LEFT = rf"{_LEFT}(?<!\d[.-])(?<![\da-f]{{4}}-)"
_NUMBER_RIGHT = r"(?![A-Za-z\d]|[.-]\d)"
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_CARD = re.compile(r"(?:4|5[1-5]|2[2-7]|35|6[0245])\d{14,18}|3[0478]\d{12,13}")


@dataclass(frozen=True, slots=True)
class Identifier:
    pattern: re.Pattern[str]  # Its last group, or else the whole match, is the value.
    check: Callable[[str, str], object] | None  # Takes the value and the text before it.

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for match in self.pattern.finditer(text):
            start, end = match.span(match.lastindex or 0)
            if not PLACEHOLDER.match(text, start) and (
                not self.check or self.check(text[start:end], text[max(0, start - 24) : start])
            ):
                yield start, end


def _rule(pattern: str, check: Callable[[str, str], object] | None = None) -> Identifier:
    return Identifier(re.compile(pattern, re.ASCII), check)


def _labelled(labels: str, value: str, gap: str = r"\\?[\"']? {0,4}[:=：] {0,4}") -> Identifier:
    """A value after one of these labels, in which a space is any separator or none."""
    start = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z])|(?<=\\[nrt]))"
    quoted = r"\\?\"([^\"\\\n]{1,200}+(?:\\[^\"\n][^\"\\\n]{0,200}+){0,32}+)|\\?'([^'\n]{1,200}+)"
    label = labels.replace(" ", "[ _.-]?")
    return _rule(rf"{start}(?i:{label}){gap}(?:{quoted}|({value}))", _is_value)


def _is_value(value: str, before: str) -> bool:
    return value.lower() not in ("null", "none", "true", "false", "unknown", "n/a", "***")


def _is_personal_number(value: str, before: str) -> bool:
    """A payment card, a Chinese identity card or a Chinese mobile."""
    digits = re.sub("[ -]", "", value)
    if len(digits) == 18 and digits[6:8] in ("19", "20"):
        weighted = (int(digit, 36) if digit.isdigit() else 10 for digit in reversed(digits))
        if sum(digit << place for place, digit in enumerate(weighted)) % 11 == 1:
            return True
    if re.fullmatch(r"(?:86)?1[3-9]\d{9}", digits):
        return int(digits) % 4096 > 0 and int(digits) % 10**6 > 0  # Else a count of bytes.
    data = digits.encode()
    luhn = sum(data[-1::-2]) + sum(data[-2::-2].translate(_DOUBLED)) - 48 * len(data)
    return bool(_CARD.fullmatch(digits)) and luhn % 10 == 0


def _is_iban(value: str, before: str) -> bool:
    # Its last group may be a word that follows it.
    spellings = (spelling.replace(" ", "") for spelling in (value, value.rpartition(" ")[0]))
    return any(has_iban_checksum(iban) for iban in spellings if len(iban) >= 15)


def _is_public_address(value: str, before: str) -> bool:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return False
    if address.version == 6:
        return value[0] in "23"
    first, second, third, _ = address.packed
    if first in (0, 10, 127) or first > 223 or any(address in network for network in _LOCAL):
        return False
    if re.search(r"(?i)(?:\b(?:version|ver|v|driver|build)|版本)\W{0,5}\Z|==\Z", before):
        return False
    # Four small numbers, such as 8.6.1.6, are a version unless something says otherwise.
    is_named = re.search(r"(?i)(?:ip|addr|address|client|remote|peer|host|/)\W{0,5}\Z", before)
    return first > 30 or second > 30 or third > 99 or bool(is_named)


def _is_somebody(value: str, before: str) -> bool:
    return not re.fullmatch(
        r"(?i)root|runner|ubuntu|admin|app(?:user)?|users?|nvidia|jetson|triton(?:-server)?"
        r"|model-server|nonroot|public|shared|service|worker",
        value,
    )


_LOCAL = [
    ipaddress.ip_network(network)
    for network in ("192.168.0.0/16", "172.16.0.0/12", "169.254.0.0/16", "100.64.0.0/10")
]
_LETTER = r"A-Za-z\xc0-\u024f\u0400-\u04ff"
_NAME = (
    rf"[{_LETTER}][{_LETTER}'-]{{0,40}}+(?:(?:\. |, | )[A-Z\xc0-\xde][{_LETTER}'-]{{0,40}}+"
    r"(?! ?[:=])){0,3}|[\u4e00-\u9fff]{2,4}"
)
_CODE = r"(?=[A-Za-z(+ -]{0,6}\d)[\w(+](?:[\w()+/.-]| (?=[\d(]{2})){3,40}(?<=\w)"
_ANY_GAP = r"(?i:[ _.-]?(?:number|num|no|id)|号码|号)?\\?[\"']?(?:[ :=：#]|是|为){0,4}"

IDENTIFIERS = (
    _rule(
        rf"(?<![\d{_LETTER}])[\d{_LETTER}][\w{_LETTER}.+'-]{{0,63}}+(?:@|%\d\d)"
        r"(?:[A-Za-z\d-]{1,63}+\.){1,6}(?!(?:png|jpe?g|onnx|service)\b)[A-Za-z]{2,24}+",
        lambda value, _: "@" in value or "%40" in value,
    ),
    _rule(
        rf"{_NUMBER_LEFT}(?:\d{{10,18}}[\dXx]|\d{{3,4}}(?:[ -]\d{{4,6}}){{2,3}}){_NUMBER_RIGHT}",
        _is_personal_number,
    ),
    _rule(
        rf"{_LEFT}\+(?!\d+\.\d+(?![\d.]))\d(?:[ .-]?(?:\(\d{{1,4}}\)|\d)){{7,14}}+"
        rf"|{_NUMBER_LEFT}(?:(?:\(\d{{3}}\) ?|\d{{3}}[.-])\d{{3}}[.-]|\d{{3}}-\d\d-)\d{{4}}"
        + _NUMBER_RIGHT
    ),
    _rule(rf"{_LEFT}[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{2,7}}(?: ?[A-Z\d]{{1,3}})?\b", _is_iban),
    _rule(
        rf"{_LEFT}(?<!\d\.)(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![\w]|\.\d)"
        r"|\d[\da-fA-F]{3}(?::[\da-fA-F]{0,4}){2,7}(?!\w))",
        _is_public_address,
    ),
    _rule(r"(?:/home\\?/|/Users\\?/|\\Users\\{1,4})(\w[\w.@-]{0,63}+)", _is_somebody),
    _rule(
        rf"{_LEFT}(?:A[KS]IA[A-Z\d]{{16}}|(?:gh[pousr]_|hf_|sk-|glpat-|xox[abprs]-|nvapi-)"
        r"(?=[\w-]{0,40}[A-Za-z\d]{16})[\w-]{20,}+|eyJ[\w-]{8,400}+\.[\w.-]{8,}+)"
        r"|(?:\b[Bb]earer|: Basic) ([\w+/=.~-]{16,}+)"
        r"|://[^\s:/@]{0,64}+:([^\s/@]{3,128}+)@"
    ),
    _labelled(
        "password|passwd|passphrase|secret|(?:api|secret|access|private) key"
        "|(?:access|auth|api|refresh|session) token|密码|口令|密钥",
        r"[^\s,;&\"'\\{}\[\]()]{4,}+",
    ),
    _labelled(
        "(?:patient|customer|employee|person|contact|holder|user|first|last|given|family|full"
        "|sur|nick) name|姓名|用户名|收件人|持卡人",
        rf"(?:{_NAME})[\w.@-]{{0,40}}+",
    ),
    _labelled(
        "(?:home|street|postal|billing|shipping) address|住址|收货地址|家庭地址",
        r"[^\n;|=\"\\\[]{4,120}?(?= \w{1,40}[=:]|[\n;|\"\\]|\Z)",
    ),
    _labelled("latitude|longitude|lng|lon|纬度|经度", r"-?\d{1,3}\.\d{3,20}+"),
    _rule(r"(?<![A-Za-z])lat\\?[\"']? ?[:=] ?(-?\d\d?\.\d{3,20}+)(?=\W{1,5}lo?ng?\b)"),
    _rule(
        r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z]))(?i:"
        + "phone|telephone|mobile|msisdn|ssn|passport|mrn|dob|date of birth|birth (?:date|day)"
        "|patient id|medical record|driver'?s? licen[cs]e|national id|iban|bank account"
        "|(?:account|card|policy|insurance) (?:number|no)|电话|手机|身份证|护照|病历号|住院号"
        "|出生日期|生日|卡号".replace(" ", "[ _.-]?")
        + rf"){_ANY_GAP}\\?[\"']?({_CODE})",
        lambda value, _: sum(map(str.isdigit, value)) >= 4 and not re.fullmatch(r"\d+x\d+", value),
    ),
)

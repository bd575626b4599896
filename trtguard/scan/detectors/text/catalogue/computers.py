"""Network addresses, home folders and credentials."""

import ipaddress
import re

from trtguard.core.report import Severity
from trtguard.runtime import patterns
from trtguard.runtime.patterns import LEFT, RIGHT
from trtguard.scan.detectors.text import checks
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.rule import ASSIGNED, Match, TextRule

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Local addresses, the benchmarking range, whole networks and public resolvers.
_IMPERSONAL_IPV4 = (
    rf"{patterns.LOCAL_IPV4}|198\.1[89]\.|\d+\.\d+\.0\.0\b"
    r"|(?:8\.8\.8\.8|8\.8\.4\.4|1\.1\.1\.1|1\.0\.0\.1|9\.9\.9\.9|114\.114\.114\.114)\b"
)
_IPV4 = rf"{LEFT}(?<!\d\.)(?!{_IMPERSONAL_IPV4}){_OCTET}(?:\.{_OCTET}){{3}}{RIGHT}(?!\.\d)"
_IPV4_HINT = r"\d\.\d{1,3}\.\d{1,3}\.\d"
_IP_LABELS = "ip(?:v4)?(?: addr(?:ess)?)?|address|addr|client|remote|peer|host|forwarded for|ip地址"
_VERSION = r"(?:\b(?:version|ver|v|release|build|firmware|driver|section|oid)s?|版本号?)"


def _is_address(match: Match) -> bool:
    """Whether it is no version. Small numbers need a label, a port or an access log's dash."""
    preceding = checks.before(match).replace("_", " ")
    if re.search(rf"(?:{_VERSION}\W{{0,5}}|[=~><]=|(?:chrome|edg|firefox|safari)/)$", preceding):
        return False
    label = rf"(?:\b(?:{_IP_LABELS.replace(' ', ' ?')})(?:\W|is){{0,5}}|//)$"
    return not patterns.looks_like_version(match[0]) or bool(
        re.search(label, preceding)
        or re.match(r":\d{2,5}\b| - ", match.string[match.end() : match.end() + 7])
    )


def _is_public_ipv6(match: Match) -> bool:
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return False
    groups = [group for group in match[0].split(":") if group]
    # Global addresses start with 2 or 3. Eight pairs of digits are a fingerprint.
    first = match[0][0]
    return len(groups) >= 3 and (first in "23" or (len(groups) == 8 and first not in "fF"))


IP_ADDRESS = TextRule("IP_ADDRESS", "a public IP address", Severity.MEDIUM)
IP_ADDRESS.fix = "Remove it, or keep only its network part."
IP_ADDRESS.add_pattern(_IPV4, hint=_IPV4_HINT, lead=14, check=_is_address, unless_under=_VERSION)
IP_ADDRESS.add_pattern(
    # Not after a further group, which the name of an interface, such as `eth0:`, is not.
    rf"{LEFT}(?<!(?<![A-Za-z0-9])[0-9A-Fa-f]{{1,64}}:)"
    rf"[0-9A-Fa-f]{{4}}(?::[0-9A-Fa-f]{{0,4}}){{2,7}}{RIGHT}(?!:\w)",
    hint=r"(?i)[0-9a-f]{4}:(?:[0-9a-f]{1,4}:){0,6}:|(?:[0-9a-f]{1,4}:){7}",
    check=_is_public_ipv6,
)
IP_ADDRESS.add_header(_IP_LABELS, rf"^{_IPV4}$", confidence=0.85)

MAC_ADDRESS = TextRule("MAC_ADDRESS", "a device's hardware address", Severity.LOW, default=False)
MAC_ADDRESS.add_pattern(
    rf"{LEFT}(?<!\b[0-9A-Fa-f]{{2}}[:-])[0-9A-Fa-f]{{2}}([:-])(?:[0-9A-Fa-f]{{2}}\1){{4}}"
    rf"[0-9A-Fa-f]{{2}}{RIGHT}(?!\1\w)",
    hint=r"(?i)(?:[0-9a-f]{2}[:-]){5}",
    check=lambda match: checks.presidio_accepts("MacAddressRecognizer", match[0]),
)

_USER = r"(?P<value>[\w][\w.@-]{0,63}(?:(?: [\w.-]{1,30}){1,2}(?=\\))?)(?<!\.)"
_NOT_A_USER = r"(?i)\.(?:html?|php|aspx?|js|css|png|jpe?g|txt|json|py|sh)$|^all users$"
_WEB_ROUTE = r"(?:https?://|\b(?:get|post|put|delete|head) )\S*$"


def _is_personal_account(match: Match) -> bool:
    user = match["value"]
    if re.fullmatch(patterns.DAEMON_ACCOUNTS, user) or re.search(_NOT_A_USER, user):
        return False
    return not (is_placeholder(user) or re.search(_WEB_ROUTE, checks.before(match, 120)))


HOME_PATH = TextRule("HOME_PATH", "a user's name in the path of a home folder", Severity.MEDIUM)
HOME_PATH.fix = (
    "Use a relative path. `trtguard scrub --drop` leaves out data that has it, and "
    "`trtguard scrub` removes it from a model."
)
HOME_PATH.add_pattern(
    r"(?:/home\d{0,2}\\?/|/Users\\?/|"
    r"(?i::(?:\\{1,4}|/)(?:users|documents and settings|用户)"
    rf"(?:\\{{1,4}}|/))|\\Users\\{{1,4}}){_USER}",
    hint=r"(?i)/home\d?\d?\\?/|[/\\](?:users|documents and settings|用户)[/\\]",
    confidence=0.9,
    check=_is_personal_account,
)

_TOKEN = rf"{LEFT}(?a:{patterns.API_TOKEN}){RIGHT}"
_TOKEN_PREFIXES = (
    "AKIA|ASIA|LTAI|AIza|gh[pousr]_|github_pat_|glpat-|hf_|xox[abprs]-|[sr]k_live_|sk-|nvapi-"
    "|pypi-AgE|npm_|eyJ"
)
_PASSWORD_LABELS = f"{patterns.PASSWORD_LABELS}|pwd|passwort"
_KEY_LABELS = f"{patterns.KEY_LABELS}|(?:account|secret access) key|(?:client|app) secret"
_KEY = r"(?=[\w+/=.~-]{0,40}\d)[A-Za-z0-9][\w+/=.~-]{15,}"


def _is_credential(match: Match) -> bool:
    value = match["value"]
    return not (
        is_placeholder(value)
        or re.match(r"(?i)[$<{%*/\[]|os\.|env|self\.|your|pass(?:word)?$|required|optional", value)
    )


SECRET = TextRule("SECRET", "a password, token or private key", Severity.CRITICAL)
SECRET.fix = "Remove it, and revoke it: treat it as leaked."
SECRET.add_pattern(_TOKEN, hint=_TOKEN_PREFIXES, confidence=0.95)
SECRET.add_pattern(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\n){1,8}[A-Za-z0-9+/=]{16,})*"
    r"(?:[\w\s+/=\\]{0,24}-----END [A-Z ]{1,40}-----)?",
    hint="PRIVATE KEY",
    confidence=1.0,
)
SECRET.add_pattern(
    r"://[^\s:/@\x00]{0,64}:(?P<value>[^\s/@\x00]{3,128})@(?:[\w.-]{1,100})",
    hint=r"://[^\s:/@]*:[^\s/@]+@",
    check=_is_credential,
)
SECRET.add_labelled(
    _PASSWORD_LABELS, r"[!#-&(-+\--:<-\[\]-|~]{4,128}", gap=ASSIGNED, check=_is_credential
)
SECRET.add_labelled(_KEY_LABELS, _KEY, gap=ASSIGNED, check=_is_credential)
SECRET.add_labelled("bearer|authorization: basic", _KEY, gap=" ", check=_is_credential)
SECRET.add_header(_PASSWORD_LABELS, r"^(?![$<{%/]|\d*\.\d+$)\S{4,}$")
SECRET.add_header(_KEY_LABELS, rf"^{_KEY}$")

RULES = (IP_ADDRESS, MAC_ADDRESS, HOME_PATH, SECRET)

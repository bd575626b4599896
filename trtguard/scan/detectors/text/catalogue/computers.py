"""Network addresses, home folders and credentials."""

import ipaddress
import re

from trtguard.core.report import Severity
from trtguard.runtime.patterns import (
    API_TOKEN,
    KEY_LABELS,
    LEFT,
    LOCAL_IPV4,
    PASSWORD_LABELS,
    RIGHT,
    SERVICE_ACCOUNTS,
    looks_like_version,
)
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.rule import (
    ASSIGNED,
    HeaderField,
    Hint,
    Match,
    Shape,
    TextRule,
    before,
    labelled,
    presidio_accepts,
)

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Local addresses, the benchmarking range, whole networks and public resolvers.
_IMPERSONAL_IPV4 = (
    rf"{LOCAL_IPV4}|198\.1[89]\.|\d+\.\d+\.0\.0\b"
    r"|(?:8\.8\.8\.8|8\.8\.4\.4|1\.1\.1\.1|1\.0\.0\.1|9\.9\.9\.9|114\.114\.114\.114)\b"
)
_IPV4 = rf"{LEFT}(?<!\d\.)(?!{_IMPERSONAL_IPV4}){_OCTET}(?:\.{_OCTET}){{3}}{RIGHT}(?!\.\d)"
_IPV4_HINT = r"\d\.\d{1,3}\.\d{1,3}\.\d"
_IP_LABELS = "ip(?:v4)?(?: addr(?:ess)?)?|address|addr|client|remote|peer|host|forwarded for|ip地址"
_VERSION = r"(?:\b(?:version|ver|v|release|build|firmware|driver|section|oid)s?|版本号?)"


def _is_address(match: Match) -> bool:
    """Whether it is no version. Small numbers need a label, a port or an access log's dash."""
    preceding = before(match).replace("_", " ")
    if re.search(rf"(?:{_VERSION}\W{{0,5}}|[=~><]=|(?:chrome|edg|firefox|safari)/)$", preceding):
        return False
    return (
        not looks_like_version(match[0])
        or bool(
            re.search(rf"(?:\b(?:{_IP_LABELS.replace(' ', ' ?')})(?:\W|is){{0,5}}|//)$", preceding)
        )
        or bool(re.match(r":\d{2,5}\b| - ", match.string[match.end() : match.end() + 7]))
    )


def _is_public_ipv6(match: Match) -> bool:
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return False
    groups = [group for group in match[0].split(":") if group]
    # Global addresses start with 2 or 3. Eight pairs of digits are a fingerprint.
    return (
        len(groups) >= 3
        and len(groups[0]) == 4
        and (groups[0][0] in "23" or len(groups) == 8)
        and groups[0][0] not in "fF"
    )


IP_ADDRESS = TextRule(
    "IP_ADDRESS",
    "a public IP address",
    shapes=(
        Shape(_IPV4, Hint(_IPV4_HINT, 14), check=_is_address, unless_under=_VERSION),
        Shape(
            rf"{LEFT}(?<![0-9A-Fa-f]:)[0-9A-Fa-f]{{4}}(?::[0-9A-Fa-f]{{0,4}}){{2,7}}{RIGHT}(?!:\w)",
            Hint(r"(?i)[0-9a-f]{4}:(?:[0-9a-f]{1,4}:){0,6}:|(?:[0-9a-f]{1,4}:){7}"),
            check=_is_public_ipv6,
        ),
    ),
    fields=(HeaderField(_IP_LABELS, rf"^{_IPV4}$", 0.85),),
    severity=Severity.MEDIUM,
    fix="Remove it, or keep only its network part.",
)

MAC_ADDRESS = TextRule(
    "MAC_ADDRESS",
    "a device's hardware address",
    shapes=(
        Shape(
            rf"{LEFT}(?<!\b[0-9A-Fa-f]{{2}}[:-])[0-9A-Fa-f]{{2}}([:-])(?:[0-9A-Fa-f]{{2}}\1){{4}}"
            rf"[0-9A-Fa-f]{{2}}{RIGHT}(?!\1\w)",
            Hint(r"(?i)(?:[0-9a-f]{2}[:-]){5}"),
            check=lambda match: presidio_accepts("MacAddressRecognizer", match[0]),
        ),
    ),
    severity=Severity.LOW,
    default=False,
)

_USER = r"(?P<value>[\w][\w.@-]{0,63}(?:(?: [\w.-]{1,30}){1,2}(?=\\))?)(?<!\.)"


def _is_personal_account(match: Match) -> bool:
    user = match["value"]
    return not (
        re.fullmatch(SERVICE_ACCOUNTS, user)
        or re.search(
            r"(?i)\.(?:html?|php|aspx?|js|css|png|jpe?g|txt|json|py|sh)$|^all users$", user
        )
        or is_placeholder(user)
        or re.search(r"(?:https?://|\b(?:get|post|put|delete|head) )\S*$", before(match, 120))
    )


HOME_PATH = TextRule(
    "HOME_PATH",
    "a user's name in the path of a home folder",
    shapes=(
        Shape(
            r"(?:/home\d{0,2}\\?/|/Users\\?/|"
            r"(?i::(?:\\{1,4}|/)(?:users|documents and settings|用户)"
            rf"(?:\\{{1,4}}|/))|\\Users\\{{1,4}}){_USER}",
            Hint(r"(?i)/home\d?\d?\\?/|[/\\](?:users|documents and settings|用户)[/\\]"),
            0.9,
            _is_personal_account,
        ),
    ),
    severity=Severity.MEDIUM,
    fix="Use a relative path. In a model, `trtguard scrub` removes it.",
)

_TOKEN_PREFIXES = (
    "AKIA|ASIA|LTAI|AIza|gh[pousr]_|github_pat_|glpat-|hf_|xox[abprs]-|[sr]k_live_|sk-|nvapi-"
    "|pypi-AgE|npm_|eyJ"
)
_PASSWORD_LABELS = f"{PASSWORD_LABELS}|pwd|passwort"
_KEY_LABELS = f"{KEY_LABELS}|(?:account|secret access) key|(?:client|app) secret"
_KEY = r"(?=[\w+/=.~-]{0,40}\d)[A-Za-z0-9][\w+/=.~-]{15,}"


def _is_credential(match: Match) -> bool:
    value = match["value"]
    return not (
        is_placeholder(value)
        or re.match(r"(?i)[$<{%*/\[]|os\.|env|self\.|your|pass(?:word)?$|required|optional", value)
    )


SECRET = TextRule(
    "SECRET",
    "a password, token or private key",
    shapes=(
        Shape(rf"{LEFT}(?a:{API_TOKEN}){RIGHT}", Hint(_TOKEN_PREFIXES), 0.95),
        Shape(
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
            r"(?:(?:\s|\\n){1,8}[A-Za-z0-9+/=]{16,})*"
            r"(?:[\w\s+/=\\]{0,24}-----END [A-Z ]{1,40}-----)?",
            Hint("PRIVATE KEY"),
            1.0,
        ),
        Shape(
            r"://[^\s:/@\x00]{0,64}:(?P<value>[^\s/@\x00]{3,128})@(?:[\w.-]{1,100})",
            Hint(r"://[^\s:/@]*:[^\s/@]+@"),
            check=_is_credential,
        ),
        labelled(
            _PASSWORD_LABELS, r"[!#-&(-+\--:<-\[\]-|~]{4,128}", gap=ASSIGNED, check=_is_credential
        ),
        labelled(_KEY_LABELS, _KEY, gap=ASSIGNED, check=_is_credential),
        labelled("bearer|authorization: basic", _KEY, gap=" ", check=_is_credential),
    ),
    fields=(
        HeaderField(_PASSWORD_LABELS, r"^(?![$<{%/]|\d*\.\d+$)\S{4,}$"),
        HeaderField(_KEY_LABELS, rf"^{_KEY}$"),
    ),
    severity=Severity.CRITICAL,
    fix="Remove it, and revoke it: treat it as leaked.",
)

RULES = (IP_ADDRESS, MAC_ADDRESS, HOME_PATH, SECRET)

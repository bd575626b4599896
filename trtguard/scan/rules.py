"""The catalogue: every rule that a finding can name, and which of them are on."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UsageError
from trtguard.core.report import Severity


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    severity: Severity
    summary: str  # What it finds, as a noun phrase.
    fix: str  # What to do about a finding, as a sentence.
    default: bool = True  # Whether it is on without `[rules] enable`.
    docs: str = "docs/rules.md"  # The page that has its section.


_PICTURES, _LOGS = "docs/pictures.md", "docs/logs.md"
_REPLACE = "Remove or replace it, for example with `trtguard scrub`."
_REDACT = "Log a summary instead, or pass the log through `trtguard redact-logs`."

_RULES = (
    *(
        Rule(name, Severity.HIGH, name.lower().replace("_", " "), _REPLACE)
        for name in (
            "PERSON EMAIL_ADDRESS PHONE_NUMBER CREDIT_CARD IBAN_CODE IP_ADDRESS STREET_ADDRESS "
            "DATE_OF_BIRTH RECORD_NUMBER HOME_PATH SECRET GPS_LOCATION CN_RESIDENT_ID US_SSN "
            "DENY_LIST"
        ).split()
    ),
    Rule(
        "FACE",
        Severity.HIGH,
        "a human face",
        "Leave the picture out, or black the face out with `trtguard scrub`.",
        docs=_PICTURES,
    ),
    Rule(
        "DICOM_IDENTIFIER",
        Severity.HIGH,
        "a DICOM tag that identifies a patient",
        "De-identify the file with `trtguard scrub`.",
        docs=_PICTURES,
    ),
    Rule(
        "OWNER_METADATA",
        Severity.MEDIUM,
        "an owner, author or device serial number in a file's metadata",
        "Strip the metadata with `trtguard scrub`.",
        docs=_PICTURES,
    ),
    Rule("TENSOR_DUMP", Severity.CRITICAL, "a tensor's values in a log", _REDACT, docs=_LOGS),
    Rule("EMBEDDING_DUMP", Severity.CRITICAL, "an embedding in a log", _REDACT, docs=_LOGS),
    Rule("IMAGE_PATH", Severity.HIGH, "the path of a picture in a log", _REDACT, docs=_LOGS),
    Rule(
        "BOX_COORDINATES",
        Severity.MEDIUM,
        "a box or landmarks in pixels, in a log",
        "Log relative, rounded coordinates, or pass the log through `trtguard redact-logs`.",
        docs=_LOGS,
    ),
)

RULES: Mapping[str, Rule] = MappingProxyType({rule.id: rule for rule in _RULES})


def enabled_rules(settings: RuleSettings) -> Mapping[str, Rule]:
    """The rules that are on, the user's own included. Wrong settings are a UsageError."""
    known = dict(RULES)
    for pattern in settings.patterns:
        known[pattern.name] = Rule(pattern.name, pattern.severity, "a pattern of yours", _REPLACE)
    for name in (*settings.disable, *settings.enable):
        if name not in known:
            close = difflib.get_close_matches(name.upper(), known, n=1)
            step = f'Did you mean "{close[0]}"?' if close else "docs/rules.md lists the rules."
            raise UsageError(f'[rules] names "{name}", which is not a rule. {step}')
    return {
        name: rule
        for name, rule in known.items()
        if (rule.default or name in settings.enable) and name not in settings.disable
    }

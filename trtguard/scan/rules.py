"""The catalogue: every rule that a finding can name, and which of them are on."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UsageError
from trtguard.core.evidence import ListRecord, RecognizerRecord, RegistryRecord
from trtguard.core.report import Severity
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.lists import pattern_rule
from trtguard.scan.detectors.text.rule import TextRule


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    severity: Severity
    summary: str  # What it finds, as a noun phrase.
    fix: str  # What to do about a finding, as a sentence.
    default: bool = True  # Whether it is on without `[rules] enable`.
    docs: str = "docs/rules.md"  # The page that has its section.


_PICTURES, _LOGS = "docs/rules-pictures.md", "docs/logs.md"
_REDACT = "Log a summary instead, or pass the log through `trtguard redact-logs`."


def _of_text(rule: TextRule) -> Rule:
    return Rule(rule.id, rule.severity, rule.summary, rule.fix, rule.default)


_RULES = (
    *map(_of_text, TEXT_RULES),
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
        "DICOM_DATE",
        Severity.LOW,
        "a study or acquisition date in a DICOM tag",
        "Remove it with `trtguard scrub`, or disable this rule if your dates are already shifted.",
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
        if pattern.name in known:
            raise UsageError(
                f'The pattern "{pattern.name}" under [rules] has the name of another rule. '
                "Rename it."
            )
        known[pattern.name] = _of_text(pattern_rule(pattern))
    for recognizer in _recognizers(settings):
        for name in recognizer.rules:
            own = TextRule(name, f"a match of your Presidio recogniser {recognizer.name}")
            known[name] = replace(known.get(name) or _of_text(own), default=True)
    if both := sorted({*settings.disable} & {*settings.enable}):
        raise UsageError(f'[rules] both enables and disables "{both[0]}". Remove one of the two.')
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


def recorded_rules(settings: RuleSettings) -> dict[str, Any]:
    """The fields of a `Verdict` that say which rules were on."""
    file = settings.presidio_registry
    registry = file and RegistryRecord(sha256=file.sha256, recognizers=_recognizers(settings))
    return {
        "rules": tuple(sorted(enabled_rules(settings))),
        "disabled_rules": tuple(sorted(settings.disable)),
        "allow_list": ListRecord.of(settings.allow),
        "deny_list": ListRecord.of(settings.deny),
        "patterns": ListRecord.of([rule.model_dump(mode="json") for rule in settings.patterns]),
        "presidio_registry": registry,
    }


def _recognizers(settings: RuleSettings) -> tuple[RecognizerRecord, ...]:
    if not settings.presidio_registry:
        return ()
    from trtguard.scan.detectors.text.presidio.registry import describe

    return describe(settings.presidio_registry)

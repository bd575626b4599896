"""The catalogue: every rule that a finding can name, and which of them are on."""

import difflib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UsageError
from trtguard.core.evidence import ListRecord, RecognizerRecord, RegistryRecord
from trtguard.core.report import Severity
from trtguard.scan.detectors.interface import Rule
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.lists import pattern_rule

_REDACT = "Log a summary instead, or pass the log through `trtguard redact-logs`."
_picture_rule = partial(Rule, docs="docs/rules-pictures.md")
_log_rule = partial(Rule, fix=_REDACT, docs="docs/logs.md")

_RULES = (
    *TEXT_RULES,
    _picture_rule(
        "FACE",
        "a human face",
        fix="Leave the picture out with `trtguard scrub --drop`, or black the face out with "
        "`trtguard scrub`.",
    ),
    _picture_rule(
        "DICOM_IDENTIFIER",
        "a DICOM tag that identifies a patient",
        fix="Leave the file out with `trtguard scrub --drop`, or de-identify it with "
        "`trtguard scrub`.",
    ),
    _picture_rule(
        "DICOM_DATE",
        "a study or acquisition date in a DICOM tag",
        Severity.LOW,
        "Leave the file out with `trtguard scrub --drop`, remove the date with `trtguard scrub`, "
        "or disable this rule if your dates are already shifted.",
    ),
    _picture_rule(
        "OWNER_METADATA",
        "an owner, author or device serial number in a file's metadata",
        Severity.MEDIUM,
        "Leave the file out with `trtguard scrub --drop`, or strip its metadata with "
        "`trtguard scrub`.",
    ),
    _log_rule("TENSOR_DUMP", "a tensor's values in a log", Severity.CRITICAL),
    _log_rule("EMBEDDING_DUMP", "an embedding in a log", Severity.CRITICAL),
    _log_rule(
        "PROMPT_LOGGING",
        "a language model's prompt or answer in a log",
        fix="Prompt logging is on. Turn off the server's request or debug logging, or pass the log "
        "through `trtguard redact-logs`.",
    ),
    _log_rule(
        "USER_NAME",
        "the name of a person's account in a log",
        Severity.MEDIUM,
        fix="Pass the log through `trtguard redact-logs`, with --pseudonyms to tell users apart.",
    ),
    _log_rule("IMAGE_PATH", "the path of a picture in a log"),
    _log_rule(
        "BOX_COORDINATES",
        "a box or landmarks in pixels, in a log",
        Severity.MEDIUM,
        fix="Log relative, rounded coordinates, or pass the log through `trtguard redact-logs`.",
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
        known[pattern.name] = pattern_rule(pattern)
    for recognizer in _recognizers(settings):
        for name in recognizer.rules:
            own = Rule(name, f"a match of your Presidio recogniser {recognizer.name}")
            known[name] = replace(known.get(name) or own, default=True)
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

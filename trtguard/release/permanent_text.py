"""What a person types into a signed record, which is kept for good."""

from trtguard.core.errors import UsageError
from trtguard.core.path_text import path_text
from trtguard.core.progress import notice
from trtguard.runtime.placeholders import mask_spans


def permanent_text(text: str, option: str) -> str:
    """The text of an option such as "reason", without the identifiers in it."""
    if not (text := path_text(text).strip()):
        raise UsageError(f"--{option} is empty. Say it in a few words, without naming a person.")
    if (kept := without_identifiers(text)) != text:
        notice(f'The record is permanent, so --{option} is recorded as "{kept}".')
    return kept


def without_identifiers(text: str) -> str:
    """Redact identifiers by plain patterns, so that a missing model never holds up an erasure."""
    from trtguard.runtime.logs.identifiers import IDENTIFIERS

    return mask_spans(text, (stretch for rule in IDENTIFIERS for stretch in rule.find(text)))

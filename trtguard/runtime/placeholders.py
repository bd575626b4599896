"""The placeholders that replace removed data. Every rule accepts them."""

import hmac
import re
from collections.abc import Iterable

from trtguard.runtime.patterns import merged

REDACTED = "[REDACTED]"

# Letters alone, so that no pseudonym can look like a number, a name or a secret.
_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
PLACEHOLDER = re.compile(r"\[REDACTED\]|pseudonym-[bcdfghjkmnpqrstv]{20}(?![a-z])")


def pseudonym(key: bytes, value: str | bytes) -> str:
    """A marked stand-in that is the same for the same key and value."""
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    return "pseudonym-" + hmac.digest(key, data, "sha256").hex()[:20].translate(_LETTERS)


def mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    for start, end in reversed(merged(spans)):
        text = text[:start] + REDACTED + text[end:]
    return text

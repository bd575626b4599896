"""Finding a key's PEM block in the text of a file or an environment variable."""

import re

from trtguard.core.errors import UsageError

_PEM = re.compile(r"-----BEGIN ((?:[A-Z]+ )*KEY)-----(.*?)-----END \1-----", re.DOTALL)


def find_pem(text: str, name: str) -> tuple[str, bytes]:
    """The key's label and PEM block, with the line breaks that secret stores mangle put back."""
    if not (match := _PEM.search(text)):
        raise damaged_key(name)
    label, body = match[1], match[2].replace("\\r", "\r").replace("\\n", "\n")
    # OpenSSL's older encrypted form has headers, which need their own lines.
    lines = map(str.strip, body.strip().splitlines()) if "Proc-Type" in body else body.split()
    return label, "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]).encode()


def damaged_key(name: str) -> UsageError:
    return UsageError(
        f"{name} is not a PEM key, or is damaged. Restore it, or make a key with "
        "`trtguard keygen NAME`."
    )

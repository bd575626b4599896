"""A path as text, even if the names in it are not UTF-8, and the order of names."""

import re

from trtguard.core.decoding import WIDE, detect_encoding


def is_text(path: str) -> bool:
    """False if it holds a surrogate, which is how Python keeps a byte that it could not decode."""
    return path.isascii() or not re.search("[\ud800-\udfff]", path)


def path_text(path: str, stated: str | None = None) -> str:
    """The path with each name decoded. `stated` is the user's encoding, for what is not UTF-8."""
    if is_text(path):
        return path
    return "/".join(name if is_text(name) else _decode(name, stated) for name in path.split("/"))


def natural(name: str) -> str:
    """A sort key that puts scan2 before scan10, as the rows of a table beside them would be."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


def _decode(name: str, stated: str | None) -> str:
    try:
        data = name.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Half a surrogate pair, from Windows or from JSON.
        return name.encode(errors="backslashreplace").decode()
    encoding = detect_encoding(data, stated)
    # A name cannot hold NUL, so it is never UTF-16, whatever its first two bytes are.
    return data.decode("utf-8" if encoding in WIDE else encoding, "backslashreplace")

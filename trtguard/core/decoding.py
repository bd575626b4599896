"""The encoding of a settings file, as people's editors save it."""


def encoding_of(data: bytes) -> str:
    """PowerShell and Notepad write byte-order marks, and UTF-16."""
    return "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"

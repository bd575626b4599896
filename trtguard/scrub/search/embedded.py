"""Files in base64 inside a text, such as the pictures in a labelling tool's export."""

import base64
import binascii
import re
from collections.abc import Callable

from trtguard.formats import registry

_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}={0,2}")


def replace_files(text: str, new: Callable[[bytes], bytes]) -> str:
    """The text with `new` of each file in place of that file."""

    def replace(match: re.Match[str]) -> str:
        try:
            data = base64.b64decode(match[0])
        except binascii.Error:
            return match[0]
        is_file = registry.by_signature(data[:4096]) is not None
        return base64.b64encode(new(data)).decode() if is_file else match[0]

    return _BASE64.sub(replace, text)

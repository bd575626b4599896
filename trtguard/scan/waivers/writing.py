"""Adding to `trtguard-waivers.toml`, with its comments and its other entries left as they are."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from trtguard.core.atomic import write_atomically
from trtguard.core.decoding import decode
from trtguard.core.digests import sha256_bytes
from trtguard.scan.masking.fingerprints import KEY_VARIABLE, DigestKey
from trtguard.scan.waivers.file import VERSION, Waiver, load_waivers

_HEADING = """\
# Exceptions to the personal-data gate, written by `trtguard waive`. Review them as you would code.
# Whoever has the key can test a guessed value against a digest: docs/scanning.md says how to keep
# it out of this file.
"""


@contextmanager
def lasting_key(path: Path) -> Iterator[DigestKey]:
    """The key for new waivers. A lock keeps two runs from each making up a key of their own."""
    name = sha256_bytes(os.fsencode(path.resolve()) + os.fsencode(Path("~").expanduser()))[:16]
    with FileLock(Path(tempfile.gettempdir(), f"trtguard-waivers-{name}.lock")):
        key = load_waivers(path).key
        yield key if key.lasting else DigestKey.random(lasting=True)


def add_waivers(path: Path, key: DigestKey, waivers: Sequence[Waiver]) -> None:
    """Append waivers to the file. One for something that is already waived replaces it."""
    places = {old.identity: index for index, old in enumerate(load_waivers(path).entries)}
    document = tomlkit.parse(_text(path) if path.exists() else _HEADING)
    document["version"] = VERSION
    if os.environ.get(KEY_VARIABLE, "").strip() != key.secret:
        document["key"] = key.secret
    elif document.get("key") != key.secret:
        document.pop("key", None)
    document["key_id"] = key.id
    if not document.get("waiver"):
        document["waiver"] = tomlkit.aot()
    tables: Any = document["waiver"]
    for waiver in waivers:
        fields = waiver.model_dump(exclude_defaults=True)
        if waiver.seen_in:
            fields["seen_in"] = tomlkit.item([*waiver.seen_in]).multiline(len(waiver.seen_in) > 1)
        if waiver.identity in places:
            tables[places[waiver.identity]].update(fields)
        else:
            tables.append(fields)
    # tomlkit sets no blank line before the first table that it adds.
    text = re.sub(r"(?m)^(\w.*\n)(?=\[\[waiver]])", r"\1\n", tomlkit.dumps(document))
    write_atomically(path, text)


def _text(path: Path) -> str:
    text = decode(path.read_bytes(), "utf-8")
    # Without a last line break, tomlkit would put the next entry on that line.
    return text.replace("\r\n", "\n").rstrip() + "\n"

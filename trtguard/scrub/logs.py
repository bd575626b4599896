"""Copies a log, as it comes, without what `scan-logs` would find in it."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.formats.items import TextKind
from trtguard.runtime.keys import key_from_environment
from trtguard.runtime.logs.paths import image_paths
from trtguard.runtime.logs.redactor import Redactor, Stretch
from trtguard.runtime.logs.run import IMAGE_PATH, Style
from trtguard.scan.detectors.logs.fields import field_spans
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.rules import enabled_rules
from trtguard.scrub.log_stream import Codec, LogStream

# How long a dump's last line is held back, in case more of the dump follows.
_PATIENCE_SECONDS = 0.25
_STRAY_BYTE = re.compile("[\udcc0-\udcff]")


def redact_log(file: Path | None, out: BinaryIO, config: Config) -> None:
    """Read `file`, or standard input for None. Nothing is written before it has been checked."""
    redactor, codec = _redactor(config), Codec(config.logs.encoding)

    def write(text: str) -> None:
        if text:
            out.write(codec.encode(text))
            out.flush()

    with LogStream(file) as stream:
        if _is_same_file(stream.status, out):
            raise UsageError("The output is the log that is being read. Write to another file.")
        while (data := stream.read(_PATIENCE_SECONDS if redactor.is_waiting else None)) != b"":
            write(redactor.pause() if data is None else redactor.feed(codec.decode(data)))
        write(redactor.feed(codec.decode(b"")) + redactor.close())
        stream.raise_failure()


def _redactor(config: Config) -> Redactor:
    rules = enabled_rules(config.rules)
    detector = TextDetector(config.rules, offline=config.scan.offline)

    def find(text: str) -> Iterator[Stretch]:
        if not text.isascii():  # Bytes that are not UTF-8 may be the accents of a Western name.
            text = _STRAY_BYTE.sub(lambda byte: chr(ord(byte[0]) & 0xFF), text)
        for start, end in image_paths(text) if IMAGE_PATH in rules else ():
            if not detector.allows(text[start:end]):
                yield start, end
        for span in (*detector.spans(text, kind=TextKind.LOG), *field_spans(text, detector)):
            yield span.start, span.end

    try:
        key = key_from_environment() or secrets.token_bytes(32)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return Redactor(Style(key, config.logs.frame), find, rules)


def _is_same_file(status: os.stat_result | None, out: BinaryIO) -> bool:
    with suppress(OSError):
        if status and stat.S_ISREG(status.st_mode):
            return os.path.samestat(status, os.fstat(out.fileno()))
    return False

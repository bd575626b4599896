"""Copies a log, as it comes, without what `scan-logs` would find in it."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from trtguard.core.config import Config
from trtguard.core.config.rules import RuleSettings
from trtguard.core.config.scrub import LogSettings
from trtguard.core.decoding import UTF8
from trtguard.core.errors import UsageError
from trtguard.formats.items import TextKind
from trtguard.runtime.keys import key_from_environment
from trtguard.runtime.logs.interface import IMAGE_PATH, Style
from trtguard.runtime.logs.paths import image_paths
from trtguard.runtime.logs.redactor import Redactor, Stretch
from trtguard.scan.detectors.logs.fields import field_spans
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.rules import enabled_rules
from trtguard.scrub.log_stream import LogDecoder, LogStream, encode

# How long a dump's last line is held back, in case more of the dump follows.
_HOLD_SECONDS = 0.25


def redact_log(file: Path | None, out: BinaryIO, config: Config) -> None:
    """Read `file`, or standard input for None. Nothing is written before it has been checked."""
    redactor = _redactor(config.rules, config.logs, offline=config.scan.offline)
    decoder, encoding = LogDecoder(config.logs.encoding, config.scan.encoding), UTF8

    def write(text: str) -> None:
        if text:
            out.write(encode(text, encoding))
            out.flush()

    with LogStream(file) as stream:
        if _is_same_file(stream.status, out):
            raise UsageError("The output is the log that is being read. Write to another file.")
        data = None
        while data != b"":
            if (data := stream.read(_HOLD_SECONDS if redactor.is_waiting else None)) is None:
                write(redactor.pause())
                continue
            for next_encoding, text in decoder.decode(data):
                if next_encoding != encoding:
                    write(redactor.pause())  # Held lines go out in the encoding that they came in.
                    encoding = next_encoding
                write(redactor.feed(text))
        write(redactor.close())
        stream.raise_failure()


def _redactor(settings: RuleSettings, logs: LogSettings, *, offline: bool) -> Redactor:
    rules, detector = enabled_rules(settings), TextDetector(settings, offline=offline)

    def find(text: str) -> Iterator[Stretch]:
        for start, end in image_paths(text) if IMAGE_PATH in rules else ():
            if not detector.allows(text[start:end]):
                yield start, end
        for span in (*detector.spans(text, kind=TextKind.LOG), *field_spans(text, detector)):
            yield span.start, span.end

    try:
        key = key_from_environment() or secrets.token_bytes(32)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return Redactor(Style(key, logs.frame), find, rules)


def _is_same_file(status: os.stat_result | None, out: BinaryIO) -> bool:
    with suppress(OSError):
        if status and stat.S_ISREG(status.st_mode):
            return os.path.samestat(status, os.fstat(out.fileno()))
    return False

"""Copies a log, as it comes, without what `scan-logs` would find in it."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from trtguard.core.config import Config
from trtguard.core.decoding import UTF8
from trtguard.core.errors import UsageError
from trtguard.runtime import keys
from trtguard.runtime.logs.interface import Style
from trtguard.runtime.logs.redactor import Redactor
from trtguard.scrub.log_stream import LogDecoder, LogStream, encode
from trtguard.scrub.log_values import LogValueFinder

# How long a dump's last line is held back, in case more of the dump follows.
_HOLD_SECONDS = 0.25


def redact_log(file: Path | None, out: BinaryIO, config: Config) -> None:
    """Read `file`, or standard input for None. Nothing is written before it has been checked."""
    redactor = _redactor(config)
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


def _redactor(config: Config) -> Redactor:
    values = LogValueFinder(config.rules, offline=config.scan.offline)
    try:
        key = keys.key_from_environment()
    except ValueError as error:
        raise UsageError(str(error)) from None
    if config.logs.pseudonyms and not key:
        raise UsageError(f"Pseudonyms need a secret key. Put one in {keys.VARIABLE}.")
    style = Style(key or secrets.token_bytes(32), config.logs.frame, config.logs.pseudonyms)
    return Redactor(style, values.find, values.rules, values.find_numbers)


def _is_same_file(status: os.stat_result | None, out: BinaryIO) -> bool:
    with suppress(OSError):
        if status and stat.S_ISREG(status.st_mode):
            return os.path.samestat(status, os.fstat(out.fileno()))
    return False

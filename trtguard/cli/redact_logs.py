"""`trtguard redact-logs`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config


@click.command("redact-logs")
@click.argument("file", type=PATH, required=False)
@click.option(
    "--frame-size",
    metavar="WIDTHxHEIGHT",
    help="Write boxes relative to this size.  [default: the size that the log states]",
)
@click.option("--encoding", metavar="NAME", help="The log's encoding.  [default: detected]")
@click.option("--offline/--online", default=None, help="Never download a detector model.")
@with_config
def redact_logs(
    file: Path | None,
    frame_size: str | None,
    encoding: str | None,
    offline: bool | None,
    config: Config,
) -> None:
    """Filter personal data and tensor dumps out of a log.

    Reads FILE or standard input, plain or gzipped, and writes to standard output as lines come.
    Embeddings are hashed with TRTGUARD_PSEUDONYM_KEY, or else with a key made for this run.
    """
    from trtguard.scrub.logs import redact_log

    config = config.override(
        logs={"frame_size": frame_size, "encoding": encoding}, scan={"offline": offline}
    )
    if file is None and sys.stdin.isatty():
        raise click.UsageError("Name a log file, or pipe a log into this command.")
    redact_log(None if file == Path("-") else file, sys.stdout.buffer, config)

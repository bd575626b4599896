"""`scrub` and `redact-logs`: copies without the personal data."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH, switch, with_config
from trtguard.core.progress import notice
from trtguard.core.report import count
from trtguard.scan.reports import render

if TYPE_CHECKING:
    from trtguard.core.config import Config

_NOT_INDEPENDENT = (
    "A clean rescan by the same rules is not independent evidence: what they missed in the "
    "original is still in the copy. Have someone look at a sample."
)


@click.command()
@click.argument("path", type=PATH)
@click.option("--out", type=PATH, required=True, help="A new file or folder for the copy.")
@click.option(
    "--drop",
    is_flag=True,
    help="Leave out each file, row or record with a finding, and keep the rest as it is. This is "
    "the safer way to a calibration set.",
)
@click.option(
    "--lines/--no-lines",
    default=None,
    help="With --drop, take a text file's lines for samples, or the whole file for one.  "
    "[default: by its layout]",
)
@switch("--keep-text", help="In a cell of running text, replace only what is found.")
@click.option(
    "--pseudonyms/--no-pseudonyms",
    default=None,
    help="Write keyed pseudonyms in place of [REDACTED].  [default: if TRTGUARD_PSEUDONYM_KEY "
    "is set]",
)
@click.option("--tokenizer", type=PATH, metavar="FILE", help="A tokenizer.json for token ids.")
@click.option(
    "--format",
    "report_format",
    type=click.Choice(["text", "json", "sarif", "junit"]),
    help="The format of the report on the copy.  [default: text]",
)
@switch("--offline", help="Never download a detector model.")
@with_config
def scrub(
    path: Path,
    out: Path,
    drop: bool,
    lines: bool | None,
    keep_text: bool | None,
    pseudonyms: bool | None,
    tokenizer: Path | None,
    report_format: str | None,
    offline: bool | None,
    config: Config,
) -> None:
    """Write a copy of a file or folder without the personal data that is found.

    The original is never changed. The copy is then scanned, and the exit code is that scan's:
    0 if it is clean, 1 if personal data remains, 3 if something could not be read. It is 2 if
    nothing would be left. A clean scan by the same rules is not independent evidence.
    """
    from trtguard.scrub import copy

    if drop and (keep_text or pseudonyms):
        flag = "--keep-text" if keep_text else "--pseudonyms"
        raise click.UsageError(f"--drop replaces nothing, so {flag} has no effect. Use only one.")
    if lines is not None and not drop:
        raise click.UsageError("--lines and --no-lines say what --drop leaves out. Add --drop.")
    config = config.override(
        scrub={"pseudonyms": False if drop else pseudonyms, "keep_text": keep_text, "lines": lines},
        data={"tokenizer": tokenizer},
        scan={"format": report_format, "offline": offline},
    )
    done = copy.scrub(path, out, config, drop=drop)
    if done.written:
        files = count(done.written, "file")
        dropped = f", and left out {count(done.dropped, 'file')}" if done.dropped else ""
        notice(
            f"Wrote {files} to {done.path}, {done.changed} changed{dropped}. The scan of the copy:"
        )
    click.echo(render(done.report, config.scan.format), nl=False)
    if done.written and not done.report.findings:
        notice(_NOT_INDEPENDENT)
    raise click.exceptions.Exit(done.report.exit_code)


@click.command("redact-logs")
@click.argument("file", type=PATH, required=False)
@click.option(
    "--frame-size",
    metavar="WIDTHxHEIGHT",
    help="Write boxes relative to this size.  [default: the size that the log states]",
)
@click.option("--encoding", metavar="NAME", help="The log's encoding.  [default: detected]")
@click.option(
    "--pseudonyms/--no-pseudonyms",
    default=None,
    help="Write keyed pseudonyms for addresses and users, so that lines can be correlated. Needs "
    "TRTGUARD_PSEUDONYM_KEY.",
)
@click.option("--offline/--online", default=None, help="Never download a detector model.")
@with_config
def redact_logs(file: Path | None, offline: bool | None, config: Config, **flags: object) -> None:
    """Filter personal data, prompts and tensor dumps out of a log.

    Reads FILE or standard input, plain or gzipped, and writes to standard output as lines come.
    Embeddings are hashed with TRTGUARD_PSEUDONYM_KEY, or else with a key made for this run.
    """
    from trtguard.scrub.logs import redact_log

    config = config.override(logs=flags, scan={"offline": offline})
    if file is None and sys.stdin.isatty():
        raise click.UsageError("Name a log file, or pipe a log into this command.")
    redact_log(None if file == Path("-") else file, sys.stdout.buffer, config)

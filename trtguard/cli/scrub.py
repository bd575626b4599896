"""`trtguard scrub`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config


@click.command()
@click.argument("path", type=PATH)
@click.option("--out", type=PATH, required=True, help="A new file or folder for the copy.")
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
@click.option("--offline", is_flag=True, default=None, help="Never download a detector model.")
@with_config
def scrub(
    path: Path,
    out: Path,
    pseudonyms: bool | None,
    tokenizer: Path | None,
    report_format: str | None,
    offline: bool | None,
    config: Config,
) -> None:
    """Write a de-identified copy of a file or folder.

    The original is never changed. The copy is then scanned, and the exit code is that scan's:
    0 if it is clean, 1 if personal data remains, 3 if something was left out or not scanned.
    """
    from trtguard.core.progress import notice
    from trtguard.scan.reports import render
    from trtguard.scrub import copy

    config = config.override(
        scrub={"pseudonyms": pseudonyms},
        data={"tokenizer": tokenizer},
        scan={"format": report_format, "offline": offline},
    )
    done = copy.scrub(path, out, config)
    if done.written:
        files = "1 file" if done.written == 1 else f"{done.written} files"
        notice(f"Wrote {files} to {done.path}, {done.changed} changed. The scan of the copy:")
    click.echo(render(done.report, config.scan.format), nl=False)
    raise click.exceptions.Exit(done.report.exit_code)

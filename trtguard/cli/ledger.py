"""`trtguard ledger verify`, `show` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH
from trtguard.cli.verify import format_option, with_release_config

if TYPE_CHECKING:
    from trtguard.release.config import ReleaseConfig


@click.group()
@click.option("--config", "config_file", type=PATH, metavar="FILE", help="Settings file.")
@click.pass_context
def ledger(context: click.Context, config_file: Path | None) -> None:
    """Verify, show or export the record of releases."""
    if config_file:
        context.default_map = {name: {"config_file": config_file} for name in ledger.commands}


@ledger.command()
@click.option(
    "--checkpoint",
    "checkpoints",
    metavar="PATH",
    multiple=True,
    help="A checkpoint, or a published version that holds one. Repeatable.",
)
@format_option
@with_release_config
def verify(checkpoints: tuple[str, ...], config: ReleaseConfig) -> None:
    """Find an edited, removed or reordered record.

    A checkpoint from a promotion also shows whether the end was cut off.
    """
    from trtguard.core.errors import VerificationError
    from trtguard.release.ledger.audit import audit_ledger
    from trtguard.release.requirements import count
    from trtguard.release.results import render

    try:
        verified = audit_ledger(config, checkpoints)
    except VerificationError as error:
        if config.settings.format == "json":
            click.echo(render("json", [], {"status": "failed", "error": str(error)}))
        raise
    line = f"Verified {verified.file}: {count(len(verified.entries), 'record')}"
    if checkpoints:
        line += f", {count(len(checkpoints), 'checkpoint')}"
    fields = {"status": "verified", "ledger": str(verified.file), "records": len(verified.entries)}
    click.echo(render(config.settings.format, [line], fields))


@ledger.command()
@format_option
@with_release_config
def show(config: ReleaseConfig) -> None:
    """List the promotions, refusals and revocations."""
    from trtguard.release import results
    from trtguard.release.ledger.chain import read_ledger

    verified = read_ledger(config.require_ledger_file(), config)
    lines = results.ledger_lines(verified, config.named_keys())
    fields = {"records": [e.model_dump(mode="json", exclude={"facts"}) for e in verified.entries]}
    click.echo(results.render(config.settings.format, lines, fields))


@ledger.command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "json"]),
    help="The format.  [default: csv, or json for --output NAME.json]",
)
@click.option("--output", type=PATH, metavar="FILE", help="Write here, not to standard output.")
@with_release_config
def export(output_format: str | None, output: Path | None, config: ReleaseConfig) -> None:
    """Write the record of processing for GDPR Article 30."""
    from trtguard.core.atomic import write_atomically
    from trtguard.core.errors import UsageError
    from trtguard.core.progress import notice
    from trtguard.release.ledger.chain import read_ledger
    from trtguard.release.ledger.export import as_csv, as_json, processing_rows

    file, processing = config.require_ledger_file(), config.settings.processing
    rows = processing_rows(read_ledger(file, config), processing)
    if blank := [name for name, text in processing if not text]:
        notice(f"Left blank until [release.processing] sets them: {', '.join(blank)}.")
    named_json = output is not None and output.suffix.lower() == ".json"
    is_json = output_format == "json" or (output_format is None and named_json)
    text = as_json(rows) if is_json else as_csv(rows)
    if output is None:
        click.echo(text.encode(), nl=False)
    elif output.resolve() == file.resolve():
        raise UsageError(f"{output} is the ledger itself. Name another file in --output.")
    else:
        # Without a byte-order mark, Excel garbles Chinese text.
        write_atomically(output, text.encode("utf-8" if is_json else "utf-8-sig"))

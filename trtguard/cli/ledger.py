"""`ledger` and its commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH
from trtguard.cli.release_options import (
    format_option,
    print_result,
    with_release_config,
)
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.progress import notice
from trtguard.core.report import count

if TYPE_CHECKING:
    from trtguard.release.config import ReleaseConfig


@click.group()
@click.option("--config", "config_file", type=PATH, metavar="FILE", help="Settings file.")
@click.pass_context
def ledger(context: click.Context, config_file: Path | None) -> None:
    """Verify, show, export, start or move the record of releases."""
    if config_file:
        context.default_map = {name: {"config_file": config_file} for name in ledger.commands}


@ledger.command("verify")
@click.option(
    "--checkpoint",
    "checkpoints",
    metavar="PATH",
    multiple=True,
    help="A checkpoint, or a published version that holds one. Repeatable.",
)
@format_option
@with_release_config
def verify_ledger(checkpoints: tuple[str, ...], config: ReleaseConfig) -> None:
    """Find an edited, removed or reordered record.

    A checkpoint from a promotion also shows whether the end was cut off.
    """
    from trtguard.release.ledger.audit import audit_ledger
    from trtguard.release.results import render

    try:
        verified = audit_ledger(config.keeper, checkpoints)
    except VerificationError as error:
        if config.stated("format").format == "json":
            click.echo(render("json", [], {"status": "failed", "error": str(error)}))
        raise
    line = f"Verified {verified.name}: {count(len(verified.entries), 'record')}"
    if checkpoints:
        line += f", {count(len(checkpoints), 'checkpoint')}"
    fields = {"status": "verified", "ledger": verified.name, "records": len(verified.entries)}
    print_result(config, [line], fields)


@ledger.command()
@format_option
@with_release_config
def show(config: ReleaseConfig) -> None:
    """List the promotions, refusals and revocations."""
    from trtguard.release import results
    from trtguard.release.ledger.access import read_ledger

    verified = read_ledger(config.keeper)
    lines = results.ledger_lines(verified, config.named_keys())
    print_result(config, lines, results.ledger_fields(verified))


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
    from trtguard.release.ledger.access import read_ledger
    from trtguard.release.ledger.export import as_csv, as_json, processing_rows

    verified, processing = read_ledger(config.keeper), config.stated("processing").processing
    rows = processing_rows(verified, processing)
    if not verified.exists:
        notice(f"warning: {verified.name} does not exist, so the record lists no release.")
    if blank := [name for name, text in processing if not text]:
        notice(f"Left blank until [release.processing] sets them: {', '.join(blank)}.")
    named_json = output is not None and output.suffix.lower() == ".json"
    is_json = output_format == "json" or (output_format is None and named_json)
    text = as_json(rows) if is_json else as_csv(rows)
    if output is None:
        click.echo(text.encode(), nl=False)
    elif output.resolve() == Path(verified.name).resolve():
        raise UsageError(f"{output} is the ledger itself. Name another file in --output.")
    else:
        # Without a byte-order mark, Excel garbles Chinese text.
        write_atomically(output, text.encode("utf-8" if is_json else "utf-8-sig"))


@ledger.command()
@with_release_config
def init(config: ReleaseConfig) -> None:
    """Start an empty ledger. The first promotion does that too."""
    from trtguard.release.ledger.access import start_ledger
    from trtguard.release.ledger.audit import require_never_written

    before = start_ledger(
        config.keeper, lambda new: require_never_written(new, config, new.require)
    )
    line = f"{before.name} is already there." if before.exists else f"Started {before.name}."
    print_result(config, [line], {"ledger": before.name, "repeated": before.exists})


@ledger.command()
@click.argument("file", type=PATH)
@with_release_config
def move(file: Path, config: ReleaseConfig) -> None:
    """Move a file ledger to the S3 address that the settings now name.

    Its records and approvals are copied unchanged. FILE stays, and is marked so that no job with
    older settings goes on using it. It is safe to repeat.
    """
    from trtguard.release.ledger.access import move_ledger

    moved = move_ledger(file, config.keeper)
    line = f"Moved {file} to {moved.name}, which has {count(len(moved.entries), 'record')}."
    print_result(config, [line], {"ledger": moved.name, "records": len(moved.entries)})

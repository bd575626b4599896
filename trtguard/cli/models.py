"""`models fetch` and `models list`."""

from pathlib import Path

import click

from trtguard.cli.options import PATH, with_config


@click.group()
def models() -> None:
    """Fetch or list the detector models."""


@models.command()
@click.option(
    "--to",
    "folder",
    type=PATH,
    metavar="DIR",
    help="Also copy them here, for TRTGUARD_MODELS_DIR on a machine with no network.",
)
@with_config
def fetch(folder: Path | None, config: object) -> None:
    """Download the models that are missing, and check their digests."""
    from trtguard.scan.detectors.models import copy_to, fetch_all

    fetch_all()
    if folder:
        copy_to(folder)
    _list()
    if folder:
        click.echo(f"Copy {folder} to the other machine, and name it in TRTGUARD_MODELS_DIR.")


@models.command("list")
@with_config
def list_models(config: object) -> None:
    """Show each model, its licence, and whether it is on this machine."""
    _list()


def _list() -> None:
    from trtguard.scan.detectors.models import statuses

    rows = [("Model", "Version", "Licence", "Status")] + [
        (model.name, model.version[:12], model.licence or "", "ready" if ready else "missing")
        for model, ready in statuses()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if any(row[3] == "missing" for row in rows):
        click.echo("Run `trtguard models fetch` to download what is missing.")

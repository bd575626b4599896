"""`models`, `doctor`, `purge`, `schema` and `completion`: setting up and tidying this machine."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import get_completion_class

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config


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
    """Show each model, its licence and further terms, and whether it is on this machine."""
    _list()


def _list() -> None:
    from trtguard.core.licences import installed_terms
    from trtguard.scan.detectors.models import statuses

    listed = statuses()
    rows = [("Model", "Version", "Licence", "Status")] + [
        (
            model.name,
            model.version[:12],
            (model.licence or "") + ", and see below" * bool(model.terms),
            "ready" if ready else "missing",
        )
        for model, ready in listed
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    terms = {model.name: model.terms for model, _ in listed if model.terms} | installed_terms()
    if terms:
        click.echo("\nFurther terms")
    for name, text in terms.items():
        click.echo(f"  {name}: {text}.")
    if not all(ready for _, ready in listed):
        click.echo("\nRun `trtguard models fetch` to download what is missing.")


@click.command()
@with_config
def doctor(config: Config) -> None:
    """Say what works on this machine, and how to fix the rest.

    It downloads nothing, and fails only if the configuration is wrong.
    """
    from trtguard.pipeline.diagnosis import diagnose

    for heading, checks in diagnose(config):
        click.secho(heading, bold=True)
        for check in checks:
            mark = click.style("ok", fg="green") if check.usable else click.style("no", fg="yellow")
            click.echo(f"  {mark}  {check.subject}: {check.detail}")


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def purge(folders: tuple[Path, ...]) -> None:
    """Remove trtguard's caches and what killed runs left behind.

    It looks in the temporary folder, and at any depth in FOLDERS (by default the working
    directory). A run that is still going is left alone. Downloaded detector models hold none of
    your data, and stay in the Hugging Face cache.
    """
    from trtguard.core.downloads import cache_directory
    from trtguard.core.scratch import purge

    removed = purge(folders or (Path(),), cache_directory())
    for path in removed:
        click.echo(f"Removed {path}")
    if not removed:
        click.echo("Nothing to remove.")


@click.command()
@click.argument("subject", type=click.Choice(["config", "report"]))
def schema(subject: str) -> None:
    """Print the JSON Schema of the configuration or the report."""
    from trtguard.core.config import Config
    from trtguard.scan.reports import json_report

    document = Config.model_json_schema() if subject == "config" else json_report.schema()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | document, indent=2, ensure_ascii=False))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    For example, put `eval "$(trtguard completion bash)"` in ~/.bashrc.
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "trtguard", "_TRTGUARD_COMPLETE").source())

"""`doctor`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from trtguard.cli.options import with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config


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

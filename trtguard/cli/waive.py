"""`waive`."""

from __future__ import annotations

import sys
from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.scan import scan_options, with_scan_flags

if TYPE_CHECKING:
    from trtguard.core.config import Config
    from trtguard.scan.waivers.grant import Grant

_BOUND_TO = {"value": "value", "file": "file", "dataset": "data set"}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path())
@click.option("--reason", required=True, help="Why this is accepted, for whoever reviews it.")
@click.option(
    "--expires",
    required=True,
    type=click.DateTime(["%Y-%m-%d", "%Y/%m/%d"]),
    metavar="DATE",
    help="The last day on which it holds, as YYYY-MM-DD.",
)
@click.option(
    "--rule",
    "rules",
    multiple=True,
    metavar="RULE",
    help="Waive only this rule's findings. NOT_SCANNED admits files that cannot be read.",
)
@click.option("--dataset", is_flag=True, help="Admit each PATH as a whole, by its digest.")
@click.option("--lawful-basis", metavar="TEXT", help="The lawful basis for using that data set.")
@click.option("--logs", is_flag=True, help="Read the files as scan-logs does.")
@scan_options
def waive(
    paths: tuple[str, ...],
    reason: str,
    expires: datetime,
    rules: tuple[str, ...],
    dataset: bool,
    lawful_basis: str | None,
    logs: bool,
    config: Config,
    **flags: Any,
) -> None:
    """Accept today's findings, with a reason and an expiry.

    Scans each PATH and adds an exception for each finding to trtguard-waivers.toml. An exception
    binds to a keyed digest of the value, or of the file, and never to a line.
    """
    from trtguard.core.errors import UsageError
    from trtguard.core.exit_code import ExitCode
    from trtguard.scan.reports import render
    from trtguard.scan.waivers.grant import WaiverRequest, grant

    if (dataset or lawful_basis is not None) and not (lawful_basis or "").strip():
        raise UsageError(
            'A data set is admitted only with its lawful basis. Add --lawful-basis "TEXT".'
        )
    config = with_scan_flags(config, **flags)
    request = WaiverRequest(reason, expires.date(), tuple(map(str.upper, rules)), lawful_basis)
    granted = grant(paths, config, request, "logs" if logs else "anything")
    _print(granted, config)
    if granted.remaining.exit_code:
        click.echo(f"\nNot waived:\n\n{render(granted.remaining, 'text')}", nl=False)
    # Findings remain only where --rule asked for that.
    sys.exit(ExitCode.NOT_SCANNED.value if granted.remaining.unscanned else 0)


def _print(granted: Grant, config: Config) -> None:
    from trtguard.scan.reports.groups import count

    if not granted.waivers:
        click.echo("Nothing to waive, so nothing was written. For findings in logs, add --logs.")
        return
    until = granted.waivers[0].expires
    click.echo(f"Wrote {count(len(granted.waivers), 'waiver')} to {config.waivers_file.name}:")
    for (rule, kind), number in Counter((w.rule, w.kind) for w in granted.waivers).items():
        click.echo(f"  {rule or 'every rule'}: {count(number, _BOUND_TO[kind])}, until {until}")
    click.echo("Commit that file, and have it reviewed.")

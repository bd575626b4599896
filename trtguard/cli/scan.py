"""`scan-calib`, `scan-model` and `scan-logs`, and `waive`, which accepts what they find."""

from __future__ import annotations

import os
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH, combine, with_config
from trtguard.core import progress
from trtguard.core.errors import UsageError
from trtguard.core.exit_code import ExitCode
from trtguard.core.report import count
from trtguard.scan import reports

if TYPE_CHECKING:
    from trtguard.core.config import Config
    from trtguard.scan.run.targets import ScanKind
    from trtguard.scan.waivers.grant import Grant

_report_options = combine(
    click.option(
        "--format",
        type=click.Choice(["text", "json", "sarif", "junit"], case_sensitive=False),
        help="The report's format.  [default: text]",
    ),
    click.option("--output", type=PATH, metavar="FILE", help="Write the report to this file."),
    click.option(
        "--allow-empty",
        is_flag=True,
        help="Pass if every path is excluded or ignored, as in a hook's list.",
    ),
)
# The options of every command that scans. Hand them to `_with_scan_flags`.
_scan_options = combine(
    click.option(
        "--tokenizer", type=PATH, metavar="FILE", help="A tokenizer.json, to decode token ids."
    ),
    click.option(
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="The most worker processes.  [default: by cores and memory]",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        help="The time that one file may take.  [default: by its size]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The encoding of text that is not Unicode.  [default: detected]",
    ),
    click.option("--cache/--no-cache", default=None, help="Reuse the results of unchanged files."),
    click.option("--offline/--online", default=None, help="Never download a detector model."),
    click.option("--scheduler", metavar="ADDRESS", help="Scan on this Dask cluster."),
    with_config,
)
_model_option = click.option(
    "--model",
    type=PATH,
    metavar="MODEL",
    help="The model that the data is for. Arrays are then scanned as its inputs take them, as in "
    "a build.",
)


def _with_scan_flags(config: Config, tokenizer: Path | None, **flags: Any) -> Config:
    return config.override(scan=flags, data={"tokenizer": tokenizer})


class _PathsCommand(click.Command):
    """Takes a word such as `-calib.csv` for a path if there is such a file.

    pre-commit puts file names after a hook's `args`, and has no place for a `--` between them.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        params = self.get_params(ctx)
        flags = {"-", "--", *(flag for p in params for flag in (*p.opts, *p.secondary_opts))}

        def is_path(word: str) -> bool:
            return word.startswith("-") and word not in flags and os.path.lexists(word)

        return super().parse_args(ctx, [f"./{word}" if is_path(word) else word for word in args])


def _scan_command(name: str, kind: ScanKind, metavar: str, help: str) -> click.Command:
    @_report_options
    @_scan_options
    def command(
        paths: tuple[str, ...],
        allow_empty: bool,
        config: Config,
        model: Path | None = None,
        **flags: Any,
    ) -> None:
        _run(paths, _with_scan_flags(config, **flags), kind, allow_empty, model)

    # Strings, because a Path would fold the two slashes of a URL into one.
    paths = click.argument("paths", nargs=-1, required=True, metavar=metavar, type=click.Path())
    codes = "Exits with 0 if clean, 1 on personal data, and 3 if something could not be scanned."
    return click.command(name, _PathsCommand, help=help, epilog=codes)(
        paths(_model_option(command) if kind == "data" else command)
    )


def _run(
    paths: tuple[str, ...], config: Config, kind: ScanKind, allow_empty: bool, model: Path | None
) -> None:
    from trtguard.core.atomic import write_atomically
    from trtguard.scan.runner import scan

    settings = config.scan
    output = None if settings.output == Path("-") else settings.output
    if output and output.is_dir():
        raise UsageError("--output names a folder. Name a file for the report.")
    if output and output.is_file() and any(Path(p).is_file() and output.samefile(p) for p in paths):
        raise UsageError("--output names a file that is to be scanned. Name another file.")
    report = scan(paths, config, subject=kind, allow_empty=allow_empty, model=model)
    if output:
        write_atomically(output, reports.render(report, settings.format))
        progress.notice(reports.render(report, "text").rstrip())
    else:
        for piece in reports.stream(report, settings.format):
            click.echo(piece, nl=False)
    sys.exit(int(report.exit_code))


scan_calib = _scan_command(
    "scan-calib",
    "data",
    "PATH...",
    "Find personal data in calibration data.\n\n"
    "PATH is a file, a folder, a list file, a data.yaml or an fsspec URL. Files are recognised by "
    "their content and scanned in full, and so are their names.",
)
scan_model = _scan_command(
    "scan-model",
    "model",
    "MODEL...",
    "Find personal data in ONNX models.\n\n"
    "Scans metadata, doc strings, names, constants and external data. MODEL may be a folder.",
)
scan_logs = _scan_command(
    "scan-logs",
    "logs",
    "PATH...",
    "Find personal data, prompts and tensor dumps in logs.\n\n"
    "PATH is a log, plain or gzipped, a folder of logs, or - for standard input.",
)


_BOUND_TO = {"value": "value", "file": "file", "column": "whole column", "dataset": "data set"}


@click.command(cls=_PathsCommand)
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
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="Waive only this column or key, for the rules that it fails today, and with any rows "
    "that it gains.",
)
@click.option("--dataset", is_flag=True, help="Admit each PATH as a whole, by its digest.")
@click.option("--lawful-basis", metavar="TEXT", help="The lawful basis for using that data set.")
@click.option("--logs", is_flag=True, help="Read the files as scan-logs does.")
@_model_option
@_scan_options
def waive(
    paths: tuple[str, ...],
    reason: str,
    expires: datetime,
    rules: tuple[str, ...],
    columns: tuple[str, ...],
    dataset: bool,
    lawful_basis: str | None,
    logs: bool,
    model: Path | None,
    config: Config,
    **flags: Any,
) -> None:
    """Accept today's findings, with a reason and an expiry.

    Scans each PATH and adds an exception for each finding to trtguard-waivers.toml. An exception
    binds to a keyed digest of the value, the file or the column, and never to a line.
    """
    from trtguard.scan.waivers.grant import WaiverRequest, grant

    if (dataset or lawful_basis is not None) and not (lawful_basis or "").strip():
        raise UsageError(
            'A data set is admitted only with its lawful basis. Add --lawful-basis "TEXT".'
        )
    config = _with_scan_flags(config, **flags)
    rules = tuple(map(str.upper, rules))
    request = WaiverRequest(reason, expires.date(), rules, lawful_basis, columns)
    granted = grant(paths, config, request, "logs" if logs else "anything", model)
    _print_waivers(granted, config)
    if granted.remaining.exit_code:
        click.echo(f"\nNot waived:\n\n{reports.render(granted.remaining, 'text')}", nl=False)
    # Findings remain only where --rule or --column asked for that.
    sys.exit(ExitCode.NOT_SCANNED.value if granted.remaining.unscanned else 0)


def _print_waivers(granted: Grant, config: Config) -> None:
    if not granted.waivers:
        click.echo("Nothing to waive, so nothing was written. For findings in logs, add --logs.")
        return
    until = granted.waivers[0].expires
    click.echo(f"Wrote {count(len(granted.waivers), 'waiver')} to {config.waivers_file.name}:")
    for (rule, kind), number in Counter((w.rule, w.kind) for w in granted.waivers).items():
        click.echo(f"  {rule or 'every rule'}: {count(number, _BOUND_TO[kind])}, until {until}")
    if any(waiver.kind == "column" for waiver in granted.waivers):
        click.echo("A column's waiver also admits the values that are added to it later.")
    click.echo("Commit that file, and have it reviewed.")

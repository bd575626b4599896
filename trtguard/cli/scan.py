"""`scan-calib`, `scan-model` and `scan-logs`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH, combine, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config
    from trtguard.scan.run.targets import ScanKind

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
# The options of every command that scans. Hand them to `with_scan_flags`.
scan_options = combine(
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


def with_scan_flags(config: Config, tokenizer: Path | None, **flags: Any) -> Config:
    return config.override(scan=flags, data={"tokenizer": tokenizer})


def _scan_command(name: str, kind: ScanKind, metavar: str, help: str) -> click.Command:
    @_report_options
    @scan_options
    def command(paths: tuple[str, ...], allow_empty: bool, config: Config, **flags: Any) -> None:
        _run(paths, with_scan_flags(config, **flags), kind, allow_empty)

    # Strings, because a Path would fold the two slashes of a URL into one.
    paths = click.argument("paths", nargs=-1, required=True, metavar=metavar, type=click.Path())
    codes = "Exits with 0 if clean, 1 on personal data, and 3 if something could not be scanned."
    return click.command(name, help=help, epilog=codes)(paths(command))


def _run(paths: tuple[str, ...], config: Config, kind: ScanKind, allow_empty: bool) -> None:
    from trtguard.core import progress
    from trtguard.core.atomic import write_atomically
    from trtguard.core.errors import UsageError
    from trtguard.scan import reports
    from trtguard.scan.runner import scan

    settings = config.scan
    output = None if settings.output == Path("-") else settings.output
    if output and output.is_dir():
        raise UsageError("--output names a folder. Name a file for the report.")
    if output and output.is_file() and any(Path(p).is_file() and output.samefile(p) for p in paths):
        raise UsageError("--output names a file that is to be scanned. Name another file.")
    report = scan(paths, config, subject=kind, allow_empty=allow_empty)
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
    "Find personal data and tensor dumps in logs.\n\n"
    "PATH is a log, plain or gzipped, or a folder of logs.",
)

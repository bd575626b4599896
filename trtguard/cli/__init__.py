"""The command line: options and printing. Heavy imports happen inside the commands."""

import atexit
import gc
import importlib
import os
import sys
from typing import NoReturn

import click

from trtguard.cli.boundary import error_boundary
from trtguard.core import progress
from trtguard.core.version import VERSION

# Under each heading of --help: the modules, and the commands in each.
_COMMANDS: dict[str, dict[str, tuple[str, ...]]] = {
    "Find personal data": {
        "scan": ("scan-calib", "scan-model", "scan-logs", "waive"),
        "scrub": ("scrub", "redact-logs"),
    },
    "Build engines": {"build": ("init", "synth", "calibrate", "build")},
    "Release engines": {
        "keygen": ("keygen",),
        "release": ("verify", "approve", "promote", "revoke", "trace", "ledger"),
    },
    "Look after this machine": {"machine": ("models", "doctor", "purge", "schema", "completion")},
}
_MODULES = {
    name: module
    for group in _COMMANDS.values()
    for module, names in group.items()
    for name in names
}


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"trtguard.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in _COMMANDS.items():
            commands = ((n, self.get_command(ctx, n)) for names in group.values() for n in names)
            with formatter.section(heading):
                formatter.write_dl([(n, c.get_short_help_str(64)) for n, c in commands if c])

    def invoke(self, ctx: click.Context) -> object:
        with error_boundary():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    VERSION, "-V", "--version", prog_name="trtguard", message="%(prog)s %(version)s"
)
def cli() -> None:
    """Build TensorRT engines behind a personal-data gate, with signed evidence."""
    progress.enable()


def main() -> NoReturn:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Seeking them opens every package.
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    for stream in (sys.stdout, sys.stderr):
        # A Chinese or undecodable path must not crash a report on a legacy console.
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Python's last collection is a tenth of a short command.
    cli.main(prog_name="trtguard")

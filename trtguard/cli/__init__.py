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
from trtguard.core.faults import memory_limit, require_spare_memory
from trtguard.core.interrupts import ignore_interrupts, interruptible
from trtguard.core.streams import prepare_streams
from trtguard.core.version import VERSION

# Under each heading of --help: the modules, and the commands in each.
_COMMANDS: dict[str, dict[str, tuple[str, ...]]] = {
    "Find personal data": {
        "scan": ("scan-calib", "scan-model", "scan-logs", "waive"),
        "scrub": ("scrub", "redact-logs"),
    },
    "Build engines": {
        "build": ("init", "check", "synth", "calibrate", "build"),
        "compile": ("compile",),
    },
    "Release engines": {
        "keygen": ("keygen",),
        "release": ("verify", "approve", "promote", "pull"),
        "review": ("status", "diff", "trace", "revoke"),
        "ledger": ("ledger",),
    },
    "Look after this machine": {"machine": ("models", "doctor", "purge", "schema", "completion")},
}
_MODULES = {
    name: module
    for group in _COMMANDS.values()
    for module, names in group.items()
    for name in names
}
_USING_NUMPY = (
    "scrub",
    *(name for name in _MODULES if _MODULES[name] in ("scan", "build", "compile")),
)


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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with error_boundary():  # --help and --version print from here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with error_boundary():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    VERSION, "-V", "--version", prog_name="trtguard", message="%(prog)s %(version)s"
)
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Build TensorRT engines behind a personal-data gate, with signed evidence."""
    progress.enable()
    if ctx.invoked_subcommand in _USING_NUMPY and memory_limit():
        require_spare_memory()  # Without it, numpy's OpenBLAS ends the process with exit code 1.


def main() -> NoReturn:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Seeking them opens every package.
    prepare_streams()
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if memory_limit():
        # Under `ulimit -v`, what these reserve for each core and thread counts as used.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    atexit.register(gc.freeze)  # Python's last collection is a tenth of a short command.
    with interruptible():
        try:
            cli.main(prog_name="trtguard")
        finally:
            ignore_interrupts()

"""`completion`."""

import click
from click.shell_completion import get_completion_class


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

"""`trtguard init`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config


@click.command()
@click.argument("model", type=PATH)
@click.option(
    "--output",
    type=PATH,
    metavar="FILE",
    default="trtguard.toml",
    show_default=True,
    help="Where to write it; - prints it.",
)
@click.option("--preprocess", metavar="NAME", help="A preset for pictures, such as imagenet.")
@click.option("--tokenizer", type=PATH, metavar="FILE", help="The model's tokenizer.json.")
@with_config
def init(model: Path, output: Path, config: Config, **flags: object) -> None:
    """Write a commented configuration for a model.

    It describes each input of MODEL, and marks what only you can fill in.
    """
    from trtguard.core.atomic import write_atomically
    from trtguard.core.errors import UsageError
    from trtguard.model.completion import read_inputs
    from trtguard.model.options import InputOptions
    from trtguard.model.template import open_questions, write_template

    printed = output == Path("-")
    if not printed and output.exists():
        raise UsageError(
            f"{output} already exists, and trtguard never overwrites. Give --output - to print "
            "the settings, or name another file."
        )
    # Only the flags count, because the settings in force may describe another model.
    inputs = read_inputs(model, InputOptions.of(type(config)().override(data=flags)), {})
    text = write_template(inputs, output.parent)
    if printed:
        click.echo(text, nl=False)
        return
    write_atomically(output, text)
    questions = "; ".join(open_questions(inputs))
    click.echo(f"Wrote {output}." + (f" Fill in: {questions}." if questions else ""))

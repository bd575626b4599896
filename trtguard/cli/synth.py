"""`trtguard synth`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.attest.keys import Signer
    from trtguard.core.config import Config


@click.command()
@click.argument("model", type=PATH, required=False)
@click.option("--out", type=PATH, metavar="DIR", help="A new or empty folder for the set.")
@click.option("--samples", type=int, metavar="N", help="How many samples to generate.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same bytes.")
@click.option("--preprocess", metavar="NAME", help="A preset for pictures, such as imagenet.")
@click.option("--tokenizer", type=PATH, metavar="FILE", help="The model's tokenizer.json.")
@click.option(
    "--opt-shapes",
    metavar="NAME:1x3x224x224",
    multiple=True,
    help="Sizes for the axes that the model leaves open.",
)
@click.option("--key", metavar="KEY", help="Sign the set, so that it outlasts a library upgrade.")
@click.option("--renew", type=PATH, metavar="DIR", help="Make this set again, from its recipe.")
@with_config
def synth(
    model: Path | None,
    out: Path | None,
    opt_shapes: tuple[str, ...],
    key: str | None,
    renew: Path | None,
    config: Config,
    **flags: object,
) -> None:
    """Generate seeded calibration data for a model.

    The set carries its recipe, from which the gate makes it again to clear it.
    """
    from trtguard.attest.keys import load_signer

    if renew:
        if model or out or opt_shapes or any(flag is not None for flag in flags.values()):
            raise click.UsageError("--renew follows the set's own recipe, so it takes only --key.")
        _renew(renew, load_signer(key) if key else None)
    elif model and out:
        config = config.override(data=flags, build={"opt_shapes": ",".join(opt_shapes) or None})
        _generate(model, out, config, load_signer(key) if key else None)
    else:
        raise click.UsageError("Missing option '--out'." if model else "Missing argument 'MODEL'.")


def _generate(model: Path, out: Path, config: Config, signer: Signer | None) -> None:
    from trtguard.core.atomic import staged_directory
    from trtguard.model.completion import read_inputs
    from trtguard.model.options import InputOptions
    from trtguard.synth.plan import GenerationOptions, plan_recipe
    from trtguard.synth.recipe import generated_inputs
    from trtguard.synth.sets import generate
    from trtguard.synth.signatures import sign_set

    inputs = read_inputs(model, InputOptions.of(config), generated_inputs(config.data.calib))
    recipe = plan_recipe(inputs, GenerationOptions.of(config.data, config.accuracy))
    with staged_directory(out) as draft:
        files = generate(recipe, draft)
        if signer:
            sign_set(draft, files, signer)
    signed = "signed " if signer else ""
    click.echo(f"Wrote {recipe.samples} {signed}synthetic samples and their recipe to {out}.")


def _renew(folder: Path, signer: Signer | None) -> None:
    from trtguard.synth.sets import renew
    from trtguard.synth.signatures import sign_set

    files = renew(folder)
    if signer:
        sign_set(folder, files, signer)
    click.echo(f"Renewed {len(files)} files in {folder}, {'signed' if signer else 'unsigned'}.")

"""`init`, `synth`, `check`, `calibrate` and `build`: the steps from a model to its engines."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import (
    PATH,
    SHAPES,
    combine,
    evidence_options,
    shape_options,
    switch,
    tensorrt_options,
    with_config,
)
from trtguard.core.errors import GateError, UsageError
from trtguard.core.report import count
from trtguard.scan.reports import render

if TYPE_CHECKING:
    from trtguard.attest.signers.interface import Signer
    from trtguard.core.config import Config

_input_options = combine(
    click.option("--preprocess", metavar="NAME", help="A preset for pictures, such as imagenet."),
    click.option("--tokenizer", type=PATH, metavar="FILE", help="The model's tokenizer.json."),
)
_calibration_options = combine(
    click.argument("model", type=PATH),
    click.option("--calib", type=PATH, help="Calibrate on this file or folder."),
    switch("--synthetic", help="Calibrate on generated data."),
    click.option("--out", type=PATH, metavar="DIR", help="A new or empty folder for the result."),
    click.option("--key", metavar="KEY", help="Sign with this key: a file, env:NAME or a URI."),
    click.option(
        "--method",
        type=click.Choice(["entropy", "max", "percentile", "mse"]),
        help="Pin the calibration method.",
    ),
    click.option(
        "--cache-version", metavar="X.Y.Z", help="The TensorRT that will read calibration.cache."
    ),
    click.option("--samples", type=int, help="How many samples to generate, or to draw."),
    click.option("--seed", type=int, help="The seed of generated data and of subsets."),
    _input_options,
    shape_options,
    click.option("--jobs", type=int, metavar="N", help="Worker processes for the gate."),
    click.option("--encoding", metavar="NAME", help="The encoding of text that is not Unicode."),
    switch("--offline", help="Never download a detector model."),
)
_build_options = combine(
    _calibration_options,
    click.option(
        "--name", metavar="NAME", help="Name the bundle and its files.  [default: as MODEL]"
    ),
    click.option(
        "--table", type=PATH, metavar="DIR", help="Use a table from `trtguard calibrate`."
    ),
    click.option(
        "--trust",
        "trusted_keys",
        type=PATH,
        metavar="PUB",
        multiple=True,
        help="Trust tables and synthetic sets that this key signed.",
    ),
    click.option("--eval", type=PATH, help="Measure accuracy on this file or folder."),
    click.option("--metric", type=PATH, metavar="FILE", help="A Python file with your own metric."),
    switch("--unsigned", help="Write a bundle with no signature."),
    click.option(
        "--precision",
        type=click.Choice(["fp32", "fp16", "bf16", "fp8", "int8"], case_sensitive=False),
        multiple=True,
        help="Repeat for each engine.  [default: fp16 and int8]",
    ),
    tensorrt_options("none"),
    click.option("--search/--no-search", default=None, help="Repair INT8 accuracy.  [default: on]"),
    click.option(
        "--exclude-node",
        "exclude",
        metavar="PATTERN",
        multiple=True,
        help="Keep nodes out of INT8.",
    ),
    click.option("--top-k", type=int, metavar="K", help="Return only the K best classes."),
    switch("--grades", help="Return grades instead of scores."),
    evidence_options,
    click.option(
        "--previous", type=PATH, metavar="BUNDLE", help="A bundle for the report to compare with."
    ),
    click.option("--dpia", type=PATH, metavar="FILE", help="Answers to the report's questions."),
)


@click.command()
@click.argument("model", type=PATH, required=False)
@click.option(
    "--output",
    type=PATH,
    metavar="FILE",
    help="Where to write it; - prints it.  [default: trtguard.toml]",
)
@click.option("--dpia", is_flag=True, help="Write the report's questions instead, to dpia.toml.")
@_input_options
@with_config
def init(
    model: Path | None, output: Path | None, dpia: bool, config: Config, **flags: object
) -> None:
    """Write a commented configuration for a model.

    It describes each input of MODEL, and marks what only you can fill in. With --dpia it takes no
    MODEL, and writes the file in which you answer the report's DPIA questions.
    """
    from trtguard.core.atomic import write_atomically
    from trtguard.core.config import CONFIG_FILE
    from trtguard.core.config.dpia import ANSWERS_FILE, answers_template

    if dpia and (model or any(flags.values())):
        raise click.UsageError("--dpia writes the same questions for any model. Give it alone.")
    if not (dpia or model):
        raise click.UsageError("Missing argument 'MODEL'.")
    output = output or Path(ANSWERS_FILE if dpia else CONFIG_FILE)
    printed = output == Path("-")
    if not printed and output.exists():
        raise UsageError(
            f"{output} already exists, and trtguard never overwrites. Give --output - to print "
            "the settings, or name another file."
        )
    if model:
        # Only the flags count, because the settings in force may describe another model.
        text, step = _settings_for(model, type(config)().override(data=flags), output.parent)
    else:
        text, step = answers_template(), f" Answer its questions, and build with --dpia {output}."
    if printed:
        click.echo(text, nl=False)
        return
    write_atomically(output, text)
    click.echo(f"Wrote {output}.{step}")


def _settings_for(model: Path, config: Config, folder: Path) -> tuple[str, str]:
    """The text of a model's settings file, and a sentence on what it leaves open."""
    from trtguard.model.completion import read_inputs
    from trtguard.model.options import InputOptions
    from trtguard.model.template import open_questions, write_template

    inputs = read_inputs(model, InputOptions.of(config), {})
    questions = "; ".join(open_questions(inputs))
    return write_template(inputs, folder), f" Fill in: {questions}." if questions else ""


@click.command()
@click.argument("model", type=PATH, required=False)
@click.option("--out", type=PATH, metavar="DIR", help="A new or empty folder for the set.")
@click.option("--samples", type=int, metavar="N", help="How many samples to generate.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same bytes.")
@_input_options
@click.option(
    "--opt-shapes",
    metavar=SHAPES,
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
    from trtguard.calib.trials import settle_sizes
    from trtguard.core.atomic import staged_directory
    from trtguard.model.completion import read_inputs
    from trtguard.model.options import InputOptions
    from trtguard.synth.plan import GenerationOptions, plan_recipe
    from trtguard.synth.recipe import generated_inputs
    from trtguard.synth.sets import generate
    from trtguard.synth.signatures import sign_set

    inputs = read_inputs(model, InputOptions.of(config), generated_inputs(config.data.calib))
    inputs = settle_sizes(inputs, model)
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


@click.command()
@_build_options
@with_config
def check(model: Path, config: Config, **flags: Any) -> None:
    """Say all that a build will need or be refused for.

    It takes the options of `build`, reads no data and writes nothing. What it prints on standard
    output is TOML, to paste into trtguard.toml.
    """
    from trtguard.core.obstacles import toml_comment
    from trtguard.pipeline.build import run_check

    result = run_check(model, _with_flags(config, flags))
    for error in result.errors:
        if isinstance(error, GateError):
            click.echo(render(error.report, "text"), nl=False, err=True)
        else:
            click.echo(f"error: {error}", err=True)
    verdict = "Nothing was found that would stop a build."
    if result.errors:
        verdict = f"{count(len(result.errors), 'fault')} would stop a build."
    if result.settings:
        verdict += " Paste the lines below into trtguard.toml, each table only once."
    for note in (*result.notes, verdict):
        click.echo("\n".join(toml_comment(note)))
    if result.settings:
        click.echo(f"\n{result.settings}")
    sys.exit(int(result.errors[0].exit_code) if result.errors else 0)


@click.command()
@_build_options
@with_config
def build(model: Path, config: Config, **flags: Any) -> None:
    """Scan, calibrate, build, check and sign engines.

    MODEL is an ONNX file. The bundle appears whole or not at all, and no flag skips the gate.
    """
    from trtguard.pipeline.build import run_build

    config = _with_flags(config, flags)
    bundle = run_build(model, config)
    from trtguard.cli.summary import summarise_bundle

    click.echo(summarise_bundle(bundle, signed=not config.build.unsigned))


@click.command()
@_calibration_options
@with_config
def calibrate(model: Path, config: Config, **flags: Any) -> None:
    """Write a signed calibration table where the data lives.

    `build --table` uses it on another machine, with no data present.
    """
    from trtguard.cli.summary import summarise_table
    from trtguard.pipeline.build import run_calibration

    # The file's `out` names a bundle, which a table must not take the place of.
    out = flags.pop("out")
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    click.echo(summarise_table(run_calibration(model, out, _with_flags(config, flags))))


def _with_flags(config: Config, flags: dict[str, Any]) -> Config:
    """Each flag has the name of the setting that it replaces."""
    from trtguard.pipeline.options import with_options

    sections: dict[str, dict[str, Any]] = {
        name: {} for name in ("data", "quantize", "build", "scan", "accuracy")
    }
    for name, value in flags.items():
        section = next(s for s in sections if name in type(getattr(config, s)).model_fields)
        sections[section][name] = (",".join(value) or None) if name.endswith("_shapes") else value
    return with_options(config, **sections)

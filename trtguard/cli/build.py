"""`build` and `calibrate`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config

_Command = Callable[..., None]
_SHAPES = "NAME:1x3x224x224"
_SHARED = (
    click.argument("model", type=PATH),
    click.option("--calib", type=PATH, help="Calibrate on this file or folder."),
    click.option("--synthetic", is_flag=True, default=None, help="Calibrate on generated data."),
    click.option("--out", type=PATH, metavar="DIR", help="A new or empty folder for the result."),
    click.option("--key", metavar="KEY", help="Sign with this key: a file, env:NAME or a URI."),
    click.option(
        "--method",
        type=click.Choice(["entropy", "max", "percentile", "mse"]),
        help="Pin the calibration method.",
    ),
    click.option("--samples", type=int, help="How many samples to generate, or to draw."),
    click.option("--seed", type=int, help="The seed of generated data and of subsets."),
    click.option("--preprocess", metavar="NAME", help="A preset for pictures, such as imagenet."),
    click.option("--tokenizer", type=PATH, metavar="FILE", help="The model's tokenizer.json."),
    click.option("--min-shapes", metavar=_SHAPES, multiple=True, help="The smallest shapes."),
    click.option("--opt-shapes", metavar=_SHAPES, multiple=True, help="The shapes to tune for."),
    click.option("--max-shapes", metavar=_SHAPES, multiple=True, help="The largest shapes."),
    click.option("--jobs", type=int, metavar="N", help="Worker processes for the gate."),
    click.option("--offline", is_flag=True, default=None, help="Never download a detector model."),
)


def _shared_options(command: _Command) -> _Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.command()
@_shared_options
@click.option("--table", type=PATH, metavar="DIR", help="Use a table from `trtguard calibrate`.")
@click.option(
    "--trust",
    "trusted_keys",
    type=PATH,
    metavar="PUB",
    multiple=True,
    help="Trust tables and synthetic sets that this key signed.",
)
@click.option("--eval", type=PATH, help="Measure accuracy on this file or folder.")
@click.option("--unsigned", is_flag=True, default=None, help="Write a bundle with no signature.")
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8"], case_sensitive=False),
    multiple=True,
    help="Repeat for each engine.  [default: fp16 and int8]",
)
@click.option(
    "--backend",
    type=click.Choice(["auto", "rtx", "trt10", "trt11"]),
    help="The TensorRT library.  [default: auto]",
)
@click.option("--gpu", "gpus", metavar="SM", multiple=True, help="A target, such as sm86.")
@click.option("--workspace", type=int, metavar="MIB", help="TensorRT's scratch memory limit.")
@click.option("--timeout", type=int, metavar="SECONDS", help="TensorRT's time for one engine.")
@click.option("--search/--no-search", default=None, help="Repair INT8 accuracy.  [default: on]")
@click.option(
    "--exclude-node", "exclude", metavar="PATTERN", multiple=True, help="Keep nodes out of INT8."
)
@click.option("--top-k", type=int, metavar="K", help="Return only the K best classes.")
@click.option("--grades", is_flag=True, default=None, help="Return grades instead of scores.")
@click.option(
    "--check-environment",
    type=click.Choice(["off", "record", "require"]),
    help="Check the installed packages.  [default: record]",
)
@click.option(
    "--lock", type=PATH, metavar="FILE", help="Requirements that the packages must match."
)
@click.option(
    "--previous", type=PATH, metavar="BUNDLE", help="A bundle for the report to compare with."
)
@click.option(
    "--model-signature", is_flag=True, default=None, help="Add an OpenSSF Model Signing signature."
)
@with_config
def build(model: Path, config: Config, **flags: Any) -> None:
    """Scan, calibrate, build, check and sign engines.

    MODEL is an ONNX file. The bundle appears whole or not at all, and no flag skips the gate.
    """
    from trtguard.cli.summary import summarise_bundle
    from trtguard.pipeline.build import run_build

    config = _with_flags(config, flags)
    click.echo(summarise_bundle(run_build(model, config), signed=not config.build.unsigned))


@click.command()
@_shared_options
@with_config
def calibrate(model: Path, config: Config, **flags: Any) -> None:
    """Write a signed calibration table where the data lives.

    `build --table` uses it on another machine, with no data present.
    """
    from trtguard.cli.summary import summarise_table
    from trtguard.pipeline.calibrate import run_calibration

    # The file's `out` names a bundle, which a table must not take the place of.
    out = flags.pop("out")
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    click.echo(summarise_table(run_calibration(model, out, _with_flags(config, flags))))


def _with_flags(config: Config, flags: dict[str, Any]) -> Config:
    """Each flag has the name of the setting that it replaces."""
    from trtguard.pipeline.options import with_options

    sections: dict[str, dict[str, Any]] = {"data": {}, "quantize": {}, "build": {}, "scan": {}}
    for name, value in flags.items():
        section = next(s for s in sections if name in type(getattr(config, s)).model_fields)
        sections[section][name] = (",".join(value) or None) if name.endswith("_shapes") else value
    return with_options(config, **sections)

"""`compile`: new engines from a bundle's graphs, on the machine that will serve them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import (
    PATH,
    evidence_options,
    shape_options,
    switch,
    tensorrt_options,
    with_config,
)
from trtguard.cli.release_options import with_identities

if TYPE_CHECKING:
    from trtguard.attest.signers.keyless import Identity
    from trtguard.core.config import Config


@click.command()
@click.argument("bundle")
@click.option(
    "--trust",
    "keys",
    type=PATH,
    metavar="PUB",
    multiple=True,
    help="A key that may have signed BUNDLE. Repeatable.  [default: the policy's]",
)
@with_identities
@click.option("--env", metavar="NAME", help="Require this environment's policy and approvals too.")
@click.option("--out", type=PATH, metavar="DIR", help="A new or empty folder for the new bundle.")
@click.option("--key", metavar="KEY", help="Sign with this key: a file, env:NAME or a URI.")
@switch("--unsigned", help="Write a bundle with no signature.")
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "bf16", "fp8", "int8"], case_sensitive=False),
    multiple=True,
    help="Repeat for each engine.  [default: every graph of BUNDLE]",
)
@tensorrt_options()
@shape_options
@evidence_options
@with_config
def compile(
    bundle: str,
    keys: tuple[Path, ...],
    identities: list[Identity],
    env: str | None,
    config: Config,
    **flags: Any,
) -> None:
    """Build a verified bundle's graphs with this machine's TensorRT.

    BUNDLE is a folder, oci://… or s3://…. The new bundle names it and carries its verdict. No data,
    detector or onnxruntime is needed, and the shapes can only be narrowed.
    """
    from trtguard.cli.summary import summarise_bundle
    from trtguard.pipeline.compiling.earlier import Trust
    from trtguard.pipeline.compiling.run import run_compile
    from trtguard.pipeline.options import with_options

    for name in ("min_shapes", "opt_shapes", "max_shapes"):
        flags[name] = ",".join(flags[name]) or None
    config = with_options(config, build=flags)
    compiled = run_compile(bundle, config, Trust(keys, identities, env))
    click.echo(summarise_bundle(compiled, signed=not config.build.unsigned))

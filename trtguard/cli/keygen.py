"""`trtguard keygen`."""

import os
import sys
from pathlib import Path

import click

from trtguard.cli.options import PATH, with_config
from trtguard.core.progress import notice


@click.command()
@click.argument("name", type=PATH)
@click.option(
    "--from",
    "source",
    metavar="KEY",
    help="Make no key: write only NAME.pub for one that exists, such as hsm:2 or awskms:ID.",
)
@with_config
def keygen(name: Path, source: str | None, config: object) -> None:
    """Make a signing key: NAME.key and NAME.pub.

    The password comes from TRTGUARD_KEY_PASSWORD, or is asked for on a terminal. With neither,
    the key is written unencrypted.
    """
    from trtguard.attest import keys
    from trtguard.attest.public_key import short_id
    from trtguard.attest.signers.interface import PASSWORD_VARIABLE

    private_file, public_file = keys.key_files(name)
    if source:
        key = keys.load_signer(source).public_key
        keys.write_public_key(name, key)
        click.echo(f"Wrote {public_file} (key {short_id(key.id)}).")
        return
    keys.require_new(private_file)
    keys.require_new(public_file)
    password = os.environ.get(PASSWORD_VARIABLE)
    if password is None and sys.stdin is not None and sys.stdin.isatty():
        password = click.prompt(
            "Password (empty for none)",
            default="",
            show_default=False,
            hide_input=True,
            confirmation_prompt=True,
            err=True,
        )
    key = keys.generate_key(name, password)
    click.echo(f"Wrote {private_file} and {public_file} (key {short_id(key.id)}).")
    if not password:
        notice(
            f"{private_file} is unencrypted and readable only by you (mode 0600). Keep it out of "
            f"git. Set {PASSWORD_VARIABLE} to make an encrypted key."
        )

"""`trtguard purge`."""

from pathlib import Path

import click


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def purge(folders: tuple[Path, ...]) -> None:
    """Remove trtguard's caches and what killed runs left behind.

    It looks in the temporary folder, and at any depth in FOLDERS (by default the working
    directory). A run that is still going is left alone. Downloaded detector models hold none of
    your data, and stay in the Hugging Face cache.
    """
    from trtguard.core.purge import purge

    removed = purge(folders or (Path(),))
    for path in removed:
        click.echo(f"Removed {path}")
    if not removed:
        click.echo("Nothing to remove.")

"""`forgetmenot backup` and `restore`."""

from pathlib import Path

import click

from commands import installation
from commands.transfer import output
from transfer import backup as backups


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def backup(file: Path) -> None:
    """Save every account, chat and attachment to one zip. The server may go on running."""
    with installation(), output(file) as archive:
        contents = backups.save(archive)
    click.echo(f"Wrote {file}. {_summary(contents)}")
    if contents.missing:
        click.echo(
            f"Attachments left out because their files are gone: {contents.missing}. "
            "Unless they were deleted just now, check FORGETMENOT_ATTACHMENTS_DIR.",
            err=True,
        )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Erase the accounts and chats that are here now.")
def restore(file: Path, replace: bool) -> None:
    """Load a backup into the database that DATABASE_URL names, of either kind. Stop the server first."""
    with installation():
        contents = backups.restore(file, replace=replace)
    click.echo(f"Restored {file}. {_summary(contents)}")


def _summary(contents: backups.Contents) -> str:
    return "Accounts: {users}. Chats: {chats}. Turns: {turns}. Files: {files}.".format_map(vars(contents))

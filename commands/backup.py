"""`forgetmenot backup` and `restore`."""

from pathlib import Path

import click

from commands import installation
from commands.provider import report_unreadable_keys
from commands.transfer import output
from config import current_settings, load_settings
from database import db
from errors import UserError
from recall import index_files
from transfer import backup as backups


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def backup(file: Path) -> None:
    """Save every account, chat and attachment to one zip. The server may go on running."""
    settings = load_settings()
    settings.make_folders()
    with output(file) as draft:
        contents = backups.save(settings, draft.file)
        if contents.missing and file.exists():
            # The older backup may hold the only copy of the missing files.
            file = draft.path = file.with_suffix(f".incomplete{file.suffix}")
    click.echo(f"Wrote {file}. {_summary(contents)}")
    if contents.missing:
        raise UserError(
            f"{file} is incomplete. Attachments that could not be read: {contents.missing}. "
            f"Check that {settings.attachments_dir} is mounted and readable, then back up again."
        )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Set aside the accounts and chats that are here now.")
def restore(file: Path, replace: bool) -> None:
    """Load a backup into the database that DATABASE_URL names, of either kind. Stop the server first."""
    with installation():
        contents, set_aside = backups.restore(current_settings(), db.engine, file, replace=replace)
        index_files.delete_all()
        click.echo(f"Restored {file}. {_summary(contents)}")
        report_unreadable_keys()
    if set_aside:
        click.echo(f"What was here before is in {set_aside}. Restore that to go back, or else delete it.")
    if contents.missing:
        click.echo(
            f"The backup was incomplete. Attachments whose files are missing: {contents.missing}.", err=True
        )


def _summary(contents: backups.BackupContents) -> str:
    return "Accounts: {users}. Chats: {chats}. Turns: {turns}. Files: {files}.".format_map(vars(contents))

"""`forgetmenot import`, `import-table` and `export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import recall
from about_you.extension import current_about_you
from accounts import find_user
from atomic_write import PendingFile, open_atomically
from chat.extraction_backlog import ExtractionBacklog
from commands import installation
from config import current_settings
from errors import UserError
from models import User
from transfer import database_import, exporting, jobs
from transfer.archive import ArchiveMember
from transfer.importing import Progress, run_import
from transfer.report import ImportReport, SkipReason

STEPS = 1000

whose = click.option("--user", "name", required=True, metavar="NAME", help="Whose account.")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@whose
def import_file(file: Path, name: str) -> None:
    """Import an export from another chat app, or from Forget-me-not.

    The apps are ChatGPT, Claude, DeepSeek, Gemini, AI Studio, Grok, Cherry Studio, Chatbox, LobeChat,
    NextChat, Open WebUI and LibreChat.
    FILE is the archive as it was downloaded, the folder that it unpacks to, or one file from it.
    """
    if not (file.is_file() or file.is_dir()):
        raise UserError(f"{file} is a pipe or a device. Save the export as a file, and import that.")
    with installation():
        user = find_user(name)
        if current_settings().embeddings:
            # Reading the file leaves a core idle, on which its statements can be embedded meanwhile.
            current_about_you().start()
        with jobs.from_command(user, file.absolute().name) as tracker:
            report = tracker.writer.report
            try:
                with _bar("Importing", tracker.advance) as advance:
                    run_import(tracker.writer, file if file.is_dir() else ArchiveMember.at(file), advance)
            except KeyboardInterrupt:
                report.problems.append("The import was interrupted. Run it again to bring in the rest.")
                _conclude(report)
        ExtractionBacklog().read(wait=True)
        if report.chats:
            _index(user)
        _conclude(report)


def _index(user: User) -> None:
    """Keywords and About you first, since a running server can use them while the turns are embedded."""
    recall.save_index(user)
    if not current_settings().embeddings:
        return
    with _bar("Indexing") as advance:
        current_about_you().catch_up(wait=True)
        embedded = recall.embed_all(user, lambda done, total: advance(done / max(total, 1)))
    if not embedded:
        click.echo("The embedding model is not available, so for now recall goes by keywords.", err=True)
        return
    # The model may still have been downloading when the statements were tried.
    current_about_you().catch_up(wait=True)
    recall.save_index(user)


def _pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("should look like 7=ada")
    return dict(value.split("=", 1) for value in values)


@click.command("import-table", context_settings={"show_default": True})
@click.argument("url", envvar="SOURCE_DATABASE_URL")
@click.option("--table", "table_name", default="cms_article")
@click.option("--id-column", default="id", help="Gives the rows' order.")
@click.option("--user-column", default="user_id")
@click.option("--question-column", default="question")
@click.option("--answer-column", default="content")
@click.option(
    "--map", "accounts", multiple=True, callback=_pairs, metavar="ID=NAME", help="One user's account."
)
@click.option(
    "--names-from", nargs=3, metavar="TABLE ID NAME", help="The site's users table, and two columns."
)
@click.option("--create-accounts", is_flag=True, help="Add missing accounts. `user reset` lets each sign in.")
@click.option("--dry-run", is_flag=True, help="Show whose rows would go where, and change nothing.")
def import_table(
    url: str,
    table_name: str,
    accounts: dict[str, str],
    names_from: tuple[str, str, str] | None,
    create_accounts: bool,
    dry_run: bool,
    **columns: str,
) -> None:
    """Copy questions and answers from a SQL table, making each user's rows one chat of their account.

    URL, or the variable SOURCE_DATABASE_URL, names the site's database, which is only read. Rows go to the
    account that --map or --names-from names, or else to the one whose name is the user column's value.
    """
    site = database_import.SourceDatabase(url, table_name, users=names_from, accounts=accounts, **columns)
    with installation():
        report = ImportReport()
        database_import.copy(site, report, click.echo, create=create_accounts, dry_run=dry_run)
        if dry_run:
            click.echo("This was a dry run: nothing was changed.")
            return
        if SkipReason.NO_ACCOUNT in report.skipped:
            report.problems.append(
                "Some users have no account. Run this again with --map, --names-from or --create-accounts."
            )
        _conclude(report)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@whose
def export(file: Path, name: str) -> None:
    """Write a user's chats, notes, settings and attachments to a zip."""
    with installation():
        user = find_user(name)
        with output(file) as pending:
            pending.file.writelines(exporting.everything(user))
    click.echo(f"Wrote {file}.")


@contextmanager
def output(path: Path) -> Iterator[PendingFile]:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a pipe or a device. Name a file to write.")
    try:
        with open_atomically(path) as pending:
            yield pending
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


@contextmanager
def _bar(label: str, also: Progress = lambda _share: None) -> Iterator[Progress]:
    def advance(share: float) -> None:
        also(share)
        bar.update(max(int(share * STEPS) - bar.pos, 0))

    with click.progressbar(length=STEPS, label=label, file=sys.stderr) as bar:
        yield advance


def _conclude(report: ImportReport) -> None:
    for line in report.lines():
        click.echo(line)
    if report.problems:
        raise UserError(" ".join([*report.problems, f"Chats imported: {report.new_chats}."]))

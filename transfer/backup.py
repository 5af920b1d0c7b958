"""A whole installation in one zip: its tables as a SQLite database, whatever it runs on, and its files.

Because the tables travel as a database, restoring an old backup is an ordinary migration.
"""

import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    Connection,
    Engine,
    MetaData,
    NullPool,
    Table,
    Text,
    create_engine,
    delete,
    event,
    func,
    insert,
    select,
    text,
    true,
)
from sqlalchemy.exc import DBAPIError

import signing_key
from atomic_write import open_atomically
from chat import attachments
from config import Settings
from database import now
from errors import UserError
from migrations import migrate, stored_schema
from migrations.exclusive import only_connection
from models import Attachment, Chat, SharedValue, Turn, User
from transfer import used_ids
from transfer.archive import DAMAGE

FORMAT = "forgetmenot.backup"
VERSION = 1
ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class BackupContents:
    users: int
    chats: int
    turns: int
    files: int
    #: Attachments that have a row but no file.
    missing: int


def save(settings: Settings, output: IO[bytes]) -> BackupContents:
    """Write the database as it is at one moment, while the server goes on.

    Its schema is left as it is, since that server may be of an older release.
    """
    engine = _engine(settings.database)
    if stored_schema(engine) is None:
        migrate(engine)
    try:
        return _write(settings, output, lambda: _snapshot(engine))
    except DBAPIError as error:
        raise UserError(f"The backup failed, and nothing was written: {error.orig}.") from error


def restore(
    settings: Settings, engine: Engine, backup: Path, *, replace: bool
) -> tuple[BackupContents, Path | None]:
    """Make this installation what the backup holds, in one transaction, or else leave it as it is.

    Also returns where the accounts and files that were here have been set aside, as a backup of their own.
    """
    folder, set_aside = settings.attachments_dir, None
    with (
        _alone(engine) as target,
        _scratch(settings) as (path, copy),
        _opened(backup) as (archive, missing),
        ExitStack() as undo,
    ):
        occupied = target.scalar(select(User.id).limit(1))
        if occupied and not replace:
            raise UserError(
                "This installation already has accounts. To set them aside and restore, add --replace."
            )
        _extract(archive, "database.sqlite", path)
        _check_and_migrate(copy)
        with copy.connect() as source:
            names = _file_names(source)
            unwanted = set(_file_names(target)).difference(names)
            if occupied:
                set_aside = settings.data_dir / f"replaced-{now():%Y%m%d-%H%M%S-%f}.zip"
                with open_atomically(set_aside) as draft:
                    _write(settings, draft.file, lambda: nullcontext(target))
                undo.callback(set_aside.unlink)
                # A file that could not be read has not been set aside, so it stays.
                unwanted -= _missing_from(set_aside)
            # Files never change, so one that is already here is the same file.
            absent = {name for name in names if not (folder / name).exists()}
            for name in absent - missing:
                _extract(archive, f"attachments/{name}", folder / name)
                undo.callback((folder / name).unlink)
            used_ids.carry_over(source, target)
            for table in reversed(_tables(source)):
                target.execute(delete(table).where(_travels(table)))
            _copy_tables(source, target, schema_of=source)
            contents = _contents(source, missing=len(absent & missing))
        target.commit()
        undo.pop_all()
    attachments.unlink([folder / name for name in unwanted])
    return contents, set_aside


def _write(
    settings: Settings, output: IO[bytes], read: Callable[[], AbstractContextManager[Connection]]
) -> BackupContents:
    """Each call of `read` gives the database as it is then."""
    with (
        _scratch(settings) as (path, copy),
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with read() as source:
            schema = _schema(source)
            migrate(copy, schema)
            with copy.begin() as target:
                _copy_tables(source, target, schema_of=target)
                used_ids.carry_over(source, target)
        with copy.begin() as target:
            folder = settings.attachments_dir
            unread = {name for name in _file_names(target) if not _add_file(archive, folder / name)}
            with read() as source:
                missing = unread.intersection(source.scalars(select(Attachment.file))) if unread else set()
            # Their owners have deleted the others since the snapshot.
            for name in unread - missing:
                target.execute(delete(Attachment).where(Attachment.file == name))
            contents = _contents(target, len(missing))
        archive.write(path, "database.sqlite")
        manifest = {"format": FORMAT, "version": VERSION, "schema": schema, "made_at": now().isoformat()}
        archive.writestr("manifest.json", json.dumps(manifest | {"missing": sorted(missing)}))
    return contents


def _add_file(archive: zipfile.ZipFile, path: Path) -> bool:
    try:
        file = path.open("rb")
    except OSError:
        return False
    with file, archive.open(f"attachments/{path.name}", "w") as member:
        shutil.copyfileobj(file, member)
    return True


def _tables(copy: Connection) -> list[Table]:
    """The tables of a backup's database, parents first, with types that suit either kind of database."""
    metadata = MetaData()

    @event.listens_for(metadata, "column_reflect")
    def generalise(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
        # As text, JSON keeps the difference between NULL and `null`.
        column["type"] = Text() if isinstance(column["type"], JSON) else column["type"].as_generic()

    metadata.reflect(copy)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


def _travels(table: Table) -> ColumnElement[bool]:
    """Which of its rows a backup holds. The signing key belongs to the running installation."""
    return table.c.name != signing_key.SHARED_NAME if table.name == SharedValue.__tablename__ else true()


def _copy_tables(source: Connection, target: Connection, *, schema_of: Connection) -> None:
    for table in _tables(schema_of):
        copied = select(table).where(_travels(table)).execution_options(yield_per=ROWS_AT_ONCE)
        for rows in source.execute(copied).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])


def _file_names(connection: Connection) -> list[str]:
    names = list(connection.scalars(select(Attachment.file).distinct()))
    if not all(re.fullmatch(r"[0-9a-f]{32}", name) for name in names):
        raise UserError(
            "The database names an attachment file that this app did not make. Use another backup."
        )
    return names


def _contents(connection: Connection, missing: int) -> BackupContents:
    users, chats, turns = (connection.scalar(select(func.count(row.id))) or 0 for row in (User, Chat, Turn))
    return BackupContents(users, chats, turns, len(_file_names(connection)) - missing, missing)


def _engine(url: URL) -> Engine:
    return create_engine(url, poolclass=NullPool, hide_parameters=True)


@contextmanager
def _scratch(settings: Settings) -> Iterator[tuple[Path, Engine]]:
    with tempfile.TemporaryDirectory(prefix="backup-", dir=settings.data_dir) as folder:
        path = Path(folder) / "database.sqlite"
        yield path, _engine(URL.create("sqlite", database=str(path)))


@contextmanager
def _snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection that sees every table as of one moment, and holds up no writer."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


@contextmanager
def _alone(engine: Engine) -> Iterator[Connection]:
    """A running server would go on answering from what it has cached."""
    if_busy = "Something else is using the database. Stop the server on every node, then restore again."
    try:
        with only_connection(engine, if_busy) as connection:
            yield connection
    except DBAPIError as error:
        raise UserError(f"The restore failed, and nothing was changed: {error.orig}.") from error


def _missing_from(backup: Path) -> set[str]:
    with _opened(backup) as (_archive, missing):
        return missing


@contextmanager
def _opened(backup: Path) -> Iterator[tuple[zipfile.ZipFile, set[str]]]:
    """The archive, and the attachments that it is known to lack."""
    try:
        with zipfile.ZipFile(backup) as archive:
            manifest = (
                json.loads(archive.read("manifest.json")) if "manifest.json" in archive.namelist() else None
            )
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise UserError(f"{backup} is not a backup. For one user's export, use `forgetmenot import`.")
            if manifest.get("version") != VERSION:
                raise UserError(
                    f"A newer release of Forget-me-not wrote {backup}. Upgrade the program first."
                )
            yield archive, set(manifest.get("missing", ()))
    except OSError as error:
        raise UserError(f"The restore failed, and nothing was changed: {error.strerror}.") from error
    except (*DAMAGE, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{backup} is cut short, damaged or not a backup. Nothing was changed.") from error


def _check_and_migrate(copy: Engine) -> None:
    try:
        with copy.connect() as connection:
            # Migrating an empty file would make an empty installation, and restoring that would erase all.
            _schema(connection)
    except DBAPIError as error:
        raise ValueError("not a database of ours") from error
    migrate(copy)


def _schema(connection: Connection) -> str:
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _extract(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    with archive.open(name) as packed, open_atomically(path) as draft:
        shutil.copyfileobj(packed, draft.file)

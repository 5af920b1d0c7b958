"""A whole installation in one zip: its tables as a SQLite database, whatever it runs on, and its files.

Because the tables travel as a database, restoring an old backup is an ordinary migration.
"""

import json
import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    NullPool,
    Table,
    create_engine,
    delete,
    func,
    insert,
    select,
    text,
)
from sqlalchemy.exc import DBAPIError, OperationalError

from config import current_settings
from database import Base, db, now
from errors import UserError
from migrations import migrate
from models import Attachment, Chat, Import, SharedValue, Turn, User
from transfer.archive import DAMAGE
from transfer.files import whole_file

FORMAT = "forgetmenot.backup"
VERSION = 1
ROWS_AT_ONCE = 200

#: These describe the running installation, such as its signing key, and stay with it.
STAY_BEHIND = {SharedValue.__tablename__, Import.__tablename__}


@dataclass(frozen=True)
class Contents:
    users: int
    chats: int
    turns: int
    files: int
    #: Attachments whose file was not to be found.
    missing: int


def save(output: IO[bytes]) -> Contents:
    """Write the database as it is at one moment, while the server goes on."""
    with (
        _scratch() as (path, copy),
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        migrate(copy)
        with copy.begin() as target:
            with _snapshot() as source:
                _copy_tables(source, target)
            missing = 0
            for name in _file_names(target):
                try:
                    archive.write(current_settings().attachments_dir / name, f"attachments/{name}")
                except FileNotFoundError:
                    # Its owner has deleted it since the snapshot.
                    missing += 1
                    target.execute(delete(Attachment).where(Attachment.file == name))
            contents = _contents(target, missing)
            schema = _schema(target)
        archive.write(path, "database.sqlite")
        manifest = {"format": FORMAT, "version": VERSION, "schema": schema, "made_at": now().isoformat()}
        archive.writestr("manifest.json", json.dumps(manifest))
    return contents


def restore(backup: Path, *, replace: bool) -> Contents:
    """Make this installation what the backup holds, in one transaction, or else leave it as it is."""
    folder = current_settings().attachments_dir
    with _alone() as target, _scratch() as (path, copy), _opened(backup) as archive, ExitStack() as undo:
        if not replace and target.scalar(select(User.id).limit(1)):
            raise UserError(
                "This installation already has accounts. To erase them and restore, add --replace."
            )
        _extract(archive, "database.sqlite", path)
        _check_and_migrate(copy)
        with copy.connect() as source:
            names = _file_names(source)
            unwanted = set(_file_names(target)).difference(names)
            # Files never change, so one that is already here is the same file.
            for file in [folder / name for name in names if not (folder / name).exists()]:
                _extract(archive, f"attachments/{file.name}", file)
                undo.callback(file.unlink)
            for table in reversed(_tables()):
                target.execute(delete(table))
            _copy_tables(source, target)
            contents = _contents(source, missing=0)
        target.commit()
        undo.pop_all()
    for name in unwanted:
        (folder / name).unlink(missing_ok=True)
    return contents


def _tables() -> list[Table]:
    return [table for table in Base.metadata.sorted_tables if table.name not in STAY_BEHIND]


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in _tables():
        for rows in (
            source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)).mappings().partitions()
        ):
            target.execute(insert(table), [dict(row) for row in rows])


def _file_names(connection: Connection) -> list[str]:
    names = list(connection.scalars(select(Attachment.file).distinct()))
    if not all(re.fullmatch(r"[0-9a-f]{32}", name) for name in names):
        raise UserError(
            "The database names an attachment file that this app did not make. Use another backup."
        )
    return names


def _contents(connection: Connection, missing: int) -> Contents:
    users, chats, turns = (connection.scalar(select(func.count(row.id))) or 0 for row in (User, Chat, Turn))
    return Contents(users, chats, turns, len(_file_names(connection)), missing)


@contextmanager
def _scratch() -> Iterator[tuple[Path, Engine]]:
    with tempfile.TemporaryDirectory(prefix="backup-", dir=current_settings().data_dir) as folder:
        path = Path(folder) / "database.sqlite"
        yield (
            path,
            create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool, hide_parameters=True),
        )


@contextmanager
def _snapshot() -> Iterator[Connection]:
    """A connection that sees every table as of one moment, and holds up no writer."""
    with db.engine.connect() as connection:
        if db.engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


@contextmanager
def _alone() -> Iterator[Connection]:
    """The database's only connection. A running server would go on answering from what it has cached."""
    busy = UserError(
        "Something else is using the database. Stop the server on every node, then restore again."
    )
    db.session.remove()
    db.engine.dispose()
    with db.engine.connect() as connection:
        try:
            if db.engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA busy_timeout=500")
                connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
                try:
                    connection.exec_driver_sql("BEGIN EXCLUSIVE")
                except OperationalError:
                    raise busy from None
            elif _others_connected(connection):
                raise busy
            yield connection
        except DBAPIError as error:
            raise UserError(f"The restore failed, and nothing was changed: {error.orig}.") from error
        finally:
            connection.invalidate()


def _others_connected(connection: Connection) -> bool:
    others = text(
        "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND id != CONNECTION_ID()"
    )
    # MySQL takes a moment to forget the connections that this process has just closed.
    for _ in range(10):
        if not connection.scalar(others):
            return False
        time.sleep(0.05)
    return True


@contextmanager
def _opened(backup: Path) -> Iterator[zipfile.ZipFile]:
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
            yield archive
    except OSError as error:
        raise UserError(f"The restore failed, and nothing was changed: {error.strerror}.") from error
    except (*DAMAGE, KeyError, ValueError) as error:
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
    with archive.open(name) as packed, whole_file(path) as file:
        shutil.copyfileobj(packed, file)

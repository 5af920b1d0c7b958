"""Brings the database's schema up to date, safely when several processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError

from errors import UserError

FOLDER = Path(__file__).parent
LOCK_SECONDS = 100


def migrate(engine: Engine) -> None:
    """Apply what is missing. Refuses a database that cannot be reached or that a newer release wrote."""
    try:
        with engine.connect() as connection:
            if not _is_current(connection):
                # Having read a table, this transaction would block the upgrade that it is about to wait for.
                connection.rollback()
                alone = _alone_in_sqlite if engine.name == "sqlite" else _alone_in_mysql
                with alone(connection):
                    _upgrade(connection)
    except DBAPIError as error:
        place = engine.url.set(query={}).render_as_string(hide_password=True)
        raise UserError(
            f"Cannot use the database at {place}: {error.orig}. Check DATABASE_URL, and that it is running."
        ) from error


def _is_current(connection: Connection) -> bool:
    # Files are named after their revisions, which spares most starts the import of Alembic.
    known = sorted(file.name.partition("_")[0] for file in (FOLDER / "versions").glob("*.py"))
    stored = None
    if inspect(connection).has_table("alembic_version"):
        stored = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if stored is not None and stored not in known:
        raise UserError(
            f"A newer release of Forget-me-not wrote this database (schema {stored}). "
            "Upgrade the program, or restore a backup made by this release."
        )
    return stored == known[-1]


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")


@contextmanager
def _alone_in_sqlite(connection: Connection) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(f"{connection.engine.url.database}.lock"):
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # With foreign keys on, rebuilding a table would delete every row that refers to it.
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        try:
            yield
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise UserError(
                    "The upgrade would break links between rows, so it was undone. Restore a backup."
                )
            connection.commit()
        finally:
            connection.invalidate()


@contextmanager
def _alone_in_mysql(connection: Connection) -> Iterator[None]:
    """MySQL cannot undo a schema step, so each must be safe to run again after an interruption."""
    if not connection.scalar(text(f"SELECT GET_LOCK(SHA2(DATABASE(), 224), {LOCK_SECONDS})")):
        raise UserError("Another node is still upgrading the database. Start this one when it has finished.")
    try:
        yield
        connection.commit()
    finally:
        # Closing the connection releases the lock.
        connection.invalidate()

"""Brings the database's schema up to date: safely when processes start together, and never under a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError

from errors import UserError
from migrations.exclusive import MYSQL_UPGRADE_LOCK, only_connection

FOLDER = Path(__file__).parent
LOCK_SECONDS = 100


def migrate(engine: Engine, revision: str = "head") -> None:
    """Apply what is missing. Refuses a database that is unreachable, in use, or from a newer release."""
    with _explained(engine):
        if stored_schema(engine) != _revisions()[-1]:
            # A connection left in the pool would look like a server's to whoever upgrades first.
            engine.dispose()
            locked = _locked_sqlite if engine.name == "sqlite" else _locked_mysql
            with locked(engine) as connection:
                _upgrade(connection, revision)


def stored_schema(engine: Engine) -> str | None:
    """The revision that the tables are at, or None in a new database. Refuses that of a newer release."""
    stored: str | None = None
    with _explained(engine), engine.connect() as connection:
        if inspect(connection).has_table("alembic_version"):
            stored = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if stored is not None and stored not in _revisions():
        raise UserError(
            f"A newer release of Forget-me-not wrote this database (schema {stored}). "
            "Upgrade the program, or restore a backup made by this release."
        )
    return stored


def _revisions() -> list[str]:
    # Files are named after their revisions, which spares most starts the import of Alembic.
    return sorted(file.name.partition("_")[0] for file in (FOLDER / "versions").glob("*.py"))


def _upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)


def _refuse_if_in_use(engine: Engine) -> None:
    """Call this under the lock: the process that held it before may have upgraded, and be serving by now."""
    if_busy = (
        "This release has to upgrade the database, but something else is using it. Stop the server on "
        "every node, and any other program that has the database open, then try again."
    )
    if stored_schema(engine) not in {None, _revisions()[-1]}:
        with only_connection(engine, if_busy):
            pass


@contextmanager
def _locked_sqlite(engine: Engine) -> Iterator[Connection]:
    from filelock import FileLock

    with FileLock(f"{engine.url.database}.lock"):
        _refuse_if_in_use(engine)
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # With foreign keys on, rebuilding a table would delete every row that refers to it.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            try:
                yield connection
                if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                    raise UserError(
                        "The upgrade would break links between rows, so it was undone. Restore a backup."
                    )
                connection.commit()
            finally:
                connection.invalidate()


@contextmanager
def _locked_mysql(engine: Engine) -> Iterator[Connection]:
    """MySQL cannot undo a schema step, so each must be safe to run again after an interruption."""
    with engine.connect() as connection:
        if not connection.scalar(text(f"SELECT GET_LOCK({MYSQL_UPGRADE_LOCK}, {LOCK_SECONDS})")):
            raise UserError(
                "Another node is still upgrading the database. Start this one when it has finished."
            )
        try:
            _refuse_if_in_use(engine)
            yield connection
            connection.commit()
        finally:
            # Closing the connection releases the lock.
            connection.invalidate()


@contextmanager
def _explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        place = engine.url.set(query={}).render_as_string(hide_password=True)
        raise UserError(
            f"Cannot use the database at {place}: {error.orig}. Check DATABASE_URL, and that it is running."
        ) from error

"""Connections, transactions and column types that behave alike on SQLite and MySQL."""

import errno
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from flask_sqlalchemy.session import Session
from sqlalchemy import (
    URL,
    Connection,
    DateTime,
    Delete,
    Dialect,
    Engine,
    Integer,
    MetaData,
    Select,
    String,
    Text,
    TypeDecorator,
    Update,
    event,
)
from sqlalchemy.dialects import mysql
from sqlalchemy.exc import InterfaceError, OperationalError, PendingRollbackError, TimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase
from sqlalchemy.sql.functions import FunctionElement

Query = TypeVar("Query", bound=Select[*tuple[Any, ...]])
T = TypeVar("T")

#: They are opened as needed and then kept: PyMySQL spends tens of milliseconds of CPU on opening one.
POOL_SIZE = 30
WRITE_WAIT_SECONDS, POLL_SECONDS = 20, 0.002
# Only readers use SQLite's own wait, and they need it only while the log is being recovered.
READ_WAIT_MS = 5000
#: The engine of `use_reserved_connection`.
RESERVED = "reserved"

#: Execution options for rows that another worker may have changed since this session read them.
FRESH = {"populate_existing": True}

#: What is raised while the database is away, busy or full. Trying again later can help.
OUTAGES = (OperationalError, InterfaceError, TimeoutError)
MYSQL_FULL = {1021, 1114}

TABLE_OPTIONS = {
    # SQLite otherwise reuses ids, and a cache would serve a deleted row's text for a new one.
    "sqlite_autoincrement": True,
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}


def now() -> datetime:
    return datetime.now(UTC)


def whole_characters(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can carry but UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class UtcDateTime(TypeDecorator[datetime]):
    """A time-zone-aware time, stored as UTC to the microsecond."""

    impl = DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# MySQL's TEXT ends at 21,845 Chinese characters.
LongText = Text().with_variant(mysql.MEDIUMTEXT(), "mysql")


class Clock(FunctionElement[int]):
    """Seconds since 1970 by the database's clock, the only one that all nodes share."""

    type = Integer()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "CAST(strftime('%s', 'now') AS INTEGER)"


@compiles(Clock, "mysql")
def _mysql_clock(*_: Any, **__: Any) -> str:
    return "UNIX_TIMESTAMP()"


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {datetime: UtcDateTime, str: String(255)}  # noqa: RUF012


class _Session(Session):
    def get_bind(self, *args: Any, **kwargs: Any) -> Engine | Connection:
        return db.engines[RESERVED] if self.info.get(RESERVED) else super().get_bind(*args, **kwargs)

    def close(self) -> None:
        """A dead connection has rolled back already. Raising would turn a finished response into a 500."""
        with suppress(*OUTAGES):
            super().close()


db = SQLAlchemy(metadata=Base.metadata, session_options={"class_": _Session, "expire_on_commit": False})


def connect(app: Flask, url: URL) -> None:
    options: dict[str, Any] = {"pool_size": POOL_SIZE, "max_overflow": 0, "hide_parameters": True}
    # SQLite drops a connection's cached pages whenever another writes, so the last one used is the quickest.
    options["pool_use_lifo"] = True
    if url.get_backend_name() == "mysql":
        options |= {
            "pool_pre_ping": True,
            "isolation_level": "READ COMMITTED",
            "connect_args": {"connect_timeout": 5, "read_timeout": 120},
        }
    app.config.update(
        SQLALCHEMY_DATABASE_URI=url,
        SQLALCHEMY_ENGINE_OPTIONS=options,
        SQLALCHEMY_BINDS={RESERVED: options | {"url": url, "pool_size": 1}},
    )
    db.init_app(app)
    if url.get_backend_name() == "sqlite":
        with app.app_context():
            for engine in db.engines.values():
                event.listen(engine, "connect", _prepare_sqlite)


def disconnect() -> None:
    for engine in db.engines.values():
        engine.dispose()


def use_reserved_connection() -> None:
    """Have this app context bypass the pool, which requests can use up. There is one such connection."""
    db.session.info[RESERVED] = True


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # FULL lets an accepted question outlive a power cut; secure_delete overwrites what users delete.
    connection.executescript(
        f"PRAGMA busy_timeout={READ_WAIT_MS}; PRAGMA foreign_keys=ON;"
        "PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=16777216;"
    )


@contextmanager
def writing() -> Iterator[None]:
    """One short transaction, committed at the end. Nested inside another, it joins that one.

    Rows read earlier may be stale: lock what you change. On MySQL, lock a chat before its user.
    """
    session = db.session()
    if session.info.get("writing"):
        yield
        return
    session.info["writing"] = True
    try:
        connection = session.connection().connection.driver_connection
        if isinstance(connection, sqlite3.Connection) and not connection.in_transaction:
            _take_write_lock(connection)
        yield
        session.commit()
    except BaseException:
        session.rollback()
        raise
    finally:
        session.info["writing"] = False


def release_connection() -> None:
    """Hand the connection back before a wait, or a few slow requests would use up the pool.

    Rows that were loaded stay usable, and the next query takes a connection again.
    """
    session = db.session()
    if session.info.get("writing"):
        raise RuntimeError("A transaction must not wait: it holds up other writers")
    if not session.in_transaction():
        return
    try:
        session.commit()
    except (*OUTAGES, PendingRollbackError):
        # Nothing was being written, so a connection that has died took nothing with it.
        session.rollback()


def let_others_run() -> None:
    """Between the reads of a long job, return the connection and let the worker's other requests run."""
    release_connection()
    # After `sleep(0)`, gevent would go on for a long time without looking at its sockets.
    time.sleep(0.001)


def let_others_write() -> None:
    """Between the transactions of a long job, leave a gap in which a waiting writer finds the lock free."""
    release_connection()
    time.sleep(2.5 * POLL_SECONDS)


def in_batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """In order, as many at a time as one statement or transaction should take. No batch is empty."""
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


def by_index(query: Query, table: type[Base], index: str) -> Query:
    """Have MariaDB start where a range does. Left to itself, it walks there from the index's nearest end."""
    return query.with_hint(table, f"FORCE INDEX ({index})", "mysql")


def rows_changed(statement: Update | Delete, parameters: dict[str, Any] | None = None) -> int:
    """Run a bulk statement, leaving rows already loaded as they are, and return how many it matched."""
    db.session.flush()
    return db.session.connection().execute(statement, parameters).rowcount


def empty_journal() -> None:
    """SQLite's journal holds old pages, and so deleted text, until they happen to be overwritten."""
    connection = db.session.connection().connection.driver_connection
    if isinstance(connection, sqlite3.Connection):
        # Only a long read, such as a backup, makes this give up.
        _keep_trying(
            connection, lambda: not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0], 1
        )


def _take_write_lock(connection: sqlite3.Connection) -> None:
    def begin() -> bool:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise OperationalError("BEGIN IMMEDIATE", None, error) from error
        return connection.in_transaction

    if not _keep_trying(connection, begin, WRITE_WAIT_SECONDS):
        raise TimeoutError("Another writer is keeping the database locked")


def _keep_trying(connection: sqlite3.Connection, attempt: Callable[[], bool], seconds: float) -> bool:
    """Wait in `time.sleep`, which yields. SQLite's own wait would freeze every stream in the worker."""
    deadline = time.monotonic() + seconds
    connection.execute("PRAGMA busy_timeout=0")
    try:
        while not attempt():
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True
    finally:
        connection.execute(f"PRAGMA busy_timeout={READ_WAIT_MS}")


def is_full(error: Exception) -> bool:
    """Whether a write failed for want of disk space."""
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return cause.sqlite_errorcode == sqlite3.SQLITE_FULL
    if isinstance(cause, OSError):
        return cause.errno in {errno.ENOSPC, errno.EDQUOT}
    return bool(cause.args) and cause.args[0] in MYSQL_FULL

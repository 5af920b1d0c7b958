"""Finds out whether anything else has the database open.

This asks the database, and not a lock of our own, so it also sees a server of an older release.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import OperationalError

from errors import UserError

#: Time for a process that is only looking at the schema, or has just ended, to disconnect.
WAIT_SECONDS = 3.0
MYSQL_UPGRADE_LOCK = "SHA2(DATABASE(), 224)"

# Processes that start together hold or await the upgrade's lock, and none of them is serving yet.
_OTHERS_IN_MYSQL = text(
    "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND id != CONNECTION_ID()"
    f" AND NOT id <=> IS_USED_LOCK({MYSQL_UPGRADE_LOCK}) AND COALESCE(info, '') NOT LIKE 'SELECT GET_LOCK(%'"
)


@contextmanager
def only_connection(engine: Engine, if_busy: str) -> Iterator[Connection]:
    """A connection to a database that nothing else has open, or else a `UserError` that says `if_busy`."""
    engine.dispose()
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        with engine.connect() as connection:
            try:
                if _is_alone(connection):
                    yield connection
                    return
            finally:
                # Only closing it gives up SQLite's lock, even one that was half taken.
                connection.invalidate()
        if time.monotonic() > deadline:
            raise UserError(if_busy)
        time.sleep(0.05)


def _is_alone(connection: Connection) -> bool:
    if connection.engine.name != "sqlite":
        return not connection.scalar(_OTHERS_IN_MYSQL)
    # In WAL mode even an idle connection holds a shared lock on the file.
    connection.exec_driver_sql("PRAGMA busy_timeout=0")
    connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
    try:
        connection.exec_driver_sql("BEGIN EXCLUSIVE")
    except OperationalError:
        return False
    return True

"""The tables of another app's backup, held on disk until the rows of each chat can be joined."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from transfer.json_records import VALUE_BYTES
from transfer.schema import CHAT_BYTES, TooLarge
from transfer.spool import Spool

Row = dict[str, Any]

SQLITE_OPENING = b"SQLite format 3\0"


class BackupTables:
    def __init__(self) -> None:
        self._spools: dict[str, Spool[Row]] = defaultdict(Spool)
        self.added = self.taken = 0
        self._chat_bytes = 0.0

    def add(self, table: str, key: object, row: Row) -> None:
        self.added += 1
        self._spools[table].add(str(key), self.added, row)

    def rows(self, table: str, key: object) -> list[Row]:
        """In the order that they were added."""
        self._chat_bytes += self._spools[table].size_of(str(key))
        if self._chat_bytes > CHAT_BYTES:
            raise TooLarge
        rows = self._spools[table].group(str(key))
        self.taken += len(rows)
        return rows

    def row(self, table: str, key: object) -> Row:
        """Empty if there is none."""
        return next(iter(self.rows(table, key)), {})

    def keys(self, table: str) -> Iterator[str]:
        """One for each chat. What is taken before the next may not pass the limit for a chat."""
        for key in self._spools[table].names():
            self._chat_bytes = 0
            yield key

    def close(self) -> None:
        for spool in self._spools.values():
            spool.close()


def sqlite_rows(database: sqlite3.Connection, names: Collection[str], size: int) -> Iterator[tuple[str, Row]]:
    """The rows of these tables, each with its table's name, or nothing if one of the tables is missing.

    Anyone can write a database whose views, generated columns or defaults take boundless work to read.
    So nothing may be computed, and the rows may not hold much more than the file's `size`.
    """
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
    database.text_factory = lambda text: text.decode(errors="replace")
    database.set_authorizer(_allow_only_reading)
    listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    if not {name for (name,) in listed}.issuperset(names):
        return
    room = 4 * size
    for name in names:
        rows = database.execute(f"SELECT * FROM {name}")
        columns = [column[0] for column in rows.description]
        for values in rows:
            room -= sum(len(value) if isinstance(value, str | bytes) else 1 for value in values)
            if room < 0:
                raise sqlite3.DataError
            yield name, dict(zip(columns, values, strict=True))


def _allow_only_reading(action: int, *details: str | None) -> int:
    is_reading, in_view = action in {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ}, details[-1]
    return sqlite3.SQLITE_OK if is_reading and not in_view else sqlite3.SQLITE_DENY

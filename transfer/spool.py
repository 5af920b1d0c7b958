"""Groups the entries of a log or a table on disk, since it may not fit in memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    def __init__(self) -> None:
        # With no name, SQLite uses a private file that vanishes with the connection.
        self._store = sqlite3.connect("")
        self._store.executescript(
            "CREATE TABLE entries (name TEXT, place REAL, entry BLOB);"
            "CREATE INDEX in_order ON entries (name, place);"
        )
        self.count = 0

    def add(self, group: str, place: float, entry: T) -> None:
        self._store.execute("INSERT INTO entries VALUES (?, ?, ?)", (group, place, pickle.dumps(entry)))
        self.count += 1

    def groups(self) -> Iterator[tuple[str, Iterator[T]]]:
        """Each group's entries by place. Of two with one place, the one added later comes first."""
        rows = self._store.execute("SELECT name, entry FROM entries ORDER BY name, place, rowid DESC")
        for name, group in groupby(rows, key=lambda row: row[0]):
            yield name, (pickle.loads(row[1]) for row in group)

    def names(self) -> Iterator[str]:
        """Of the groups, in the order that they were begun."""
        rows = self._store.execute("SELECT name FROM entries GROUP BY name ORDER BY min(rowid)")
        return (name for (name,) in rows)

    def size_of(self, group: str) -> float:
        """In bytes."""
        sizes = self._store.execute("SELECT total(length(entry)) FROM entries WHERE name = ?", (group,))
        return float(sizes.fetchone()[0])

    def group(self, name: str) -> list[T]:
        """One group's entries by place."""
        rows = self._store.execute("SELECT entry FROM entries WHERE name = ? ORDER BY place", (name,))
        return [pickle.loads(entry) for (entry,) in rows]

    def take(self, groups: tuple[str, str], start: float, end: float) -> list[T]:
        """Remove and return two groups' entries from the place `start` up to, but without, `end`."""
        within, values = "name IN (?, ?) AND place >= ? AND place < ?", (*groups, start, end)
        rows = self._store.execute(f"SELECT entry FROM entries WHERE {within} ORDER BY place", values)
        entries = [pickle.loads(row[0]) for row in rows]
        self._store.execute(f"DELETE FROM entries WHERE {within}", values)
        return entries

    def close(self) -> None:
        self._store.close()

"""Keeps a restored database from giving a deleted row's id to a new row.

Records such as `Turn.memory_request` and an import's undo log name rows by id, and outlive them.
"""

from sqlalchemy import Connection, inspect, text

_IN_SQLITE = text("SELECT name, seq FROM sqlite_sequence")
_IN_MYSQL = text(
    "SELECT table_name, auto_increment - 1 FROM information_schema.tables"
    " WHERE table_schema = DATABASE() AND auto_increment IS NOT NULL"
)


def carry_over(source: Connection, target: Connection) -> None:
    """Have `target` give out only higher ids than `source` has. On MySQL this commits, so call it first."""
    in_source, in_target = _highest(source), _highest(target)
    for table in inspect(target).get_table_names():
        if (highest := in_source.get(table, 0)) <= in_target.get(table, 0):
            continue
        if target.engine.name == "sqlite":
            values = {"table": table, "highest": highest}
            target.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
            target.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :highest)"), values)
        else:
            name = target.dialect.identifier_preparer.quote(table)
            target.execute(text(f"ALTER TABLE {name} AUTO_INCREMENT = {highest + 1}"))


def _highest(connection: Connection) -> dict[str, int]:
    rows = connection.execute(_IN_SQLITE if connection.engine.name == "sqlite" else _IN_MYSQL)
    return {table: int(highest) for table, highest in rows}

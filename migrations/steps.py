"""Schema steps that are safe to run twice, because MySQL cannot undo an interrupted migration."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem


def create_table(name: str, *parts: SchemaItem) -> None:
    op.create_table(
        name,
        *parts,
        if_not_exists=True,
        sqlite_autoincrement=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
    )


def add_column(table: str, column: sa.Column[Any]) -> None:
    if column.name not in {known["name"] for known in sa.inspect(op.get_bind()).get_columns(table)}:
        op.add_column(table, column)


def create_index(table: str, *columns: str) -> None:
    name = "_".join(("ix", table, *columns))
    if not sa.inspect(op.get_bind()).has_index(table, name):
        op.create_index(name, table, columns)

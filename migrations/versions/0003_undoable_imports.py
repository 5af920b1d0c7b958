"""Imports can be undone, keep notes' order and edits, and do not bring back what was deleted."""

import hashlib
from datetime import datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_index, create_table

revision = "0003"
down_revision = "0002"

MOMENT = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def upgrade() -> None:
    _keep_every_import()
    _identify_notes()
    create_table(
        "import_items",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("chat_id", sa.String(24), nullable=True),
        sa.Column("turn_id", sa.Integer(), nullable=True),
        sa.Column("note_id", sa.Integer(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        *(_belongs_to("import_items", parent) for parent in ("import", "chat", "turn", "note")),
    )
    for column in ("import_id", "chat_id", "turn_id", "note_id"):
        create_index("import_items", column)
    create_table(
        "tombstones",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("chat_id", sa.String(24), nullable=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("key", sa.String(64), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        *(_belongs_to("tombstones", parent) for parent in ("user", "chat")),
    )
    create_index("tombstones", "user_id", "kind", "key")
    create_index("tombstones", "chat_id")


def _belongs_to(table: str, parent: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [f"{parent}_id"], [f"{parent}s.id"], name=f"fk_{table}_{parent}_id", ondelete="CASCADE"
    )


def _keep_every_import() -> None:
    create_index("imports", "user_id")
    if sa.inspect(op.get_bind()).get_unique_constraints("imports"):
        with op.batch_alter_table("imports", table_kwargs={"sqlite_autoincrement": True}) as imports:
            imports.drop_constraint("uq_imports_user_id", type_="unique")
    add_column("imports", sa.Column("started_at", MOMENT, nullable=True))
    add_column("imports", sa.Column("undone_at", MOMENT, nullable=True))


def _identify_notes() -> None:
    add_column("notes", sa.Column("created_at", MOMENT, nullable=False, server_default="1970-01-01 00:00:00"))
    add_column("notes", sa.Column("key", sa.String(64), nullable=False, server_default=""))
    times = sa.column("written_at", MOMENT), sa.column("created_at", MOMENT)
    notes = sa.table("notes", *map(sa.column, ("id", "user_id", "text", "key")), *times)
    connection = op.get_bind()
    oldest: dict[int, datetime] = {}
    # Ids have been the order so far, so no note is dated after one that follows it.
    for note in connection.execute(sa.select(notes).filter_by(key="").order_by(notes.c.id.desc())).all():
        oldest[note.user_id] = min(note.written_at, oldest.get(note.user_id, note.written_at))
        key = hashlib.sha256(note.text.encode()).hexdigest()
        connection.execute(
            notes.update().filter_by(id=note.id).values(key=key, created_at=oldest[note.user_id])
        )

"""The user's lasting statements are kept. Those in older turns are found once the app has started."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_index, create_table

revision = "0008"
down_revision = "0007"

MOMENT = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def upgrade() -> None:
    add_column("users", sa.Column("statements_version", sa.Integer(), nullable=False, server_default="0"))
    add_column("users", sa.Column("statements_unread_below", sa.Integer(), nullable=True))
    create_table(
        "statements",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("said_at", MOMENT, nullable=False),
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("topic", sa.String(16), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("corrected_at", MOMENT, nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("embedded", sa.Boolean(), nullable=False),
        sa.Column("text", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql"), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_statements_user_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], name="fk_statements_turn_id", ondelete="CASCADE"),
    )
    for columns in (["user_id"], ["turn_id"], ["embedded"], ["user_id", "version"], ["user_id", "key"]):
        create_index("statements", *columns)
    op.execute(
        "UPDATE users SET statements_unread_below = (SELECT MAX(id) + 1 FROM turns) "
        "WHERE statements_version = 0"
    )

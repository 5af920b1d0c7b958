"""Answers can be withheld from models, because they repeat something that is forgotten."""

import sqlalchemy as sa
from alembic import op

from migrations.steps import add_column, create_index, create_table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    add_column("turns", sa.Column("withheld", sa.Boolean(), nullable=False, server_default=sa.false()))
    add_column(
        "users", sa.Column("repeats_unchecked", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    create_table(
        "withholdings",
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.Column("cause", sa.String(200), nullable=False),
        sa.Column("overruled", sa.Boolean(), nullable=False),
        sa.Column("pending", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("turn_id", "cause"),
        sa.ForeignKeyConstraint(
            ["turn_id"], ["turns.id"], name="fk_withholdings_turn_id", ondelete="CASCADE"
        ),
    )
    create_index("withholdings", "cause")
    # What was forgotten or binned before now may have repeats too.
    op.execute("UPDATE users SET repeats_unchecked = 1")

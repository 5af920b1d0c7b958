"""A conversation that a program goes on with is known by digests of its stored turns."""

import sqlalchemy as sa

from migrations.steps import create_index, create_table

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    create_table(
        "api_turns",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], name="fk_api_turns_turn_id", ondelete="CASCADE"),
    )
    create_index("api_turns", "turn_id")

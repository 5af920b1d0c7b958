"""An admin can save the key of a search service."""

import sqlalchemy as sa

from migrations.steps import create_table

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    create_table(
        "search_keys",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("service", sa.String(16), nullable=False),
        sa.Column("encrypted_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )

"""A share link records which files it showed, and which versions were already forgotten."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    add_column("shared_turns", sa.Column("file_ids", sa.JSON(), nullable=True))
    add_column(
        "shared_turns", sa.Column("forgotten_versions", sa.Integer(), nullable=False, server_default="0")
    )

"""A turn records what became of its request to remember or forget something."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    add_column("turns", sa.Column("memory_request", sa.JSON(), nullable=True))

"""A user can turn all of memory off. It starts on, so the narrower switches decide as they did."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    add_column("users", sa.Column("memory_on", sa.Boolean(), nullable=False, server_default=sa.true()))

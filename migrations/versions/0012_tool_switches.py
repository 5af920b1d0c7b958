"""A chat records which tools are switched on in it."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    add_column("chats", sa.Column("tools_on", sa.JSON(), nullable=True))

"""A message's files keep the order in which they were chosen, whichever upload ended first."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    add_column("attachments", sa.Column("position", sa.Integer(), nullable=False, server_default="0"))

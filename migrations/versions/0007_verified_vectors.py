"""Vectors that a damaged model may have made are made again, and a turn records that its recall failed."""

import sqlalchemy as sa
from alembic import op

from migrations.steps import add_column

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    add_column("turns", sa.Column("recall_failed", sa.Boolean(), nullable=False, server_default=sa.false()))
    add_column("embeddings", sa.Column("verified", sa.Boolean(), nullable=False, server_default=sa.false()))
    cursors = sa.table("embedding_bookmarks", sa.column("change"), sa.column("turn_id"))
    op.execute(cursors.update().values(change=1, turn_id=0))

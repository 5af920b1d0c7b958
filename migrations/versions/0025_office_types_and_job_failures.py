"""The media types of Office files fit their column, and a long job counts its failures."""

import sqlalchemy as sa
from alembic import op

from migrations.steps import add_column

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    add_column("long_jobs", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    # SQLite ignores lengths.
    if op.get_bind().dialect.name != "sqlite":
        op.alter_column("attachments", "media_type", type_=sa.String(255), existing_nullable=False)

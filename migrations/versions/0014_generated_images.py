"""An attachment may be an image that the model made."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    add_column("attachments", sa.Column("generated", sa.Boolean(), nullable=False, server_default=sa.false()))

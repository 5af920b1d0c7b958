"""MCP clients suggest things to remember."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import create_index, create_table

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    create_table(
        "suggestions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("token_id", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql"), nullable=True),
        sa.Column("key", sa.String(64), nullable=False),
        sa.Column("created_at", sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql"), nullable=False),
        sa.ForeignKeyConstraint(
            ["token_id"], ["api_tokens.id"], name="fk_suggestions_token_id", ondelete="CASCADE"
        ),
    )
    create_index("suggestions", "token_id")

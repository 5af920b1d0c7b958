"""Users save prompts, admins label invitations, and long jobs outlive their requests."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_index, create_table

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    create_table(
        "saved_prompts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(80), nullable=False),
        sa.Column("text", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql"), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name="fk_saved_prompts_user_id", ondelete="CASCADE"
        ),
    )
    create_index("saved_prompts", "user_id")
    add_column("links", sa.Column("label", sa.String(80), nullable=False, server_default=""))
    create_table(
        "long_jobs",
        sa.Column("token", sa.String(64), primary_key=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("subject", sa.String(24), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("locale", sa.String(16), nullable=False),
        sa.Column("alive_at", sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql"), nullable=False),
        sa.Column("ended", sa.Boolean(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
    )

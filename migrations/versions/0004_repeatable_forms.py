"""Forms are safe to send twice, links know their maker, and a waiting message can be withdrawn."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_table

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    add_column("links", sa.Column("maker_id", sa.Integer(), nullable=True))
    add_column("chats", sa.Column("withdrawn", sa.JSON(), nullable=True))
    add_column("turns", sa.Column("asked_model", sa.String(255), nullable=True))
    create_table(
        "submissions",
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("expires_at", sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql"), nullable=False),
        sa.Column("response", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql"), nullable=True),
        sa.PrimaryKeyConstraint("digest"),
    )

"""Titles that a model writes, share links, and turns that were copied from one."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_index, create_table

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    add_column("providers", sa.Column("title_model", sa.String(255), nullable=True))
    add_column("chats", sa.Column("title_state", sa.String(16), nullable=True))
    add_column("chats", sa.Column("title_turn_key", sa.String(64), nullable=True))
    add_column("turns", sa.Column("copied", sa.Boolean(), nullable=False, server_default=sa.false()))
    create_table(
        "shares",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("chat_id", sa.String(24), nullable=False),
        sa.Column("token", sa.String(40), nullable=False),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("last_file_id", sa.Integer(), nullable=True),
        sa.Column("fingerprint", sa.String(64), nullable=False),
        sa.Column("created_at", sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql"), nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_shares_chat_id", ondelete="CASCADE"),
        sa.UniqueConstraint("token", name="uq_shares_token"),
    )
    create_index("shares", "chat_id")
    create_table(
        "shared_turns",
        sa.Column("share_id", sa.Integer(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.Column("answer_length", sa.Integer(), nullable=False),
        sa.Column("answer_digest", sa.String(16), nullable=False),
        sa.Column("source_count", sa.Integer(), nullable=False),
        sa.Column("title", sa.String(120), nullable=True),
        sa.ForeignKeyConstraint(
            ["share_id"], ["shares.id"], name="fk_shared_turns_share_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["turn_id"], ["turns.id"], name="fk_shared_turns_turn_id", ondelete="CASCADE"
        ),
    )
    create_index("shared_turns", "turn_id")

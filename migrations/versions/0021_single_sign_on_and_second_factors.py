"""Accounts can be linked to single sign-on, and can have a second factor."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_table

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    timestamp = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
    create_table(
        "identities",
        sa.Column("user_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("issuer", sa.String(255), nullable=False),
        sa.Column("subject", sa.String(255), nullable=False),
        sa.Column("label", sa.String(255), nullable=False),
        sa.Column("needs_membership", sa.Boolean(), nullable=False),
        sa.Column("checked_at", timestamp, nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_identities_user_id", ondelete="CASCADE"),
        sa.UniqueConstraint("issuer", "subject", name="uq_identities_issuer_subject"),
    )
    create_table(
        "second_factors",
        sa.Column("user_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("encrypted_secret", sa.String(255), nullable=False),
        sa.Column("last_step", sa.BigInteger(), nullable=False),
        sa.Column("recovery_digests", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name="fk_second_factors_user_id", ondelete="CASCADE"
        ),
    )
    add_column("sign_ins", sa.Column("ends_at", timestamp))

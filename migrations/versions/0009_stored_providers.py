"""Providers are rows, usage is counted for each, and a chat knows who receives it."""

import sqlalchemy as sa
from alembic import op

from migrations.steps import add_column, create_table

revision = "0009"
down_revision = "0008"

USAGE_KEY = ["user_id", "day", "model", "provider"]


def upgrade() -> None:
    create_table(
        "providers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(32), nullable=False),
        sa.Column("protocol", sa.String(16), nullable=False),
        sa.Column("url", sa.String(255), nullable=False),
        sa.Column("encrypted_key", sa.Text(), nullable=True),
        sa.Column("offered", sa.JSON(), nullable=False),
        sa.Column("context_tokens", sa.Integer(), nullable=True),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_providers_name"),
    )
    add_column(
        "users", sa.Column("consent_answered", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    add_column("users", sa.Column("sole_recipient", sa.String(255), nullable=True))
    add_column("chats", sa.Column("recipient", sa.String(255), nullable=True))
    op.execute(
        "UPDATE chats SET recipient = (SELECT provider FROM turns WHERE turns.id = chats.last_turn_id)"
    )
    op.execute("UPDATE users SET consent_answered = recall_across_providers")
    op.execute(
        "UPDATE users SET sole_recipient = ("
        "SELECT CASE WHEN MIN(provider) = MAX(provider) THEN MIN(provider) END "
        "FROM turns JOIN chats ON chats.id = turns.chat_id WHERE chats.user_id = users.id)"
    )
    add_column("usage_days", sa.Column("provider", sa.String(32), nullable=False, server_default=""))
    if sa.inspect(op.get_bind()).get_pk_constraint("usage_days")["constrained_columns"] != USAGE_KEY:
        _widen_usage_key()


def _widen_usage_key() -> None:
    if op.get_bind().dialect.name == "mysql":
        # In one statement, because the foreign key needs an index throughout.
        op.execute(f"ALTER TABLE usage_days DROP PRIMARY KEY, ADD PRIMARY KEY ({', '.join(USAGE_KEY)})")
    else:
        # The old key has no name until the convention gives it one.
        with op.batch_alter_table("usage_days", naming_convention={"pk": "pk_%(table_name)s"}) as table:
            table.drop_constraint("pk_usage_days", type_="primary")
            table.create_primary_key("pk_usage_days", USAGE_KEY)

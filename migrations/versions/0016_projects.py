"""Projects hold chats, files and notes."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from migrations.steps import add_column, create_index, create_table

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    create_table(
        "projects",
        sa.Column("id", sa.String(24), primary_key=True),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(120), nullable=False),
        sa.Column("separate", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql"), nullable=False),
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("binned", sa.Boolean(), nullable=False),
        sa.Column("source", sa.String(128), nullable=True),
        sa.Column("instructions", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql"), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_projects_user_id", ondelete="CASCADE"),
        sa.UniqueConstraint("user_id", "source", name="uq_projects_user_id_source"),
    )
    for table in ("chats", "attachments", "notes"):
        add_column(table, sa.Column("project_id", sa.String(24), nullable=True))
        create_index(table, "project_id")

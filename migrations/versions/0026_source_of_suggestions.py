"""A suggestion that was made from a stored message ends with it."""

import sqlalchemy as sa
from alembic import op

from migrations.steps import add_column, create_index

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    add_column("suggestions", sa.Column("turn_id", sa.Integer(), nullable=True))
    create_index("suggestions", "turn_id")
    name = "fk_suggestions_turn_id"
    if name not in {key["name"] for key in sa.inspect(op.get_bind()).get_foreign_keys("suggestions")}:
        # SQLite can add a constraint only by copying the table.
        with op.batch_alter_table("suggestions", table_kwargs={"sqlite_autoincrement": True}) as table:
            table.create_foreign_key(name, "turns", ["turn_id"], ["id"], ondelete="CASCADE")

"""An answer keeps its thoughts and signatures, and a refusal keeps the service's own words."""

import sqlalchemy as sa

from migrations.steps import add_column

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    add_column("turns", sa.Column("fault_detail", sa.Text(), nullable=True))
    add_column("turns", sa.Column("parts", sa.JSON(), nullable=True))
